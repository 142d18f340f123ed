"""Gates for CI. Each says why a summary misses it, if it does.

A row that was skipped counts against a gate: otherwise unreadable input would pass.
"""

from collections.abc import Mapping
from typing import Any


def certified_accuracy(summary: Mapping[str, Any], least: float) -> str | None:
    labelled, skipped = summary["labelled"], summary["skipped_rows"]
    share = summary["certified_accuracy"] * (labelled / (labelled + skipped))
    if share >= least:
        return None
    return f"Certified accuracy {share:.2%} is below {least:.2%}{_counting(skipped, 0)}."


def violated(summary: Mapping[str, Any], most: float) -> str | None:
    """A model that answers NaN has no witness, so `numerical` counts against this gate too."""
    examples, skipped, numerical = summary["pairs"], summary["skipped_rows"], summary["numerical"]
    share = (round(summary["violated"] * examples) + skipped + numerical) / (examples + skipped)
    if share <= most:
        return None
    return f"The violated share {share:.2%} is above {most:.2%}{_counting(skipped, numerical)}."


def _counting(skipped: int, numerical: int) -> str:
    counts = {"skipped rows": skipped, "numerical failures": numerical}
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    return f", counting {' and '.join(parts)} against it" if parts else ""
