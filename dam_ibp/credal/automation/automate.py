"""Fits a classifier, and finds the rows that it may decide under the promises of a `Plan`."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from dam_ibp.credal.automation.calendar_columns import check_order, without_calendar
from dam_ibp.credal.automation.calibration import Period, calibrate
from dam_ibp.credal.automation.drift import NewRowNotes, Spread
from dam_ibp.credal.automation.fingerprint import Fingerprint
from dam_ibp.credal.automation.holdout import Times, latest_rows, split
from dam_ibp.credal.automation.plan import PROBABILITY, ROBUSTNESS, Plan
from dam_ibp.credal.automation.thresholds import Rule, automates
from dam_ibp.credal.automation.unfamiliar_rows import THRESHOLD, TIE, KnownGaps, unfamiliar
from dam_ibp.credal.learn.classifier import CredalClassifier, read_labels
from dam_ibp.credal.spn.arrays import Floats, Ints
from dam_ibp.credal.spn.decisions import probability_of
from dam_ibp.credal.tables import columns as tables
from dam_ibp.files.errors import InputError

_logger = logging.getLogger(__name__)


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
        eligible = (self.held == "") | (self.held == THRESHOLD)
        scores = {ROBUSTNESS: self.robustness, PROBABILITY: self.probability}
        return {name: np.where(eligible, values, 0) for name, values in scores.items()}


@dataclasses.dataclass(frozen=True)
class Automation:
    """A fitted classifier, and when to trust it. With no `plan` it automates nothing.

    Attributes:
        rules: by ranking. Those of `plan.threshold_by` are in force. The others are to compare.
        copies: how many of the past rows repeated another, and were not counted.
        dated: whether the held-out rows were the latest ones. If so, `backtest` shows how the
            thresholds fared on them. It is not saved.
        held_out, past: what is known of the held-out rows, and of all the past rows.
    """

    classifier: CredalClassifier
    plan: Plan | None = None
    gaps: KnownGaps | None = None
    rules: Mapping[str, tuple[Rule, ...]] = dataclasses.field(default_factory=dict)
    copies: int = 0
    dated: bool = False
    backtest: Sequence[Period] = ()
    held_out: Spread | None = None
    past: Fingerprint | None = None

    @property
    def in_force(self) -> tuple[Rule, ...]:
        """In the order of `classifier.classes_`."""
        return self.rules[self.plan.threshold_by] if self.plan else ()

    @property
    def condition(self) -> str:
        """What the promises rest on."""
        which = "the latest of the past rows" if self.dated else "a random part of the past rows"
        return (
            f"The promises hold only for new rows that are like the held-out ones, {which}. "
            "For the rows of a later period they are only an estimate."
        )

    @property
    def obstacles(self) -> list[str]:
        """Says, for each class that has no threshold, why it has none."""
        pairs = zip(self.classifier.classes_, self.in_force, strict=False)
        return [f'Nothing is automated as "{name}": {x.reason}.' for name, x in pairs if x.reason]

    def decide(self, table: ArrayLike) -> pd.DataFrame:
        """Returns each row's `prediction`, `probability`, `robustness`, `automate` and `held`."""
        found = self.assess(encoded := self.classifier.encode(table))
        NewRowNotes(self.classifier.columns_, self.held_out).add(encoded).log()
        columns = {
            "prediction": self.classifier.classes_[found.choices],
            "probability": found.probability,
            "robustness": found.robustness,
            "automate": found.held == "",
            "held": found.held,
        }
        return pd.DataFrame(columns, table.index if isinstance(table, pd.DataFrame) else None)

    def assess(self, table: tables.EncodedTable) -> Assessment:
        decider, rows = self.classifier.decider_, table.rows
        held, robustness = unfamiliar(table, self.gaps), decider.robustness(rows)
        held[(held == "") & (robustness == 0)] = TIE
        logs = decider.network.log_conditional(rows, decider.variable)
        found = Assessment(decider.decide(rows), logs, robustness, held)
        scores = found.scores()[self.plan.threshold_by if self.plan else PROBABILITY]
        held[(held == "") & ~automates(self.in_force, found.choices, scores)] = THRESHOLD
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
    classifier = CredalClassifier() if classifier is None else clone(classifier)
    dates = None if times is None else pd.Series(times)
    automation = fit_automation(pd.DataFrame(table), labels, plan or Plan(), classifier, dates)
    for obstacle in automation.obstacles:
        _logger.warning("%s", obstacle)
    return automation


def fit_automation(
    table: pd.DataFrame, labels: ArrayLike, plan: Plan, classifier: CredalClassifier, times: Times
) -> Automation:
    """`automate`, for a caller that reports the `obstacles` itself. It fits `classifier`."""
    classes, codes = read_labels(labels)
    check_consistent_length(table, codes, times)
    if len(classes) < 2:
        raise InputError("the labels must hold two or more classes.")
    dated = times is not None
    max_missed, types = plan.missed_shares(classes.tolist()), classifier.types or {}
    columns = tables.infer_columns(table, types, classifier.match_case)
    rows = tables.encode(columns, table).rows
    declared = set(map(str, tables.find_columns(table, types, "types names")))
    if plan.holdout and not dated:
        check_order(columns, rows, declared)
    elif plan.holdout:
        columns = without_calendar(columns, rows, latest_rows(times, plan.holdout), declared)
        rows = tables.encode(columns, table).rows
    # Rows are compared as a network would see them, so that an id cannot hide a copy.
    parts = split(rows, codes, plan, times)
    ignored = [column for column in columns if not column.used]
    # No refit on all the rows afterwards: a threshold holds only for its own network.
    classifier.fit(table.iloc[parts.training], classes[codes[parts.training]], ignored)
    encoded = classifier.encode(table)
    past = Fingerprint.of(encoded.rows, codes)
    if not plan.holdout:
        return Automation(classifier, past=past)
    NewRowNotes(classifier.columns_).add(encoded.take(parts.samples[0])).log("held-out rows")
    gaps = KnownGaps.of(encoded.take(parts.training))

    def rank(index: Ints) -> tuple[Ints, Mapping[str, Floats]]:
        found = Automation(classifier, gaps=gaps).assess(encoded.take(index))
        return found.choices, found.scores()

    found = calibrate(plan, max_missed, codes, times, parts, unfamiliar(encoded, gaps) == "", rank)
    rules = {ranking: rules for ranking, (rules, _) in found.items()}
    backtest, held_out = found[plan.threshold_by][1], Spread.of(encoded.rows, parts.samples[-1])
    return Automation(classifier, plan, gaps, rules, parts.copies, dated, backtest, held_out, past)
