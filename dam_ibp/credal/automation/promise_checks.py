"""Whether labelled rows show that a promise was broken."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from dam_ibp.credal.automation.plan import Limits, Plan
from dam_ibp.credal.automation.thresholds import tally
from dam_ibp.credal.spn.arrays import Bools, Ints

NO_ROWS, KEPT, BROKEN, UNCLEAR = "no rows", "kept", "broken", "unclear"


class Decided(NamedTuple):
    """Which rows are automated, their predictions and their true classes."""

    automated: Bools
    choices: Ints
    labels: Ints


def judge(plan: Plan, max_missed: Limits, rows: Decided) -> list[dict[str, Any]]:
    """Returns a record for each promise: of `rows`, `errors` were wrong, and `limit` may be.

    A promise is kept if the errors are within its limit, and broken if they pass it by more than
    chance explains. Between the two it is unclear. Every row counts: a fraud that is let through
    500 times is 500 losses. If the rows are independent and every promise holds, the chance that
    any is called broken is at most `1 - plan.confidence`.
    """
    counts = tally(*rows, len(max_missed))
    errors, totals = np.c_[counts.wrong, counts.lost], np.c_[counts.automated, counts.rows]
    limits = np.array([[plan.max_wrong, limit] for limit in max_missed.values()])
    risk = (1 - plan.confidence) / max(1, ((totals > 0) & (limits < 1)).sum())
    unlikely = stats.binom.sf(errors - 1, totals, limits) <= risk
    cases = [totals == 0, errors <= limits * totals + 1e-9, unlikely]
    verdicts = np.select(cases, [NO_ROWS, KEPT, BROKEN], UNCLEAR)
    columns = {"errors": errors, "rows": totals, "limit": limits, "verdict": verdicts}
    return [
        {"class": name, "promise": promise} | {k: x[label, kind].item() for k, x in columns.items()}
        for label, name in enumerate(max_missed)
        for kind, promise in enumerate(("accuracy", "missed"))
    ]


def any_broken(promises: list[dict[str, Any]]) -> bool:
    return any(promise["verdict"] == BROKEN for promise in promises)
