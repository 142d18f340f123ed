"""Gates for CI. Each says why a summary misses it, if it does."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

from dam_ibp.files.errors import InputError
from dam_ibp.report import wording
from dam_ibp.verify.solvers.verifiers import VERIFIERS


def is_judged(record: Mapping[str, Any]) -> bool:
    """Whether it is known if a row has a witness.

    A confidence that ties has not risen, though that is no proof. A label that ties may change.
    """
    return record["verdict"] in ("proved", "violated") or bool(record.get("covered"))


@dataclasses.dataclass(frozen=True)
class Gates:
    """Each is a share of the rows, or None if it is not asked."""

    min_certified_accuracy: float | None = None
    max_violated: float | None = None
    max_regressed: float | None = None
    max_net_regressed: float | None = None

    def check(self, verifier: str, limit: int | None, has_baseline: bool) -> None:
        """Refuses a gate that such a run could not judge."""
        asked = {name: share for name, share in vars(self).items() if share is not None}
        for name, share in asked.items():
            if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
                raise InputError(f"{name} must be from 0 to 1. Received: {share!r}.")
            if name.endswith("regressed") and not has_baseline:
                raise InputError(f"{name} needs a baseline to compare with.")
        if "min_certified_accuracy" in asked and limit:
            raise InputError("min_certified_accuracy judges the whole input: drop --limit.")
        for name, task, able in (
            ("min_certified_accuracy", "prove", [n for n, v in VERIFIERS.items() if v.proves]),
            ("max_violated", "find witnesses", [n for n, v in VERIFIERS.items() if v.scores]),
        ):
            if name in asked and verifier not in able:
                raise InputError(
                    f"{name} needs a verifier that can {task} ({', '.join(able)}), and "
                    f"{verifier} cannot."
                )

    def misses(self, summary: Mapping[str, Any]) -> list[str]:
        """Says why the summary misses each gate that it does."""
        self.check(summary["verifier"], summary["limit"], "compared" in summary)
        found = []
        if (share := self.min_certified_accuracy) is not None:
            rows = summary["labelled"]
            failed = rows - round((summary["certified_accuracy"] or 0) * rows)
            found.append(_miss(summary, "Certified accuracy", rows, failed, 0, share, True))
        if (share := self.max_violated) is not None:
            rows, unjudged = summary["counted"], summary["unjudged"]
            failed = round((summary["violated"] or 0) * rows)
            found.append(_miss(summary, "The violated share", rows, failed, unjudged, share))
        for name, share, gains in (
            ("The regressed share", self.max_regressed, 0),
            ("The net regressed share", self.max_net_regressed, summary.get("improved", 0)),
        ):
            if share is not None:
                rows, unjudged = summary["compared"], summary["now_undecided"]
                failed = summary["regressed"] - gains
                found.append(_miss(summary, name, rows, failed, unjudged, share))
        return list(filter(None, found))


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
        cause = f" that was predicted as {summary['target']}" if summary["target"] else ""
        return f"{name} has no row to judge{cause}."
    skipped = summary["skipped_rows"] * len(summary["outputs"] or [None])
    against, among = failed + unjudged + skipped, rows + skipped
    share = (among - against if is_minimum else against) / among
    if share >= limit if is_minimum else share <= limit:
        return None
    doubts = {"skipped": skipped, "undecided": unjudged}
    counted = " and ".join(f"{count:,} {kind}" for kind, count in doubts.items() if count)
    is_edited = summary["verifier"] != "none"
    return (
        f"{name} {share:.2%} is {'below' if is_minimum else 'above'} {limit:.2%}"
        + f", counting {counted} of {among:,} rows against it" * bool(counted)
        + "."
        + f" The edit is a {wording.allowed(wording.question(summary))}." * is_edited
        + " To decide more rows, raise --budget or allow fewer edits." * bool(unjudged)
    )
