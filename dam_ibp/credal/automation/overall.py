"""One threshold for all classes, with a bound on the accuracy of all the rows that reach it.

Where a class is rare, getting all of it wrong can meet such a bound. `automate` makes a promise
for each class.
"""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from dam_ibp.credal.automation.plan import PROBABILITY, RANKINGS, ROBUSTNESS
from dam_ibp.files.errors import InputError

_LEVELS = 20


@dataclasses.dataclass(frozen=True)
class Threshold:
    """A rule for automating, and the held-out figures behind it.

    Attributes:
        robustness, probability: rows that reach the one that `by` names are automated. Both are
            None if no threshold qualified; the counts are then those of the one that came nearest.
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
    by: str = ROBUSTNESS
    probability: float | None = None

    def __post_init__(self) -> None:
        counts = (self.held_out, self.selected, self.correct)
        lowest = min(self.target_accuracy, self.confidence, self.accuracy_bound, *counts)
        if not (
            lowest >= 0 and self.by in RANKINGS and (self.level is None or 0 < self.level <= 1)
        ):
            raise InputError(f"{self} is out of range.")

    @property
    def level(self) -> float | None:
        """The least robustness, or probability, that is automated."""
        return self.probability if self.by == PROBABILITY else self.robustness

    def automates(
        self, robustness: ArrayLike, probability: ArrayLike | None = None
    ) -> NDArray[np.bool_]:
        if self.by == PROBABILITY and probability is None:
            raise InputError("this threshold is on probability, so it needs the rows' too.")
        scores = _scores(robustness, probability if self.by == PROBABILITY else None)
        return scores >= (np.inf if self.level is None else self.level)


def choose_threshold(
    robustness: ArrayLike,
    correct: ArrayLike,
    target_accuracy: float,
    confidence: float = 0.95,
    *,
    probability: ArrayLike | None = None,
) -> Threshold:
    """Returns the lowest threshold whose rows are shown to reach `target_accuracy`.

    The candidates automate 5%, 10%, ... 100% of the rows. Each gets a one-sided Clopper-Pearson
    bound at a twentieth of the allowed error, so that the bound survives picking the best of them.
    A tie between classes, with robustness 0, is never automated.

    Args:
        robustness, correct: `[rows]`, for rows that the model was not fitted on.
        probability: `[rows]`, of the predicted class. If given, the threshold is on it.
    """
    by = ROBUSTNESS if probability is None else PROBABILITY
    scores, right = _scores(robustness, probability), np.asarray(correct, dtype=bool)
    if scores.ndim != 1 or scores.shape != right.shape or np.isnan(scores).any():
        raise InputError("robustness and correct need one value each for every row, and no NaN.")
    for name, value in (("target_accuracy", target_accuracy), ("confidence", confidence)):
        if not 0 < value < 1:
            raise InputError(f"{name} must be above 0 and below 1, not {value}.")
    best = Threshold(None, target_accuracy, confidence, len(scores), 0, 0, 0.0, by)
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
            return dataclasses.replace(best, **{by: level})
    return best


def _scores(robustness: ArrayLike, probability: ArrayLike | None) -> NDArray[np.float64]:
    """What the rows are ranked by, and 0 for a tie."""
    scores = np.asarray(robustness, dtype=float)
    if probability is None:
        return scores
    if np.shape(probability) != scores.shape:
        raise InputError("probability needs one value for every row: that of the predicted class.")
    return np.sign(scores) * np.asarray(probability, dtype=float)
