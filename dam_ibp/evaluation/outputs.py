"""The files that an evaluation writes. Each is made from the records and the summary alone."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError
from dam_ibp.report import training_rows, wording
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.records import flat, is_table, write_rows

# Streams the records, as often as it is called.
Records: TypeAlias = Callable[[], Iterable[Mapping[str, Any]]]

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outputs:
    output: str | None = None
    summary: str | None = None
    report: str | None = None
    training_rows: str | None = None

    @property
    def paths(self) -> list[str]:
        return list(filter(None, vars(self).values()))

    def check(self, inputs: Iterable[str | Path]) -> None:
        """Refuses an output that would replace one of `inputs`, or another output."""
        if cause := atomic.find_overwrite(vars(self), {"an input of this run": inputs}):
            raise InputError(f"{cause} Outputs replace no input, and must be different files.")

    def write(self, records: Records, summary: Mapping[str, Any]) -> None:
        if self.output:
            write_rows(self.output, map(flat, records()) if is_table(self.output) else records())
        if self.summary:
            atomic.write_json(self.summary, summary)
        if self.report:
            from dam_ibp.report.verification import Report  # Jinja and matplotlib are slow imports

            report = Report(summary, LabelEvidence.of_records(records()))
            for record in records():
                report.add(record)
            atomic.write_text(self.report, report.html())
        if self.training_rows:
            rows = training_rows.TrainingRows(wording.question(summary), records)
            write_rows(self.training_rows, rows, rows.columns)
            _logger.warning(rows.note())
