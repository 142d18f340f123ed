"""The rows of the study. Each but the controls has a flagfile of its name."""

from dam_ibp.files.versioned import Format
from dam_ibp.report.paper import METHODS

FORMAT = Format("dam-ibp row", 1)

PAPER = tuple(f"{corpus}_{method}" for corpus in ("snli", "mnli") for method in METHODS)
CONTROLS = ("control_constant", "control_hypothesis_only", "control_word_count")
PROFILES = {
    "small": (*PAPER, "snli_ibp_paper_hinge", "snli_certified", "mnli_certified", *CONTROLS),
    "paper": PAPER,
}
# The headline models, which the complete verifier sees on every test pair.
WHOLE = ("snli_standard", "snli_ibp", "snli_certified")
