"""Pieces of HTML for a notebook's cells. Their styles reach nothing else on its page."""

from collections.abc import Mapping, Sequence
from typing import Any

from dam_ibp.report import marks, shown, wording
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.findings import Findings

Record = Mapping[str, Any]

_FINDINGS = 3


def of_records(records: Sequence[Record], note: str = "") -> str:
    lines = [shown.lines(record, wording.question(record)["side"]) for record in records]
    return _render(records=lines, note=note, summary=None)


def of_evaluation(records: Sequence[Record], summary: Record) -> str:
    findings = Findings(summary, LabelEvidence.of_records(records))
    for record in records:
        findings.add(record)
    # A comparison is read for what has changed.
    ranked = [] if "compared" in summary else findings.ranked()
    return _render(
        summary=summary,
        side=summary["side"],
        asked=wording.question(summary),
        findings=ranked[:_FINDINGS],
        others=len(ranked[_FINDINGS:]),
    )


def _render(**context: Any) -> str:
    from dam_ibp.report import page  # Jinja is slow to import

    return page.render("notebook.html", marks=marks, wording=wording, **context)
