"""What a search must show about each reduction."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from dam_ibp.verify.logits import Logits, confidence, others
from dam_ibp.verify.rule import TOLERANCE, proof_threshold


@dataclasses.dataclass(frozen=True)
class Goal:
    """Keep the log-odds of each of `targets`, against `rivals`, below `reference + allowed_rise`.

    Attributes:
        tolerance: how far below that limit a proof must stay, and how far above it a witness.
        error: how far rounding may have moved `reference`.
        floor: if set, a target counts only once its log-odds against all the other classes reach
            this too. That only lowers the value, so a bound that ignores it still holds.
    """

    targets: tuple[int, ...]
    rivals: tuple[int, ...]
    reference: float = 0.0
    tolerance: float = TOLERANCE
    error: float = 0.0
    allowed_rise: float = 0.0
    floor: float | None = None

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
        """What is held against the limit, for logits `[..., classes]`. They must all be finite."""
        # The value rises with the target's logit, so only the highest target matters.
        targets, rivals = self._columns
        with np.errstate(invalid="ignore", over="ignore"):
            leads = logits - logits[..., targets].max(-1, keepdims=True)
            odds = -np.logaddexp.reduce(leads[..., rivals], -1)
            if self.floor is not None:
                top = targets[logits[..., targets].argmax(-1)][..., None]
                rest = np.where(np.arange(logits.shape[-1]) == top, -np.inf, leads)
                odds = np.minimum(odds, -np.logaddexp.reduce(rest, -1) - self.floor)
            return np.where(np.isfinite(leads).all(-1), odds, np.nan)

    def parts(self, only: Sequence[int] | None = None) -> Iterator["Goal"]:
        """A goal for each target, or `only` some. This one holds if it does for each target."""
        classes = len(self.targets) + len(self.rivals)
        for target in self.targets if only is None else only:
            if self.floor is None or self.floor < 0:
                yield dataclasses.replace(self, targets=(target,))
            else:  # A class with half of the probability leads, so the floor alone decides.
                yield Goal((target,), others(target, classes), self.floor, self.tolerance)

    @functools.cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.targets), np.array(self.rivals)


def no_rise(full: Logits, tolerance: float = TOLERANCE, allowed_rise: float = 0.0) -> Goal:
    """The confidence in the full text's prediction does not rise."""
    logits, error = full.values[0], float(full.error[0])
    prediction = int(np.argmax(logits))
    rivals, nominal = others(prediction, len(logits)), float(confidence(logits, prediction))
    return Goal((prediction,), rivals, nominal, tolerance, error, allowed_rise)


def same_label(
    full: Logits, tolerance: float = TOLERANCE, abstain_below: float | None = None
) -> Goal:
    """No class overtakes the full text's prediction, at a probability of `abstain_below` or more.

    The nearest class, which is the likeliest to, comes first.
    """
    prediction, *ranked = np.argsort(-full.values[0], kind="stable").tolist()
    floor = math.log(abstain_below / (1 - abstain_below)) if abstain_below else None
    return Goal(tuple(ranked), (prediction,), tolerance=tolerance, floor=floor)
