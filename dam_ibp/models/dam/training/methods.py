"""Finds the `Objective` that `--method` names: one of ours, or a user's own."""

import inspect
import pkgutil

from dam_ibp.files.errors import error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models.dam.training import adversarial
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.ibp import IBPObjective
from dam_ibp.models.dam.training.objectives import Objective, SignConsistent
from dam_ibp.models.dam.training.stability import StableLabel
from dam_ibp.models.dam.training.worst_deletions import WorstDeletions

OBJECTIVES: dict[str, type[Objective]] = {
    "standard": Objective,
    "augmentation": adversarial.Augmentation,
    "adversarial_random": adversarial.AdversarialRandom,
    "adversarial_beam": adversarial.AdversarialBeam,
    "entropy": adversarial.Entropy,
    "ibp": IBPObjective,
    "worst_deletions": WorstDeletions,
    "stable_label": StableLabel,
    "sign_consistent": SignConsistent,
}


def objective_class(config: DamConfig) -> type[Objective]:
    if config.method in OBJECTIVES:
        return OBJECTIVES[config.method]
    try:
        found = pkgutil.resolve_name(config.method.removeprefix("py:"))
    except Exception as error:  # a user's module may raise anything
        cause = f"cannot be imported: {type(error).__name__}: {error}."
        raise error_at(f"--method={config.method}", None, cause) from error
    if not (isinstance(found, type) and issubclass(found, Objective)):
        cause = f"is not a subclass of {Objective.__module__}.Objective."
        raise error_at(f"--method={config.method}", None, cause)
    return found


def origin(config: DamConfig) -> dict[str, str]:
    """The hash of a user's module, so that a run does not go on under another loss."""
    if config.method in OBJECTIVES:
        return {}
    source = getattr(inspect.getmodule(objective_class(config)), "__file__", None)
    return {"source of --method": file_sha256(source)} if source else {}
