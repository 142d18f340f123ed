"""The guarded confidence, and the bound on it.

With y the base model's label, b its log-odds, and n the words of the text that loses them:

    ceiling_y  = evidence_scale_y * evidence_y + evidence_offset_y + length(n)
    length(n)  = rate * (log n + min(0, log(n / short)))
    c          = base_scale_y * b + base_offset_y - discount * ceiling_y
    confidence = max(FLOOR, min(c, ceiling_y))

Confidence is the log-odds of y against all other classes together. So at FLOOR > 0 it has over half
of the probability, however many classes there are. It stays the label, and wherever another class
is the label, the confidence in y is below 0. The bound holds whatever c is.
"""

import dataclasses
import math

import numpy as np

from dam_ibp.verify.logits import Logits

FLOOR = 0.01
# Allowed for the float64 rounding of a ceiling, for each unit of its size.
_ROUNDING = 1e-9


@dataclasses.dataclass(frozen=True)
class Ceiling:
    """The tuples have a number for each class. Below `short` words it falls at twice the rate."""

    rate: float
    evidence_scale: tuple[float, ...]
    evidence_offset: tuple[float, ...]
    base_scale: tuple[float, ...]
    base_offset: tuple[float, ...]
    short: float = 1.0
    discount: float = 0.0

    def __post_init__(self) -> None:
        rate, *by_class, short, discount = dataclasses.astuple(self)
        if not (
            np.isfinite(np.array(by_class, float)).all() and math.isfinite(rate + short + discount)
        ):
            raise ValueError("a ceiling's numbers must be finite")
        # With a negative one the ceiling would rise when words go.
        if min(rate, short - 1, *self.evidence_scale, *self.base_scale) < 0:
            raise ValueError("a ceiling's rate and scales may not be negative, nor `short` below 1")

    def length(self, words: np.ndarray) -> np.ndarray:
        """The part of the ceiling that only counts words."""
        return self.rate * (np.log(words) + np.minimum(0, np.log(words / self.short)))

    def heights(self, evidence: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The ceiling of each class, from `[texts, classes]` and `[texts]`. NaN for no words."""
        length = self.length(np.where(words > 0, words, np.nan))
        return evidence * self.evidence_scale + self.evidence_offset + length[:, None]

    def bound(self, height: np.ndarray, words: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Bounds a class's confidence on all that keeps at most `left` of a text's `words`.

        `height` is that class's ceiling on the whole text. The evidence can only fall.

        >>> Ceiling(1.0, (1, 1), (0, 0), (1, 1), (0, 0)).bound(3.0, 10, np.array([5, 1])).round(2)
        array([2.31, 0.7 ])
        """
        lowered = height + (self.length(np.maximum(left, 1)) - self.length(np.maximum(words, 1)))
        return np.maximum(FLOOR, lowered) + _ROUNDING * (1 + np.abs(height))

    def guard(self, base: Logits, heights: np.ndarray) -> Logits:
        """Moves the logit of the base model's label to give the guarded confidence.

        All are also shifted alike, so that the others' exponentials add up to 1: beside a huge
        logit, a confidence would be lost. A row with anything that is not finite becomes NaN.
        """
        rows = np.arange(len(heights))
        label, log_odds, logits = split_logits(base.values)
        scale, offset = (np.take(each, label) for each in (self.base_scale, self.base_offset))
        height = heights[rows, label]
        with np.errstate(invalid="ignore", over="ignore"):
            offset = offset - self.discount * height
            lower, confidence, upper = (
                np.maximum(FLOOR, np.minimum(scale * (log_odds + error) + offset, height))
                for error in (-base.error, 0, base.error)
            )
            lead = log_odds - logits.max(1)
        error = np.maximum(upper - confidence, confidence - lower)
        error += _ROUNDING * (1 + np.abs(height)) * (1 + abs(self.discount))
        # If rounding may have chosen the label, the confidence may as well be another class's.
        swing = 2 * np.maximum(FLOOR, heights.max(1)) + math.log(heights.shape[1])
        error = np.where(lead > base.error, error, swing)
        logits[rows, label] = confidence
        logits[~(np.isfinite(log_odds) & np.isfinite(heights).all(1))] = np.nan
        return Logits(logits, error)


def split_logits(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's label, its log-odds, and the log of each other class's share of the rest.

    The log-odds is NaN unless the whole row is finite.
    """
    label = logits.argmax(1)
    own = np.arange(logits.shape[1]) == label[:, None]
    with np.errstate(invalid="ignore", over="ignore"):
        rivals = np.where(own, -np.inf, logits)
        second = rivals.max(1, keepdims=True)
        total = np.log(np.exp(rivals - second).sum(1, keepdims=True))
        log_odds = ((logits.max(1, keepdims=True) - second) - total)[:, 0]
        shares = (rivals - second) - total
    return label, np.where((own | np.isfinite(shares)).all(1), log_odds, np.nan), shares
