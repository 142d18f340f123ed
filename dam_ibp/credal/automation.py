"""Fits a classifier, and finds the rows that it may decide under the promises of a `Plan`."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from dam_ibp.credal import holds
from dam_ibp.credal.classifier import CredalClassifier, read_labels
from dam_ibp.credal.columns import PLAIN, Encoded, as_numbers, encode, infer_columns, unit_of
from dam_ibp.credal.decisions import probability_of
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.holdout import Split, split
from dam_ibp.credal.plan import PROBABILITY, ROBUSTNESS, Plan
from dam_ibp.credal.promises import Ranked, Rule, automates, choose_rules
from dam_ibp.credal.weights import Floats
from dam_ibp.files.errors import InputError

_TRAINING_SAMPLE = 2000

Rules = Mapping[str, tuple[Rule, ...]]
"""For each ranking, a rule for each class."""


class Assessment(NamedTuple):
    """What a model makes of some rows. `held` is one of `holds.REASONS`, or "" if automated."""

    choices: Ints
    log_probabilities: Floats
    robustness: Floats
    held: NDArray[np.object_]

    @property
    def probability(self) -> Floats:
        return probability_of(self.choices, self.log_probabilities)

    def scores(self) -> dict[str, Floats]:
        """Returns each ranking's scores: 0 for a row that no threshold would automate."""
        eligible = (self.held == "") | (self.held == holds.THRESHOLD)
        return {
            ROBUSTNESS: np.where(eligible, self.robustness, 0),
            PROBABILITY: np.where(eligible, self.probability, 0),
        }


@dataclasses.dataclass(frozen=True)
class Automation:
    """A fitted classifier, and when to trust it. With no `plan` it automates nothing.

    Attributes:
        rules: those of `plan.threshold_by` are in force. The others are kept for comparison.
        copies: how many of the past rows repeated another, and were not counted.
    """

    classifier: CredalClassifier
    plan: Plan | None = None
    gaps: holds.Gaps | None = None
    rules: Rules = dataclasses.field(default_factory=dict)
    copies: int = 0

    @property
    def in_force(self) -> tuple[Rule, ...]:
        """A rule for each class, in the order of `classifier.classes_`, or none at all."""
        return self.rules[self.plan.threshold_by] if self.plan else ()

    def decide(self, table: ArrayLike) -> pd.DataFrame:
        """Returns each row's `prediction`, `probability`, `robustness`, `automate` and `held`."""
        found = self.assess(self.classifier.encode(table))
        columns = {
            "prediction": self.classifier.classes_[found.choices],
            "probability": found.probability,
            "robustness": found.robustness,
            "automate": found.held == "",
            "held": found.held,
        }
        return pd.DataFrame(columns, table.index if isinstance(table, pd.DataFrame) else None)

    def assess(self, table: Encoded) -> Assessment:
        decider, rows = self.classifier.decider_, table.rows
        held, robustness = holds.unfamiliar(table, self.gaps), decider.robustness(rows)
        held[(held == "") & (robustness == 0)] = holds.TIE
        logs = decider.network.log_conditional(rows, decider.variable)
        found = Assessment(decider.decide(rows), logs, robustness, held)
        sure = np.zeros(len(rows), dtype=bool)
        if self.plan:
            thresholds = [rule.threshold for rule in self.in_force]
            sure = automates(thresholds, found.choices, found.scores()[self.plan.threshold_by])
        held[(held == "") & ~sure] = holds.THRESHOLD
        return found


def automate(
    table: ArrayLike,
    labels: ArrayLike,
    plan: Plan | None = None,
    *,
    classifier: CredalClassifier | None = None,
    times: ArrayLike | None = None,
) -> Automation:
    """Fits a copy of `classifier` on some rows, and chooses its thresholds on the others.

    Args:
        times: `[rows]`, numbers or dates. If given, the latest rows are held out.
    """
    plan, table = plan or Plan(), pd.DataFrame(table)
    classifier = CredalClassifier() if classifier is None else clone(classifier)
    classes, codes = read_labels(labels)
    check_consistent_length(table, codes, times)
    max_missed = plan.missed_shares(classes.tolist())
    # Rows are compared as a network would see them, so that a row number cannot hide a copy.
    columns = infer_columns(table, classifier.types or {}, classifier.match_case)
    parts = split(
        encode(columns, table).rows, codes, plan, None if times is None else _times(times)
    )
    # No refit on all the rows afterwards: a threshold holds only for its own network.
    classifier.fit(table.iloc[parts.training], classes[codes[parts.training]])
    if not plan.holdout:
        return Automation(classifier)
    encoded = classifier.encode(table)
    holds.Unfamiliar(classifier.columns_).add(encoded.take(parts.samples[0])).log("held-out rows")
    untested = Automation(classifier, gaps=holds.Gaps.of(encoded.take(parts.training)))

    def rank(index: Ints) -> tuple[Ints, Mapping[str, Floats]]:
        found = untested.assess(encoded.take(index))
        return found.choices, found.scores()

    rules = calibrate(plan, max_missed, parts, codes, rank)
    return dataclasses.replace(untested, plan=plan, rules=rules, copies=parts.copies)


def calibrate(
    plan: Plan,
    max_missed: Sequence[float],
    parts: Split,
    labels: Ints,
    rank: Callable[[Ints], tuple[Ints, Mapping[str, Floats]]],
) -> Rules:
    """Returns the rules for any model that was fitted on `parts.training`.

    Args:
        rank: from row numbers to the model's choices and, by ranking, its scores.
    """
    training = np.random.RandomState(plan.seed).permutation(parts.training)[:_TRAINING_SAMPLE]
    needed = np.unique(np.concatenate([training, *parts.samples]))
    choices, scores = rank(needed)
    shares = np.bincount(labels[parts.training]) / len(parts.training)
    rules = {}
    for name in scores:
        ranked = Ranked(choices, scores[name], labels[needed])
        seen, *samples = (ranked.take(needed.searchsorted(i)) for i in (training, *parts.samples))
        rules[name] = choose_rules(plan, max_missed, shares, seen, samples)
    return rules


def _times(times: ArrayLike) -> Floats:
    values = pd.Series(times)
    numbers = as_numbers("times", values, unit_of(values) or PLAIN)
    if np.isnan(numbers).any() or numbers.min() == numbers.max():
        raise InputError("the latest rows cannot be found: times must differ, with none missing.")
    return numbers
