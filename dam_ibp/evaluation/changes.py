"""The figures of a comparison with a baseline: gains beside losses, and whether they are chance."""

import collections
from collections.abc import Mapping
from typing import Any

from dam_ibp.evaluation.baseline import IMPROVEMENTS, REGRESSIONS, UNDECIDED, is_compared
from dam_ibp.report.counts import is_right

# The shares that are compared, and whether a row is better in one than out of it.
_TOTALS = {"accuracy": True, "certified_accuracy": True, "violated": False}


class Changes:
    """Counts the records that `Baseline.compared` yields, for the baseline of this name."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._kinds: collections.Counter[tuple[str | None, str | None]] = collections.Counter()
        # For each share, the rows by whether they were in it, and are.
        self._totals = {name: collections.Counter[tuple[bool, bool]]() for name in _TOTALS}

    def add(self, record: Mapping[str, Any]) -> None:
        if not is_compared(record):
            return
        old, right = record["baseline"], is_right(record)
        self._kinds[old["change"], old["gain"]] += 1
        before, now = old["verdict"], record["verdict"]
        self._totals["violated"][before == "violated", now == "violated"] += 1
        if right is not None:
            self._totals["accuracy"][old["correct"], right] += 1
            certified = old["correct"] and before == "proved", right and now == "proved"
            self._totals["certified_accuracy"][certified] += 1

    def figures(self, summary: Mapping[str, Any]) -> dict[str, Any]:
        """Compares the shares that have a meaning in the new run's own summary."""
        counts, worse, better = collections.Counter[str | None](), 0, 0
        for (change, gain), rows in self._kinds.items():
            counts.update({change: rows, gain: rows})
            # A row that is now right and now violated is both, and tells the test nothing.
            worse += rows * (change in REGRESSIONS and not gain)
            better += rows * (gain in IMPROVEMENTS and not change)
        return {
            "baseline": self._name,
            "compared": self._kinds.total(),
            "regressed": sum(counts[change] for change in REGRESSIONS),
            "improved": sum(counts[gain] for gain in IMPROVEMENTS),
            "now_undecided": counts[UNDECIDED],
            "regressions": {change: counts[change] for change in REGRESSIONS},
            "improvements": {gain: counts[gain] for gain in IMPROVEMENTS},
            "p_value": sign_test(better, worse),
            "totals": {
                name: _total(rows, _TOTALS[name])
                for name, rows in self._totals.items()
                if rows and summary[name] is not None
            },
        }


def _total(rows: collections.Counter[tuple[bool, bool]], is_good: bool) -> dict[str, Any]:
    gained, lost = rows[not is_good, is_good], rows[is_good, not is_good]
    return {
        "old": (rows[True, True] + rows[True, False]) / rows.total(),
        "new": (rows[True, True] + rows[False, True]) / rows.total(),
        "gained": gained,
        "lost": lost,
        "p_value": sign_test(gained, lost),
    }


def sign_test(gained: int, lost: int) -> float:
    """McNemar's exact test: how often a fair coin splits so many rows as unevenly, or more so.

    >>> round(sign_test(31, 12), 4), sign_test(0, 0)
    (0.0054, 1.0)
    """
    from scipy.special import bdtr  # slow to import

    return min(2 * float(bdtr(min(gained, lost), gained + lost, 0.5)), 1.0)
