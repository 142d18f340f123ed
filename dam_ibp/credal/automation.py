"""Which rows to decide automatically: those above a threshold chosen on held-out rows."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from dam_ibp.files.errors import InputError

_LEVELS = 20


@dataclasses.dataclass(frozen=True)
class Threshold:
    """A rule for automating, and the held-out figures behind it.

    Attributes:
        robustness: rows this robust or more are automated. None if no threshold qualified; the
            counts are then those of the one that came nearest.
        held_out, selected, correct: how many rows there were, how many of them reached the
            threshold, and how many of those were predicted right.
        accuracy_bound: with probability `confidence`, new rows like the held-out ones that reach
            the threshold are right at least this often.
    """

    robustness: float | None
    target_accuracy: float
    confidence: float
    held_out: int
    selected: int
    correct: int
    accuracy_bound: float

    def __post_init__(self) -> None:
        _, *figures = dataclasses.astuple(self)
        if not (min(figures) >= 0 and (self.robustness is None or 0 < self.robustness <= 1)):
            raise InputError(f"{self} is out of range.")

    def automates(self, robustness: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(robustness) >= (np.inf if self.robustness is None else self.robustness)


@dataclasses.dataclass(frozen=True)
class Gaps:
    """The missing values that a threshold has been tried on.

    A missing value has no weights to contaminate, so an empty row is among the most robust. That
    says nothing of its accuracy, unless the held-out rows had such gaps too.

    Attributes:
        variables: those that were missing in some row.
        most: the most that were missing in one row.
    """

    variables: tuple[int, ...]
    most: int

    @classmethod
    def of(cls, rows: ArrayLike) -> "Gaps":
        missing = np.isnan(rows)
        return cls(tuple(np.flatnonzero(missing.any(axis=0)).tolist()), int(missing.sum(1).max()))

    def cover(self, rows: ArrayLike) -> NDArray[np.bool_]:
        """Returns which rows have only familiar gaps."""
        missing = np.isnan(rows)
        new = ~np.isin(np.arange(missing.shape[1]), self.variables)
        return ~missing[:, new].any(axis=1) & (missing.sum(axis=1) <= self.most)


def choose_threshold(
    robustness: ArrayLike, correct: ArrayLike, target_accuracy: float, confidence: float = 0.95
) -> Threshold:
    """Returns the lowest threshold whose rows are shown to reach `target_accuracy`.

    The candidates automate 5%, 10%, ... 100% of the rows. Each gets a one-sided Clopper-Pearson
    bound at a twentieth of the allowed error, so that the bound survives picking the best of them.
    A tie between classes, with robustness 0, is never automated.

    Args:
        robustness, correct: `[rows]`, for rows that the model was not fitted on.
    """
    scores, right = np.asarray(robustness, dtype=float), np.asarray(correct, dtype=bool)
    if scores.ndim != 1 or scores.shape != right.shape or np.isnan(scores).any():
        raise InputError("robustness and correct need one value each for every row, and no NaN.")
    for name, value in (("target_accuracy", target_accuracy), ("confidence", confidence)):
        if not 0 < value < 1:
            raise InputError(f"{name} must be above 0 and below 1, not {value}.")
    best = Threshold(None, target_accuracy, confidence, len(scores), 0, 0, 0.0)
    if not (scores > 0).any():
        return best
    levels = np.quantile(scores[scores > 0], np.arange(_LEVELS) / _LEVELS, method="lower")
    for level in np.unique(levels).tolist():
        selected, hits = int((scores >= level).sum()), int(right[scores >= level].sum())
        error = (1 - confidence) / _LEVELS
        bound = float(special.betaincinv(hits, selected - hits + 1, error)) if hits else 0.0
        if bound >= best.accuracy_bound:
            best = dataclasses.replace(best, selected=selected, correct=hits, accuracy_bound=bound)
        if bound >= target_accuracy:
            return dataclasses.replace(best, robustness=level)
    return best
