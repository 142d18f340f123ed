"""The files that hold examples."""

import dataclasses
import difflib
import itertools
import logging
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dam_ibp.data import other_columns
from dam_ibp.data.examples import (
    LABEL_NAMES,
    PAIR,
    SHOWN_SKIPS,
    SINGLE,
    Example,
    noun,
    text_problem,
)
from dam_ibp.data.label_names import label_key, listed
from dam_ibp.data.label_reader import LabelReader
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.files.table import BadRowHandler, Row, open_table

_USUAL_COLUMNS = {
    "premise": ("premise", "sentence1", "sentence_a", "text_a", "text1"),
    "hypothesis": ("hypothesis", "sentence2", "sentence_b", "text_b", "text2"),
    "text": ("text", "sentence", "review"),
    "label": LABEL_NAMES,
}
_NO_COLUMN = "-"
# A list or a mapping, as JSON, Python or NumPy prints one.
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_NESTED = re.compile(
    rf"\[(?:(?:{_QUOTED}|-?\d++)(?:,\s*|\s+))+(?:{_QUOTED}|-?\d+)\]|\[(?:{_QUOTED})?\]"
    rf"|\[*\{{{_QUOTED}:.*\}}\]*|\[\[{_QUOTED}.*\]\]",
    re.DOTALL,
)

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ExampleFormat:
    """How to read a file of examples.

    Attributes:
        premise_column: With the next two, a name for a column that has none of the usual ones.
            A `label_column` of "-" leaves the labels unread.
        id_column: A column to carry into `Example.id`.
        labels: The labels allowed, in the order that integer labels refer to. With none, any
            label is taken as it is written.
        skip_bad_rows: Count a bad row and go on, where it would stop the reading.
        text_column: The column of a file of single texts.
        encoding: Of a text file, where it is not to be detected.
        rename_labels: "OLD:NEW,OLD:NEW", applied before anything else is made of a label.
        columns: The names of the columns, in a file that has no header.
    """

    premise_column: str | None = None
    hypothesis_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    labels: tuple[str, ...] = ()
    skip_bad_rows: bool = False
    text_column: str | None = None
    encoding: str | None = None
    rename_labels: str | None = None
    columns: tuple[str, ...] = ()

    def identity(self) -> str:
        """Names the format in a journal, which is discarded if this changes.

        So it keeps the spelling of the first release, and later fields appear only when set.
        """
        first = [field.name for field in dataclasses.fields(self)][:6]
        usual = vars(ExampleFormat())
        shown = (f"{k}={v!r}" for k, v in vars(self).items() if k in first or v != usual[k])
        return f"PairFormat({', '.join(shown)})"


class ExampleFile:
    """The examples in any file that `open_table` reads: a streaming `ExampleSource`.

    A missing file or column is reported at once, and a bad row when it is reached.

    Args:
        inputs: `PAIR` or `SINGLE`. If None, the columns decide.
        problem: says what is wrong with an example, if anything. Such a row is a bad one.
        classes: those of the model that the labels are to judge. See `LabelReader`.
        order_given: whether the user chose the order of the labels, which integers refer to. By
            default, whether `format` has labels.
    """

    def __init__(
        self,
        path: str | Path,
        format: ExampleFormat | None = None,
        inputs: tuple[str, ...] | None = None,
        problem: Callable[[Example], str | None] = text_problem,
        classes: Sequence[str] = (),
        order_given: bool | None = None,
    ) -> None:
        self._problem, self._classes = problem, classes
        self.name = str(path)
        format = format or ExampleFormat()
        self._order_given = bool(format.labels) if order_given is None else order_given
        self._integers_checked = False
        self.label_reader = LabelReader(self.name, format.labels, format.rename_labels, classes)
        self.format = dataclasses.replace(format, labels=self.label_reader.labels)
        named = {
            "premise": format.premise_column,
            "hypothesis": format.hypothesis_column,
            "text": format.text_column,
            "label": format.label_column,
            "id": format.id_column,
        }
        if format.label_column == _NO_COLUMN:
            del named["label"]
        names = {
            role: (name,) if name else _USUAL_COLUMNS.get(role, ()) for role, name in named.items()
        }
        expected = [name for some in names.values() for name in some]
        self._table = open_table(
            path, expected=expected, encoding=format.encoding, columns=format.columns
        )
        self._columns: dict[str, int] = {}
        for role, candidates in names.items():
            index = self._table.find(*candidates)
            if index is not None:
                self._columns[role] = index
            elif named[role]:
                raise self._no_column(role, candidates[0])
        self.inputs = self._choose_inputs(inputs)
        for role in (*PAIR, *SINGLE):
            if role not in self.inputs:
                self._columns.pop(role, None)
            elif role not in self._columns:
                raise self._no_column(role, names[role][0])
        if self.inputs == PAIR and self._columns["premise"] == self._columns["hypothesis"]:
            raise error_at(path, None, "the premise and the hypothesis are the same column.")
        self.has_labels = "label" in self._columns
        if not self.has_labels and "label" in named:
            self._point_out_labels()
        self._may_hold_pairs = self.inputs == SINGLE and not (inputs or format.text_column)
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Example]:
        # Not on opening: a command opens the file before it knows what the model reads.
        if self._may_hold_pairs:
            self._refuse_second_text()
        good = skipped = unlabelled = 0
        examples: list[str] = []

        def reject(error: InputError) -> None:
            nonlocal skipped
            if not self.format.skip_bad_rows:
                raise _with_advice(error) from None
            skipped += 1
            if len(examples) < SHOWN_SKIPS:
                examples.append(str(error))
                # At once, for a reader that stops before the end.
                self.skipped_examples = max(self.skipped_examples, examples, key=len)

        for row in self._rows(reject):
            if self.has_labels and not self._integers_checked:
                self._check_integers(row.cells[self._columns["label"]])
            try:
                example = self._example(row, good + skipped)
            except InputError as error:
                reject(error)
                continue
            good += 1
            unlabelled += example.label is None
            yield example
        self.skipped, self.skipped_examples, self.unlabelled = skipped, examples, unlabelled
        if not good:
            empty = f"has no {noun(self.inputs)}s."
            cause = f"has only bad rows. The first: {examples[0]}" if skipped else empty
            raise error_at(self.name, None, cause)

    def check(self, limit: int | None = None) -> None:
        """Finds what is wrong with the file whatever the model, which takes seconds to load."""

        def reject(error: InputError) -> None:
            if not self.format.skip_bad_rows:
                raise _with_advice(error) from None

        for _ in itertools.islice(self._rows(reject), limit):
            pass

    def fingerprint(self) -> str:
        return file_sha256(self._table.path)

    def _rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        used = self._columns.values()
        return self._table.rows(max(used) + 1, on_bad_row, used)

    def _check_integers(self, cell: str) -> None:
        """At the first integer label, reads all the labels: --limit must not change their sense."""
        if label_key(cell).removeprefix("-").isdecimal():
            cells = (row.cells[self._columns["label"]] for row in self._rows(lambda error: None))
            self.label_reader.check_integers(cells, self._order_given)
            self._integers_checked = True

    def _choose_inputs(self, wanted: tuple[str, ...] | None) -> tuple[str, ...]:
        """A file with either sentence of a pair holds pairs, unless --text_column is given."""
        has_text, has_sentence = "text" in self._columns, bool(self._columns.keys() & PAIR)
        if self.format.text_column or (has_text and not has_sentence):
            if wanted == PAIR:
                cause = "holds single texts, and the model reads pairs."
                advice = "If it has pairs, see --premise_column and --hypothesis_column."
                raise error_at(self.name, None, f"{cause} {advice}")
            return SINGLE
        return wanted or PAIR

    def _example(self, row: Row, number: int) -> Example:
        cells, columns = row.cells, self._columns
        texts = tuple(cells[columns[role]] for role in self.inputs)
        for role, text in zip(self.inputs, texts, strict=True):
            if _NESTED.fullmatch(text):
                cause = f"the {role} is a list or a mapping, not text: {text[:40]}"
                raise error_at(self.name, row.line, f"{cause}. Save each sentence as one string.")
        if problem := self._problem(Example(texts)):
            raise error_at(self.name, row.line, problem)
        try:
            label = self.label_reader.read(cells[columns["label"]]) if self.has_labels else None
        except InputError as error:
            raise error_at(self.name, row.line, str(error)) from None
        name = cells[columns["id"]] if "id" in columns else None
        return Example(texts, label, name, number)

    def _unused_columns(self) -> dict[str, list[str]]:
        """The first cells of each, by its name."""
        names = self._table.columns
        unused = sorted(set(range(len(names))).difference(self._columns.values()))
        rows = self._table.glance() if unused else []
        return {names[n]: [row[n] for row in rows if n < len(row)] for n in unused}

    def _refuse_second_text(self) -> None:
        """A proof about one text of a pair would be about another input than the model's."""
        if name := other_columns.second_text(self._unused_columns(), self._classes):
            other, text = map(shlex.quote, (name, self._table.columns[self._columns["text"]]))
            cause = (
                f"has two columns of text. If the model reads both, give --premise_column={other} "
                f"--hypothesis_column={text}, or the reverse: the premise is its first text. If it "
                f"reads one, give --text_column={text}."
            )
            raise error_at(self.name, None, cause)
        self._may_hold_pairs = False

    def _point_out_labels(self) -> None:
        if name := other_columns.labels(self._unused_columns(), self.label_reader.knows):
            _logger.info(
                '%s: read without labels. If "%s" holds them, give --label_column=%s.',
                *(self.name, name, shlex.quote(name)),
            )

    def _no_column(self, role: str, name: str) -> InputError:
        columns = self._table.columns
        close = difflib.get_close_matches(name, columns, n=1, cutoff=0.75)
        hint = f'Is it "{close[0]}"? ' if close else ""
        cause = f'has no column "{name}". Its columns are {listed(columns)}. {hint}'
        advice = f"Name the {role} column with --{role}_column"
        if role == "premise":
            advice += ", or a column of single texts with --text_column"
        if not self.format.columns:
            advice += (
                ". If the file has no header, name its columns in order: --columns=label,text, "
                "or --columns=text for a list of texts"
            )
        return error_at(self.name, None, f"{cause}{advice}.")


def _with_advice(bad_row: InputError) -> InputError:
    return InputError(f"{bad_row} --skip_bad_rows leaves such rows out.")
