"""Whether new, labelled rows show that a promise was broken."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from dam_ibp.credal.automation.holdout import originals
from dam_ibp.credal.automation.plan import Plan
from dam_ibp.credal.automation.thresholds import ClassCounts, Rule, tally
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.evidence import Ints

KEPT, UNCLEAR, BROKEN = "kept", "unclear", "broken"
ACCURACY, MISSED = "accuracy", "missed"


class Decided(NamedTuple):
    """Which rows are automated, their predictions and their true classes."""

    automated: NDArray[np.bool_]
    choices: Ints
    labels: Ints


def judge(
    plan: Plan, rules: Sequence[Rule], names: Sequence[str], rows: Floats, sample: Decided
) -> list[dict[str, Any]]:
    """Returns a record for each promise: of `rows`, `errors` were wrong, and `limit` may be.

    A promise is kept if the errors are within its limit, and broken if they pass it by more than
    chance explains. Between the two it is unclear. If every promise holds, the chance that any is
    called broken is at most `1 - plan.confidence`. That test counts identical `rows` once.
    """
    once = sample
    if not plan.count_copies:
        precedence = np.random.RandomState(plan.seed).permutation(len(rows))
        index = np.unique(originals(rows, precedence))
        once = Decided._make(part[index] for part in sample)
    limits = np.array([[plan.max_wrong, rule.max_missed] for rule in rules])
    errors, totals = _trials(tally(*sample, len(names)))
    errors_once, totals_once = _trials(tally(*once, len(names)))
    p_values = stats.binom.sf(errors_once - 1, totals_once, limits)
    risk = (1 - plan.confidence) / max(1, ((totals_once > 0) & (limits < 1)).sum())
    within = errors <= limits * totals + 1e-9
    verdicts = np.select([within, p_values <= risk], [KEPT, BROKEN], UNCLEAR)
    return [
        {
            "class": name,
            "promise": promise,
            "errors": int(errors[label, kind]),
            "rows": int(totals[label, kind]),
            "limit": float(limits[label, kind]),
            "verdict": str(verdicts[label, kind]),
        }
        for label, name in enumerate(names)
        for kind, promise in enumerate((ACCURACY, MISSED))
    ]


def _trials(counts: ClassCounts) -> tuple[np.ndarray, np.ndarray]:
    """Returns the errors and the rows of each promise, `[classes, 2]`."""
    errors = np.column_stack([counts.wrong, counts.lost])
    return errors, np.column_stack([counts.automated, counts.rows])
