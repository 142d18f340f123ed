"""Gradient boosting under the same promises, for comparison."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from dam_ibp.credal import holds
from dam_ibp.credal.automation import Automation, calibrate
from dam_ibp.credal.columns import Encoded, in_use
from dam_ibp.credal.decisions import cheapest, probability_of
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.holdout import split
from dam_ibp.credal.labelled import Labelled
from dam_ibp.credal.plan import PROBABILITY, Plan
from dam_ibp.credal.promises import Rule
from dam_ibp.credal.signed import log
from dam_ibp.credal.weights import Floats


class Boosted(NamedTuple):
    """What boosting makes of some rows. `scores` is 0 for the unfamiliar ones."""

    choices: Ints
    log_probabilities: Floats
    scores: Floats


def boost(automation: Automation, past: Labelled, new: Encoded) -> tuple[Boosted, tuple[Rule, ...]]:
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

    def predict(table: Encoded) -> Boosted:
        logs = log(boosting.predict_proba(table.rows[:, used]))
        choices = cheapest(np.exp(logs), classifier.decider_.costs)
        familiar = holds.unfamiliar(table, automation.gaps) == ""
        return Boosted(choices, logs, probability_of(choices, logs) * familiar)

    def rank(index: Ints) -> tuple[Ints, dict[str, Floats]]:
        found = predict(past.table.take(index))
        return found.choices, {PROBABILITY: found.scores}

    if not plan:
        return predict(new), ()
    max_missed = [rule.max_missed for rule in automation.in_force]
    return predict(new), calibrate(plan, max_missed, parts, past.labels, rank)[PROBABILITY]
