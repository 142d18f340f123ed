"""Gradient boosting under the same promises, for comparison."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from dam_ibp.credal.automation import unfamiliar_rows
from dam_ibp.credal.automation.automate import Automation, calibrate
from dam_ibp.credal.automation.holdout import split
from dam_ibp.credal.automation.plan import PROBABILITY, Plan
from dam_ibp.credal.automation.thresholds import Rules
from dam_ibp.credal.labelled_file import Labelled
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.decisions import cheapest, probability_of
from dam_ibp.credal.spn.evidence import Ints
from dam_ibp.credal.spn.signed_logs import log
from dam_ibp.credal.tables.columns import EncodedTable, in_use


class Boosted(NamedTuple):
    """What boosting makes of some rows."""

    choices: Ints
    log_probabilities: Floats
    automated: NDArray[np.bool_]


def boost(automation: Automation, past: Labelled, new: EncodedTable) -> Boosted:
    """Fits scikit-learn's boosting, at its defaults, as the network was fitted.

    It has the same columns, costs, hold-out and promises. `past` has rows of every class.
    """
    classifier, plan = automation.classifier, automation.plan
    parts = split(past.table.rows, past.labels, plan or Plan(holdout=0), past.times)
    rows, labels = past.table.rows[parts.training], past.labels[parts.training]
    used = np.flatnonzero(~np.isnan(rows).all(axis=0))
    columns = in_use(classifier.columns_)
    boosting = HistGradientBoostingClassifier(
        categorical_features=[columns[variable].size is not None for variable in used],
        # Early stopping splits every class in two.
        early_stopping="auto" if np.bincount(labels).min() > 1 else False,
        random_state=0,
    ).fit(rows[:, used], labels)

    def predict(table: EncodedTable) -> tuple[Ints, Floats, Floats]:
        logs = log(boosting.predict_proba(table.rows[:, used]))
        choices = cheapest(np.exp(logs), classifier.decider_.costs)
        familiar = unfamiliar_rows.unfamiliar(table, automation.gaps) == ""
        return choices, logs, probability_of(choices, logs) * familiar

    def rank(table: EncodedTable) -> tuple[Ints, dict[str, Floats]]:
        choices, _, scores = predict(table)
        return choices, {PROBABILITY: scores}

    rules, (choices, logs, scores) = Rules(), predict(new)
    if plan:
        max_missed = [rule.max_missed for rule in automation.in_force.usual]
        found = calibrate(plan, max_missed, columns, past.table, past.labels, parts, rank)
        rules = found[PROBABILITY]
    return Boosted(choices, logs, rules.automates(choices, scores, new.new_year))
