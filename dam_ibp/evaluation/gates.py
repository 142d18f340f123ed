"""Gates for CI. Each says why a summary misses it, if it does."""

from collections.abc import Mapping
from typing import Any


def is_judged(record: Mapping[str, Any]) -> bool:
    """Whether it is known if a row has a witness.

    A confidence that ties has not risen, though that is no proof. A label that ties may change.
    """
    return record["verdict"] in ("proved", "violated") or bool(record.get("covered"))


def certified_accuracy(summary: Mapping[str, Any], minimum: float) -> str | None:
    rows = summary["labelled"]
    failed = rows - round((summary["certified_accuracy"] or 0) * rows)
    return _miss(summary, "Certified accuracy", rows, failed, 0, minimum, is_minimum=True)


def violated(summary: Mapping[str, Any], maximum: float) -> str | None:
    rows = summary["counted"]
    failed = round((summary["violated"] or 0) * rows)
    return _miss(summary, "The violated share", rows, failed, summary["unjudged"], maximum)


def regressed(summary: Mapping[str, Any], maximum: float) -> str | None:
    rows, failed, unjudged = (summary[n] for n in ("compared", "regressed", "now_undecided"))
    return _miss(summary, "The regressed share", rows, failed, unjudged, maximum)


def _miss(
    summary: Mapping[str, Any],
    name: str,
    rows: int,
    failed: int,
    unjudged: int,
    limit: float,
    is_minimum: bool = False,
) -> str | None:
    """The one rule: a gate passes only on rows that it could judge. The others count as failed."""
    if not rows:
        return f"The gate has no row to judge that was predicted as {summary['target']}."
    skipped = summary["skipped_rows"] * len(summary["outputs"] or [None])
    against, among = failed + unjudged + skipped, rows + skipped
    share = (among - against if is_minimum else against) / among
    if share >= limit if is_minimum else share <= limit:
        return None
    doubts = {"skipped": skipped, "undecided": unjudged}
    counted = " and ".join(f"{count:,} {kind}" for kind, count in doubts.items() if count)
    return (
        f"{name} {share:.2%} is {'below' if is_minimum else 'above'} {limit:.2%}"
        + f", counting {counted} of {among:,} rows against it" * bool(counted)
        + "."
        + " To decide more rows, raise --budget or allow fewer edits." * bool(unjudged)
    )
