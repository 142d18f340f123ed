"""Gradient boosting under the same promises, for comparison."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from dam_ibp.credal.automation.automate import Automation
from dam_ibp.credal.automation.calibration import calibrate
from dam_ibp.credal.automation.holdout import split
from dam_ibp.credal.automation.plan import PROBABILITY, Plan
from dam_ibp.credal.automation.thresholds import Rule, automates
from dam_ibp.credal.automation.unfamiliar_rows import unfamiliar
from dam_ibp.credal.new_cases import Labelled
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
from dam_ibp.credal.spn.decisions import cheapest, probability_of
from dam_ibp.credal.spn.signed_logs import log
from dam_ibp.credal.tables.columns import EncodedTable, in_use


def boost(automation: Automation, past: Labelled, new: EncodedTable) -> tuple[Ints, Floats, Bools]:
    """Fits scikit-learn's boosting, at its defaults, as the network was fitted.

    It has the same columns, costs, hold-out and promises. `past` has rows of every class. Returns
    the `new` rows' predictions, their log-probabilities, and which of them are automated.
    """
    classifier, plan, labels = automation.classifier, automation.plan, past.labels
    parts = split(past.table.rows, labels, plan or Plan(holdout=0), past.times)
    rows, known = past.table.rows[parts.training], labels[parts.training]
    used = np.flatnonzero(~np.isnan(rows).all(axis=0))
    columns = in_use(classifier.columns_)
    boosting = HistGradientBoostingClassifier(
        categorical_features=[columns[variable].size is not None for variable in used],
        # Early stopping splits every class in two.
        early_stopping="auto" if np.bincount(known).min() > 1 else False,
        random_state=0,
    ).fit(rows[:, used], known)

    def predict(table: EncodedTable) -> tuple[Ints, Floats, Floats]:
        logs = log(boosting.predict_proba(table.rows[:, used]))
        choices = cheapest(np.exp(logs), classifier.decider_.costs)
        familiar = unfamiliar(table, automation.gaps) == ""
        return choices, logs, probability_of(choices, logs) * familiar

    def rank(index: Ints) -> tuple[Ints, dict[str, Floats]]:
        choices, _, scores = predict(past.table.take(index))
        return choices, {PROBABILITY: scores}

    rules: tuple[Rule, ...] = ()
    if plan:
        limits = plan.missed_shares(classifier.classes_.tolist())
        familiar = unfamiliar(past.table, automation.gaps) == ""
        rules, _ = calibrate(plan, limits, labels, past.times, parts, familiar, rank)[PROBABILITY]
    choices, logs, scores = predict(new)
    return choices, logs, automates(rules, choices, scores)
