"""Gates for CI. Each says why a summary misses it, if it does.

What was not really checked counts against a gate: otherwise unreadable input would pass.
"""

from collections.abc import Mapping
from typing import Any


def certified_accuracy(summary: Mapping[str, Any], minimum: float) -> str | None:
    if summary["certified_accuracy"] is None:
        return _nothing_checked(summary)
    labelled, skipped = summary["labelled"], _skipped(summary)
    share = summary["certified_accuracy"] * (labelled / (labelled + skipped))
    if share >= minimum:
        return None
    doubts = _counting({"skipped rows": skipped})
    return f"Certified accuracy {share:.2%} is below {minimum:.2%}{doubts}."


def violated(summary: Mapping[str, Any], maximum: float) -> str | None:
    if summary["violated"] is None:
        return _nothing_checked(summary)
    examples, skipped = summary["counted"], _skipped(summary)
    doubts = {
        "skipped rows": skipped,
        "numerical failures": summary["numerical"],
        "texts whose single deletions were not all tried": summary["unsearched"],
    }
    share = (round(summary["violated"] * examples) + sum(doubts.values())) / (examples + skipped)
    if share <= maximum:
        return None
    return f"The violated share {share:.2%} is above {maximum:.2%}{_counting(doubts)}."


def regressed(summary: Mapping[str, Any], maximum: float) -> str | None:
    if not summary["compared"]:
        return _nothing_checked(summary)
    share = (summary["regressed"] + summary["now_undecided"]) / summary["compared"]
    if share <= maximum:
        return None
    doubts = _counting({"rows that are now undecided": summary["now_undecided"]})
    return f"The regressed share {share:.2%} is above {maximum:.2%}{doubts}."


def _skipped(summary: Mapping[str, Any]) -> int:
    return summary["skipped_rows"] * len(summary["outputs"] or [None])


def _nothing_checked(summary: Mapping[str, Any]) -> str:
    return f"The gate has no row to judge that was predicted as {summary['target']}."


def _counting(counts: Mapping[str, int]) -> str:
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    return f", counting {' and '.join(parts)} against it" if parts else ""
