"""Chooses a threshold for each class, so that the promises of a `Plan` hold together.

Each promise is tested by an exact binomial test on held-out rows, at each level of a fixed grid.
The chance of a false promise, `1 - confidence`, is divided among the promises. Nothing about that
division, or about the order of the tests, depends on the held-out rows. A class's loss only grows
as the level falls, so its tests need no correction for the levels tried.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from dam_ibp.credal.automation.plan import Limits, Plan
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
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
        reason: why there is no threshold.
    """

    threshold: float | None
    max_missed: float
    automated: int = 0
    wrong: int = 0
    rows: int = 0
    lost: int = 0
    reason: str = ""

    def __post_init__(self) -> None:
        threshold, max_missed, *counts, _ = dataclasses.astuple(self)
        if not (min(counts) >= 0 and 0 < max_missed <= 1 and 0 < (threshold or 1) <= 1):
            raise InputError(f"{self} is out of range.")


class ClassCounts(NamedTuple):
    """Counts for each class, `[classes]`, as `Rule` names them."""

    automated: Ints
    wrong: Ints
    rows: Ints
    lost: Ints


def tally(automated: Bools, choices: Ints, labels: Ints, classes: int) -> ClassCounts:
    wrong = automated & (choices != labels)
    parts = choices[automated], choices[wrong], labels, labels[wrong]
    return ClassCounts(*(np.bincount(part, minlength=classes) for part in parts))


def automates(rules: Sequence[Rule], choices: Ints, scores: Floats) -> Bools:
    """Marks the rows whose score reaches the threshold of their predicted class."""
    if not rules:
        return np.zeros(len(scores), dtype=bool)
    return scores >= np.array([rule.threshold or np.inf for rule in rules])[choices]


def rows_needed(limit: float, risk: float, errors: int = 0) -> int:
    """The fewest rows that show an error rate below `limit`, if so many of them are errors."""
    return errors + 1 + int(stats.nbinom.isf(risk, errors + 1, limit)) if limit < 1 else 0


def choose_rules(
    plan: Plan,
    max_missed: Limits,
    shares: Floats,
    training: Ranked,
    samples: Sequence[Ranked],
    latest: Ranked | None = None,
) -> tuple[Rule, ...]:
    """Returns, for each class, the threshold that automates most under the promises.

    Args:
        max_missed, shares: for each class, its second promise, and its share of the training rows.
        training: some training rows. They only say where the tests of accuracy start.
        samples: held-out rows. The promises must be shown on each; the counts are the first's.
        latest: rows whose errors must be within the limits too. That only rules levels out.
    """
    names, limits = list(max_missed), np.array([*max_missed.values()])
    accuracy_risks, missed_risks = _divide_risk(1 - plan.confidence, shares, limits)
    needed = np.array([*map(rows_needed, limits, missed_risks)])
    # Each is [samples, classes, levels].
    chosen, wrong, rows, lost = np.stack([_counts(x, len(names)) for x in samples], axis=1)
    p_values = special.bdtr(wrong, chosen, plan.max_wrong)
    # Whether a class keeps its second promise if all others use that level.
    safe = special.bdtr(lost, rows, limits[:, None]).max(axis=0) <= missed_risks[:, None]
    safe[limits == 1] = True
    last = _counts(latest or training.take(np.arange(0)), len(names))
    last_accurate, last_safe = last[1] <= plan.max_wrong * last[0], limits * last[2].T >= last[3].T
    rules, fewest = [], rows.min(axis=(0, 2))
    for label, risk in enumerate(accuracy_risks):
        starts = _starts(training, label, len(samples[0].labels), rows_needed(plan.max_wrong, risk))
        accurate = _fallback(p_values[:, label].max(axis=0), starts, risk)
        others = np.arange(len(names)) != label
        shown = accurate & safe[others].all(axis=0)
        allowed = shown & last_accurate[label] & last_safe[:, others].all(axis=1)
        # The first of the levels that automate most: none lies below the scores that were tested.
        threshold, reason = float(LEVELS[(chosen[0, label] * allowed).argmax()]), ""
        if (short := others & (fewest < needed)).any():
            other = short.argmax()
            reason = (
                f'class "{names[other]}" has too few held-out rows: {fewest[other]:,}, without '
                f"copies and unfamiliar rows. It needs {needed[other]:,}, to show that at most "
                f"{limits[other] * 100:g}% of it is lost"
            )
        elif not accurate.any():
            level = starts[p_values[:, label, starts].max(axis=0).argmin()]
            at = p_values[:, label, level].argmax(), label, level
            enough = rows_needed(plan.max_wrong, risk / len(starts), wrong[at])
            reason = (
                f"at {LEVELS[level]:.6f}, where its tests start, {wrong[at]:,} of {chosen[at]:,} "
                f"held-out rows are wrong. To show {plan.target_accuracy * 100:g}% accuracy with "
                f"so many wrong needs {enough:,} rows"
            )
        elif not shown.any():
            name = names[(others & ~safe[:, accurate.argmax()]).argmax()]
            reason = f'each threshold that is accurate enough may lose too much of class "{name}"'
        elif not allowed.any():
            reason = "each threshold that passes the tests is past a limit in the latest period"
        rules.append(Rule(None if reason else threshold, float(limits[label]), reason=reason))
    choices, scores, labels = samples[0]
    counts = tally(automates(rules, choices, scores), choices, labels, len(names))._asdict()
    return tuple(
        dataclasses.replace(rule, **{key: each[label].item() for key, each in counts.items()})
        for label, rule in enumerate(rules)
    )


def _counts(sample: Ranked, classes: int) -> Ints:
    """Returns `[4, classes, levels]`: the `ClassCounts` if every class had that threshold."""
    choices, scores, labels = sample
    counts = np.empty((4, classes, len(LEVELS)), dtype=np.intp)
    for label in range(classes):
        chosen, members = choices == label, labels == label
        for kind, marks in ((0, chosen), (1, chosen & ~members), (3, members & ~chosen)):
            counts[kind, label] = _reaching(scores[marks])
        counts[2, label] = members.sum()
    return counts


def _divide_risk(risk: float, shares: Floats, max_missed: Floats) -> Floats:
    """Returns `[2, classes]`: the chance of failing that each promise may have.

    A promise's part is the share of rows that it can hold back, over the root of the share that it
    is tested on. So the second promise of a rare class gets most.
    """
    parts = np.array([shares, (1 - shares) * np.less(max_missed, 1)]) / np.sqrt(shares)
    return risk * parts / parts.sum()


def _starts(training: Ranked, label: int, held_out: int, needed: int) -> Ints:
    """Returns a few levels, from one that just enough held-out rows should reach, downwards."""
    scores = training.scores[training.choices == label]
    expected = _reaching(scores) * held_out / len(training.scores)
    if expected[-1] < needed:
        return np.array([len(LEVELS) - 1])
    count = int(np.clip(np.log2(expected[-1] / needed), 1, _MAX_STARTS))
    first = min(1.5 * needed, expected[-1])
    return np.searchsorted(expected, np.geomspace(first, expected[-1], count, endpoint=False))


def _fallback(p_values: Floats, starts: Ints, risk: float) -> Bools:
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


def _reaching(scores: Floats) -> Ints:
    """Counts the scores that reach each of `LEVELS`."""
    return len(scores) - np.searchsorted(np.sort(scores), LEVELS)
