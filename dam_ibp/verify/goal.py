"""What a search must show about each reduction."""

import dataclasses
import functools

import numpy as np

from dam_ibp.verify.logits import Logits, confidence, log_odds, others
from dam_ibp.verify.rule import TOLERANCE, proof_threshold


@dataclasses.dataclass(frozen=True)
class Goal:
    """Keep the log-odds of each of `targets`, against `rivals`, below `reference + allowed_rise`.

    Attributes:
        tolerance: how far below that limit a proof must stay, and how far above it a witness.
        error: how far rounding may have moved `reference`.
    """

    targets: tuple[int, ...]
    rivals: tuple[int, ...]
    reference: float = 0.0
    tolerance: float = TOLERANCE
    error: float = 0.0
    allowed_rise: float = 0.0

    @property
    def limit(self) -> float:
        return self.reference + self.allowed_rise

    @property
    def proof_below(self) -> float:
        return proof_threshold(self.reference, self.tolerance, self.error, self.allowed_rise)

    @property
    def witness_above(self) -> float:
        return self.allowed_rise + self.tolerance + self.reference + self.error

    def values(self, logits: np.ndarray) -> np.ndarray:
        """What is held against the limit, for logits `[..., classes]`."""
        odds = (log_odds(logits, target, self.rivals) for target in self.targets)
        return functools.reduce(np.maximum, odds)

    def parts(self) -> list["Goal"]:
        """A goal for each target. This one holds if they all do."""
        return [dataclasses.replace(self, targets=(target,)) for target in self.targets]


def no_rise(full: Logits, tolerance: float = TOLERANCE, allowed_rise: float = 0.0) -> Goal:
    """The confidence in the full text's prediction does not rise."""
    logits, error = full.values[0], float(full.error[0])
    prediction = int(np.argmax(logits))
    rivals, nominal = others(prediction, len(logits)), float(confidence(logits, prediction))
    return Goal((prediction,), rivals, nominal, tolerance, error, allowed_rise)


def same_label(full: Logits, tolerance: float = TOLERANCE) -> Goal:
    """No class overtakes the full text's prediction. The nearest, and likeliest to, comes first."""
    prediction, *ranked = np.argsort(-full.values[0], kind="stable").tolist()
    return Goal(tuple(ranked), (prediction,), tolerance=tolerance)
