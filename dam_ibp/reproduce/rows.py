"""The rows of the study, and the flagfile that trains each."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from dam_ibp.files.errors import InputError
from dam_ibp.files.versioned import Format
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.reproduce.groups import split_seed
from dam_ibp.reproduce.paper import METHODS
from dam_ibp.training.config import DataConfig, SweepConfig

# Version 2 adds "commit", "processor" and "certified_by_class". Version 3 adds "settings", "paper",
# "curve" and "trials". The tables do without each of them.
FORMAT = Format("dam-ibp row", 3)

PAPER = tuple(f"{corpus}_{method}" for corpus in ("snli", "mnli") for method in METHODS)
OURS = ("snli_ibp_nofold", "snli_ibp_paper_hinge", "snli_certified", "mnli_certified")
MORE_SEEDS = (
    *("snli_ibp_nofold_seed1", "mnli_ibp_seed1"),
    *("paper_from_shipped_ibp_seed1", "paper_from_shipped_ibp_seed2"),
)
# These ask about the paper's bound alone, so the complete verifier does not see them.
BOUND_ONLY = ("paper_long_standard", "paper_long_ibp")
# And these have no beam search either.
UNSEARCHED = ("paper_long_phase_in", "paper_from_shipped_ibp")
# Each control, and the standard row that it is made from.
CONTROLS = {
    "control_constant": "snli_standard",
    "control_hypothesis_only": "snli_standard",
    "control_word_count": "snli_standard",
    "control_mnli_hypothesis_only": "mnli_standard",
}
PROFILES = {
    "small": (*PAPER, *OURS, *BOUND_ONLY, *UNSEARCHED, *MORE_SEEDS, *CONTROLS),
    "paper": PAPER,
}
# The headline models, which the complete verifier sees on every test pair.
WHOLE = ("snli_standard", "snli_ibp", "snli_certified")
# The models that it sees at its usual budget.
FULL_BUDGET = (*WHOLE, "mnli_certified")
# The rows whose models are in the package.
SHIPPED = {"snli_certified": "shipped", "snli_ibp": "shipped_ibp"}


class StudyRow(NamedTuple):
    """A recipe and a seed.

    Attributes:
        recipe: one of our names, or the stem of a user's flagfile.
        flagfile: a user's, or None for ours.
        seed: what is added to the flagfile's seed.
    """

    recipe: str
    flagfile: str | None = None
    seed: int = 0

    @classmethod
    def parse(cls, word: str, profile: str) -> "StudyRow":
        """Takes a word of `--rows`.

        >>> StudyRow.parse("mnli_ibp_seed2", "small")
        StudyRow(recipe='mnli_ibp', flagfile=None, seed=2)
        >>> StudyRow.parse("my/wide.cfg", "small").name
        'wide'
        """
        recipe, seed = split_seed(word)
        if recipe in PROFILES[profile] or word in CONTROLS:
            return cls(recipe, seed=seed)
        path = Path(word).expanduser()
        if not (path.suffix or path.is_file()):
            known = ", ".join(PROFILES[profile])
            raise InputError(
                f"--rows names {word}, which is neither a flagfile nor one of {known}."
            )
        # Under flags/, the folder is part of the name: flags/paper/snli_ibp.cfg is paper_snli_ibp.
        name = "_".join((*path.parts[1:-1], path.stem)) if path.parts[0] == "flags" else path.stem
        if name in PROFILES[profile] and cls(name).flagfiles(profile) == [path.as_posix()]:
            return cls(name)
        if name in PROFILES["small"] or split_seed(name)[0] != name or name.startswith("."):
            raise InputError(f"{word}: a row cannot be called {name}. Rename the flagfile.")
        return cls(name, word)

    @property
    def name(self) -> str:
        return f"{self.recipe}_seed{self.seed}" if self.seed else self.recipe

    def flagfiles(self, profile: str) -> list[str]:
        if self.flagfile:
            return [self.flagfile]
        name = CONTROLS.get(self.recipe, self.recipe)
        if profile == "paper":
            grid = [] if name.endswith("standard") else ["flags/paper/sweep.cfg"]
            return [f"flags/paper/{name}.cfg", *grid]
        return [f"flags/{re.sub('^paper_', 'paper/', name)}.cfg"]


class Recipe(NamedTuple):
    """How a row's model is trained."""

    data: DataConfig
    config: DamConfig
    sweep: SweepConfig

    def settings(self) -> dict[str, Any]:
        """All that decides the model, by the names of the flags, as a row stores it."""
        sweep = dataclasses.asdict(self.sweep) if self.sweep.sweep else {"sweep": None}
        files = {name: getattr(self.data, name) for name in ("train_file", "validation_file")}
        named = {"dataset": self.data.dataset, **files, **dataclasses.asdict(self.config), **sweep}
        return dict(json.loads(json.dumps(named)))
