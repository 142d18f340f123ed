"""What `Model.evaluate` returns."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dam_ibp.api.results import Results, ShownResult
from dam_ibp.data.examples import Example
from dam_ibp.evaluation.baseline import Baseline, Record
from dam_ibp.evaluation.changes import Changes
from dam_ibp.evaluation.gates import Gates
from dam_ibp.evaluation.outputs import Outputs
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError
from dam_ibp.report import notebook, terminal, training_rows
from dam_ibp.report.records import asked_columns, flat
from dam_ibp.verify.solvers.verifiers import VERIFIERS

if TYPE_CHECKING:
    import pandas as pd

File: TypeAlias = str | os.PathLike[str]


class Evaluation:
    """A model's results on some examples, and their figures.

    Attributes:
        summary: what `--summary` holds.
        records: what the lines of `--output` hold.
    """

    def __init__(
        self,
        records: list[Record],
        summary: dict[str, Any],
        sources: Sequence[str | Path] = (),
        other_inputs: Sequence[str | Path] = (),
    ) -> None:
        """No output replaces any of these files, or is more open than the texts' `sources`."""
        self.records, self.summary = records, summary
        self._sources = [Path(path).absolute() for path in sources]
        self._other_inputs = [Path(path).absolute() for path in other_inputs]

    @functools.cached_property
    def results(self) -> Results:
        """As `Model.verify` returns them."""
        return Results(map(ShownResult.of_record, self.records))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each result, with those columns of a table `--output` that were asked for."""
        return _frame(list(map(flat, self.records)), asked_columns(self.summary, self.records[0]))

    def training_rows(self) -> "pd.DataFrame":
        """The witnesses with the labels of their rows, to train on. Evaluate training data for it.

        They are model-labelled. Those that seem to have lost their evidence are left out.
        """
        self._check_training_rows()
        rows = training_rows.TrainingRows(self.summary, lambda: self.records)
        return _frame(list(rows), rows.columns)

    def compare(self, baseline: "Evaluation | File") -> "Evaluation":
        """This evaluation, with each row held to an earlier one's, or to its saved `output`."""
        sources: list[str | Path] = [*self._sources]
        if isinstance(baseline, Evaluation):
            old = Baseline(f"the evaluation of {baseline.summary['model']}", baseline.records)
            sources += baseline._sources
        elif isinstance(baseline, str | os.PathLike):
            sources.append((old := Baseline(os.fspath(baseline))).path)
        else:
            raise InputError(
                f"baseline must be an Evaluation or a path. Received: {baseline!r:.60}."
            )
        outputs, question = self.summary["outputs"] or [None], self.records[0]["question"]
        firsts = self.records[:: len(outputs)]
        examples = (Example(tuple(each["texts"].values()), row=each["row"]) for each in firsts)
        old.check(examples, outputs, question, self.summary["verifier"] != "none")
        records, changes = list(old.compared(self.records)), Changes(old.path)
        for record in records:
            changes.add(record)
        summary = self.summary | changes.figures(self.summary)
        return Evaluation(records, summary, sources, self._other_inputs)

    def missed_gates(self, **gates: float) -> list[str]:
        """Says why each gate is missed, if it is. They are named as the flags are.

        That is `min_certified_accuracy` and `max_violated`, and after `compare` also
        `max_regressed` and `max_net_regressed`.
        """
        if gates.keys() - vars(Gates()) or all(share is None for share in gates.values()):
            raise InputError(f"name one gate or more, of {', '.join(vars(Gates()))}.")
        return Gates(**gates).misses(self.summary)

    def save(
        self,
        *,
        output: File | None = None,
        summary: File | None = None,
        report: File | None = None,
        training_rows: File | None = None,
    ) -> None:
        """Writes the files that the flags of these names do."""
        paths = (output, summary, report, training_rows)
        outputs = Outputs(*(os.fspath(path) if path else None for path in paths))
        if not outputs.paths:
            raise InputError(f"name one file or more to save, of {', '.join(vars(outputs))}.")
        outputs.check([*self._sources, *self._other_inputs])
        if training_rows:
            self._check_training_rows()
        for path in outputs.paths:
            atomic.check_writable(path)
        with atomic.as_private_as(*self._sources):
            outputs.write(lambda: self.records, self.summary)

    def _check_training_rows(self) -> None:
        has_labels = any(record["label"] is not None for record in self.records)
        training_rows.check(self.summary, has_labels, VERIFIERS[self.summary["verifier"]].scores)

    def __repr__(self) -> str:
        warnings = (f"warning: {each}" for each in self.summary["warnings"])
        return "\n".join([terminal.format_summary(self.summary), *warnings])

    def _repr_html_(self) -> str:
        return notebook.of_evaluation(self.records, self.summary)


def _frame(rows: list[dict[str, Any]], columns: list[str]) -> "pd.DataFrame":
    import pandas as pd  # slow to import

    return pd.DataFrame(rows, columns=columns)
