"""Finds the `Objective` that `--method` names: one of ours, or a user's own."""

import inspect
import pkgutil

from dam_ibp.files.errors import error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models.dam.training.config import METHODS, DamConfig
from dam_ibp.models.dam.training.objectives import Objective


def objective_class(config: DamConfig) -> type[Objective]:
    name = config.traits.objective
    try:
        found = pkgutil.resolve_name(f"{__package__}{name}" if name.startswith(".") else name)
    except Exception as error:  # a user's module may raise anything
        cause = f"cannot be imported: {type(error).__name__}: {error}."
        raise error_at(f"--method={config.method}", None, cause) from error
    if not (isinstance(found, type) and issubclass(found, Objective)):
        cause = f"is not a subclass of {Objective.__module__}.Objective."
        raise error_at(f"--method={config.method}", None, cause)
    return found


def origin(config: DamConfig) -> dict[str, str]:
    """The hash of a user's module, so that a run does not go on under another loss."""
    if config.method in METHODS:
        return {}
    source = getattr(inspect.getmodule(objective_class(config)), "__file__", None)
    return {"source of --method": file_sha256(source)} if source else {}
