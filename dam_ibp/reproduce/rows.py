"""The rows of the study. Each but the controls has a flagfile of its name, less any `_seed1`."""

from typing import NamedTuple

from dam_ibp.files.versioned import Format
from dam_ibp.report.paper import METHODS

# Version 2 adds "commit", "processor" and "certified_by_class". The tables do without them.
FORMAT = Format("dam-ibp row", 2)

PAPER = tuple(f"{corpus}_{method}" for corpus in ("snli", "mnli") for method in METHODS)
OURS = ("snli_ibp_nofold", "snli_ibp_paper_hinge", "snli_certified", "mnli_certified")
# With a sample, only the interval bound is measured on these.
SECOND_SEEDS = ("snli_ibp_nofold_seed1", "mnli_ibp_seed1")
# Each control, and the standard row that it is made from.
CONTROLS = {
    "control_constant": "snli_standard",
    "control_hypothesis_only": "snli_standard",
    "control_word_count": "snli_standard",
    "control_mnli_hypothesis_only": "mnli_standard",
}
PROFILES = {"small": (*PAPER, *OURS, *SECOND_SEEDS, *CONTROLS), "paper": PAPER}
# The headline models, which the complete verifier sees on every test pair.
WHOLE = ("snli_standard", "snli_ibp", "snli_certified")
# The models that it sees at its usual budget.
FULL_BUDGET = (*WHOLE, "mnli_certified")
# The rows whose models are in the package.
SHIPPED = {"snli_certified": "shipped", "snli_ibp": "shipped_ibp"}


class RowName(NamedTuple):
    """
    >>> RowName.of("mnli_ibp_seed1")
    RowName(flagfile='mnli_ibp', seed=1)
    """

    flagfile: str
    seed: int | None

    @classmethod
    def of(cls, name: str) -> "RowName":
        flagfile, _, seed = name.partition("_seed")
        return cls(flagfile, int(seed) if seed else None)
