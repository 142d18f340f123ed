"""Chooses a threshold for each class, so that the promises of a `Plan` hold together.

Each promise is tested by an exact binomial test on held-out rows, at each level of a fixed grid.
The chance of a false promise, `1 - confidence`, is divided among the promises. Nothing about that
division, or about the order of the tests, depends on the held-out rows.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dam_ibp.credal.automation.plan import Plan
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.evidence import Ints
from dam_ibp.files.errors import InputError

# From 0.999999 down to 0.000001 in even steps of log-odds, with as many digits as are printed.
LEVELS = np.unique(special.expit(np.arange(-13.8, 13.8, 0.01)).round(6))[::-1]

_MAX_STARTS = 4


class Ranked(NamedTuple):
    """Some rows' predictions, scores and true classes. A row with score 0 is never automated."""

    choices: Ints
    scores: Floats
    labels: Ints

    def take(self, index: NDArray) -> "Ranked":
        return Ranked(*(part[index] for part in self))


@dataclasses.dataclass(frozen=True)
class Rule:
    """When rows are automated as one class, and the held-out rows behind that.

    Attributes:
        threshold: the lowest score that is automated, or None if none is.
        max_missed: the share of the class that may be automated as another.
        automated, wrong: the rows automated as the class, and those of them that were of another.
        rows, lost: the rows of the class, and those of them that were automated as another.
        rows_needed: with fewer `rows`, `max_missed` cannot be shown, and no other class is
            automated.
        automated_needed: the fewest rows that can show the accuracy, if all of them are right.
    """

    threshold: float | None
    max_missed: float
    automated: int
    wrong: int
    rows: int
    lost: int
    rows_needed: int
    automated_needed: int

    def __post_init__(self) -> None:
        threshold, max_missed, *counts = dataclasses.astuple(self)
        if not (min(counts) >= 0 and 0 < max_missed <= 1 and 0 < (threshold or 1) <= 1):
            raise InputError(f"{self} is out of range.")


class ClassCounts(NamedTuple):
    """Counts for each class, `[classes]`, as `Rule` names them."""

    automated: Ints
    wrong: Ints
    rows: Ints
    lost: Ints


class Rules(NamedTuple):
    """A rule for each class.

    Attributes:
        new_year: for rows of a year that training lacked, if the table has a column of years.
    """

    usual: tuple[Rule, ...] = ()
    new_year: tuple[Rule, ...] = ()

    def automates(self, choices: Ints, scores: Floats, new_year: NDArray[np.bool_]) -> NDArray:
        """Marks the rows whose score reaches the threshold of their predicted class."""
        usual, later = ([rule.threshold for rule in rules] for rules in self)
        return np.where(new_year, _reach(later, choices, scores), _reach(usual, choices, scores))

    @property
    def any_threshold(self) -> bool:
        return any(rule.threshold for rules in self for rule in rules)


def tally(automated: NDArray[np.bool_], choices: Ints, labels: Ints, classes: int) -> ClassCounts:
    wrong = automated & (choices != labels)
    parts = choices[automated], choices[wrong], labels, labels[wrong]
    return ClassCounts(*(np.bincount(part, minlength=classes) for part in parts))


def rows_needed(limit: float, risk: float) -> int:
    """The fewest rows that show an error rate below `limit`, if none of them is an error."""
    return math.ceil(math.log(risk) / math.log1p(-limit)) if limit < 1 else 0


def choose_rules(
    plan: Plan,
    max_missed: Sequence[float],
    shares: Floats,
    training: Ranked,
    samples: Sequence[Ranked],
) -> tuple[Rule, ...]:
    """Returns, for each class, the threshold that automates most under the promises.

    Args:
        max_missed, shares: `[classes]`: the second promise, and the share of the training rows.
        training: some training rows. They only say where the tests of accuracy start.
        samples: held-out rows. The promises must be shown on each; the counts are the first's.
    """
    accuracy_risks, missed_risks = _divide_risk(1 - plan.confidence, shares, max_missed)
    # [classes, levels]: whether a class keeps its second promise if all others use that level.
    safe = np.array(
        [
            _missed_p_values(samples, label, limit) <= risk
            for label, (limit, risk) in enumerate(zip(max_missed, missed_risks, strict=True))
        ]
    )
    thresholds, needs = [], []
    for label, risk in enumerate(accuracy_risks):
        needs.append(rows_needed(plan.max_wrong, risk))
        starts = _starts(training, label, len(samples[0].labels), needs[-1])
        accurate = _fallback(_accuracy_p_values(samples, label, plan.max_wrong), starts, risk)
        allowed = accurate & np.delete(safe, label, axis=0).all(axis=0)
        counts = _reaching(samples[0].scores[samples[0].choices == label]) * allowed
        # The first of the levels that automate most: none lies below the scores that were tested.
        thresholds.append(float(LEVELS[counts.argmax()]) if counts.any() else None)
    choices, scores, labels = samples[0]
    automated = _reach(thresholds, choices, scores)
    found = np.transpose(tally(automated, choices, labels, len(shares))).tolist()
    rows = map(rows_needed, max_missed, missed_risks)
    return tuple(
        Rule(threshold, limit, *counts, *needed)
        for threshold, limit, counts, *needed in zip(
            thresholds, max_missed, found, rows, needs, strict=True
        )
    )


def _divide_risk(risk: float, shares: Floats, max_missed: Sequence[float]) -> Floats:
    """Returns `[2, classes]`: the chance of failing that each promise may have.

    A promise's part is the share of rows that it can hold back, over the root of the share that it
    is tested on. So the second promise of a rare class gets most.
    """
    parts = np.array([shares, (1 - shares) * np.less(max_missed, 1)]) / np.sqrt(shares)
    return risk * parts / parts.sum()


def _missed_p_values(samples: Sequence[Ranked], label: int, limit: float) -> Floats:
    """The loss only grows as the level falls, so trying every level needs no correction."""
    if limit == 1:
        return np.zeros(len(LEVELS))
    p_values = []
    for choices, scores, labels in samples:
        lost = _reaching(scores[(labels == label) & (choices != label)])
        p_values.append(special.bdtr(lost, (labels == label).sum(), limit))
    return np.max(p_values, axis=0)


def _accuracy_p_values(samples: Sequence[Ranked], label: int, limit: float) -> Floats:
    p_values = []
    for choices, scores, labels in samples:
        wrong = _reaching(scores[(choices == label) & (labels != label)])
        p_values.append(special.bdtr(wrong, _reaching(scores[choices == label]), limit))
    return np.max(p_values, axis=0)


def _starts(training: Ranked, label: int, held_out: int, needed: int) -> Ints:
    """Returns a few levels, from one that just enough held-out rows should reach, downwards."""
    scores = training.scores[training.choices == label]
    expected = _reaching(scores) * held_out / len(training.scores)
    if expected[-1] < needed:
        return np.array([len(LEVELS) - 1])
    count = int(np.clip(np.log2(expected[-1] / needed), 1, _MAX_STARTS))
    first = min(1.5 * needed, expected[-1])
    return np.searchsorted(expected, np.geomspace(first, expected[-1], count, endpoint=False))


def _fallback(p_values: Floats, starts: Ints, risk: float) -> NDArray[np.bool_]:
    """Marks the levels that pass Wiens's (2003) fallback procedure.

    Each start has an equal part of the risk. Tests go down from it until one fails, and a run that
    reaches the next start hands its part on. So any false pass has a chance of at most `risk`.
    """
    passed, carried = np.zeros(len(p_values), dtype=bool), 0.0
    for start, end in zip(starts, [*starts[1:], len(p_values)], strict=True):
        carried += risk / len(starts)
        passed[start:end] = np.logical_and.accumulate(p_values[start:end] <= carried)
        carried *= passed[start:end].all()
    return passed


def _reach(thresholds: Sequence[float | None], choices: Ints, scores: Floats) -> NDArray[np.bool_]:
    if not thresholds:
        return np.zeros(len(scores), dtype=bool)
    return scores >= np.array([threshold or np.inf for threshold in thresholds])[choices]


def _reaching(scores: Floats) -> Ints:
    """Counts the scores that reach each of `LEVELS`."""
    return len(scores) - np.searchsorted(np.sort(scores), LEVELS)
