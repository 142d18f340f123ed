"""Fits a classifier, and finds the rows that it may decide under the promises of a `Plan`."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from dam_ibp.credal.automation import unfamiliar_rows
from dam_ibp.credal.automation.holdout import Split, split
from dam_ibp.credal.automation.plan import PROBABILITY, ROBUSTNESS, Plan
from dam_ibp.credal.automation.thresholds import Ranked, Rules, choose_rules
from dam_ibp.credal.learn.classifier import CredalClassifier, read_labels
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.decisions import probability_of
from dam_ibp.credal.spn.evidence import Ints
from dam_ibp.credal.tables.columns import (
    PLAIN,
    Column,
    EncodedTable,
    as_numbers,
    encode,
    in_new_year,
    in_use,
    infer_columns,
    unit_of,
)
from dam_ibp.files.errors import InputError

_TRAINING_SAMPLE = 2000


class Assessment(NamedTuple):
    """What a model makes of some rows. `held` is one of `REASONS`, or "" if automated."""

    choices: Ints
    log_probabilities: Floats
    robustness: Floats
    held: NDArray[np.object_]

    @property
    def probability(self) -> Floats:
        return probability_of(self.choices, self.log_probabilities)

    def scores(self) -> dict[str, Floats]:
        """Returns each ranking's scores: 0 for a row that no threshold would automate."""
        eligible = (self.held == "") | (self.held == unfamiliar_rows.THRESHOLD)
        return {
            ROBUSTNESS: np.where(eligible, self.robustness, 0),
            PROBABILITY: np.where(eligible, self.probability, 0),
        }


@dataclasses.dataclass(frozen=True)
class Automation:
    """A fitted classifier, and when to trust it. With no `plan` it automates nothing.

    Attributes:
        rules: by ranking. Those of `plan.threshold_by` are in force. The others are to compare.
        copies: how many of the past rows repeated another, and were not counted.
    """

    classifier: CredalClassifier
    plan: Plan | None = None
    gaps: unfamiliar_rows.KnownGaps | None = None
    rules: Mapping[str, Rules] = dataclasses.field(default_factory=dict)
    copies: int = 0

    @property
    def in_force(self) -> Rules:
        """In the order of `classifier.classes_`."""
        return self.rules[self.plan.threshold_by] if self.plan else Rules()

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

    def assess(self, table: EncodedTable) -> Assessment:
        decider, rows = self.classifier.decider_, table.rows
        held, robustness = unfamiliar_rows.unfamiliar(table, self.gaps), decider.robustness(rows)
        held[(held == "") & (robustness == 0)] = unfamiliar_rows.TIE
        logs = decider.network.log_conditional(rows, decider.variable)
        found = Assessment(decider.decide(rows), logs, robustness, held)
        scores = found.scores()[self.plan.threshold_by if self.plan else PROBABILITY]
        sure = self.in_force.automates(found.choices, scores, table.new_year)
        held[(held == "") & ~sure] = unfamiliar_rows.THRESHOLD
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
    plan, frame = plan or Plan(), pd.DataFrame(table)
    classifier = CredalClassifier() if classifier is None else clone(classifier)
    classes, codes = read_labels(labels)
    check_consistent_length(frame, codes, times)
    if len(classes) < 2:
        raise InputError("the labels must hold two or more classes.")
    max_missed = plan.missed_shares(classes.tolist())
    # Rows are compared as a network would see them, so that a row number cannot hide a copy.
    columns = infer_columns(frame, classifier.types or {}, classifier.match_case)
    parts = split(
        encode(columns, frame).rows, codes, plan, None if times is None else _times(times)
    )
    # No refit on all the rows afterwards: a threshold holds only for its own network.
    classifier.fit(frame.iloc[parts.training], classes[codes[parts.training]])
    if not plan.holdout:
        return Automation(classifier)
    encoded = classifier.encode(frame)
    unfamiliar_rows.Unfamiliar(classifier.columns_).add(encoded.take(parts.samples[0])).log(
        "held-out rows"
    )
    untested = Automation(
        classifier, gaps=unfamiliar_rows.KnownGaps.of(encoded.take(parts.training))
    )

    def rank(rows: EncodedTable) -> tuple[Ints, Mapping[str, Floats]]:
        found = untested.assess(rows)
        return found.choices, found.scores()

    rules = calibrate(plan, max_missed, classifier.columns_, encoded, codes, parts, rank)
    return dataclasses.replace(untested, plan=plan, rules=rules, copies=parts.copies)


def calibrate(
    plan: Plan,
    max_missed: Sequence[float],
    columns: Sequence[Column],
    table: EncodedTable,
    labels: Ints,
    parts: Split,
    rank: Callable[[EncodedTable], tuple[Ints, Mapping[str, Floats]]],
) -> dict[str, Rules]:
    """Returns, by ranking, the rules for any model that was fitted on `parts.training`.

    Args:
        rank: from some rows to the model's choices and, by ranking, its scores.
    """
    training = np.random.RandomState(plan.seed).permutation(parts.training)[:_TRAINING_SAMPLE]
    needed = np.unique(np.concatenate([training, *parts.samples]))
    shares = np.bincount(labels[parts.training]) / len(parts.training)
    views = [(table.take(needed), [index[~table.new_year[index]] for index in parts.samples])]
    if (recent := _recent(columns, table, parts.training)) is not None:
        # Thresholds that were tested with the year known say nothing about rows without it. And as
        # years differ, the old ones must not make up for the latest.
        later = in_new_year(columns, table.take(needed), np.ones(len(needed), dtype=bool))
        views.append((later, [*(index[recent[index]] for index in parts.samples), *parts.samples]))
    rules = collections.defaultdict(list)
    for rows, samples in views:
        choices, scores = rank(rows)
        for name in scores:
            ranked = Ranked(choices, scores[name], labels[needed])
            seen, *held = (ranked.take(needed.searchsorted(i)) for i in (training, *samples))
            rules[name].append(choose_rules(plan, max_missed, shares, seen, held))
    return {name: Rules(*found) for name, found in rules.items()}


def _recent(
    columns: Sequence[Column], table: EncodedTable, training: Ints
) -> NDArray[np.bool_] | None:
    """Marks the latest years that make up a third of the rows, if a column holds years."""
    spans = {np.ptp(c.limits): index for index, c in enumerate(in_use(columns)) if c.holds_years}
    if not spans:
        return None
    years = table.rows[:, spans[min(spans)]]
    known = years[training][~np.isnan(years[training])]
    first = np.quantile(known, 2 / 3, method="lower") if len(known) else np.inf
    return (years >= first) | table.new_year


def _times(times: ArrayLike) -> Floats:
    values = pd.Series(times)
    numbers = as_numbers("times", values, unit_of(values) or PLAIN)
    if np.isnan(numbers).any() or numbers.min() == numbers.max():
        raise InputError("the latest rows cannot be found: times must differ, with none missing.")
    return numbers
