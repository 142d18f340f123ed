"""The files that hold examples."""

import dataclasses
import difflib
import itertools
import logging
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dam_ibp.data.examples import PAIR, SHOWN_SKIPS, SINGLE, Example, noun, text_problem
from dam_ibp.data.label_names import listed
from dam_ibp.data.label_reader import LabelReader
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.grid import fold
from dam_ibp.files.hashing import file_sha256
from dam_ibp.files.table import Row, open_table

_USUAL_COLUMNS = {
    "premise": ("premise", "sentence1", "sentence_a", "text_a", "text1"),
    "hypothesis": ("hypothesis", "sentence2", "sentence_b", "text_b", "text2"),
    "text": ("text", "sentence", "review"),
    "label": ("gold_label", "label", "labels"),
}
_LIKE_A_LABEL = re.compile(r"label|gold|class|judge?ment|sentiment|polarity|target|relation$|^y$")
_NO_COLUMN = "-"
_SAMPLE_ROWS = 20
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
    """

    def __init__(
        self,
        path: str | Path,
        format: ExampleFormat | None = None,
        inputs: tuple[str, ...] | None = None,
        problem: Callable[[Example], str | None] = text_problem,
        classes: Sequence[str] = (),
    ) -> None:
        self._problem = problem
        self.name = str(path)
        format = format or ExampleFormat()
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
        self._table = open_table(path, expected=expected, encoding=format.encoding)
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
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Example]:
        good = skipped = unlabelled = 0
        examples: list[str] = []

        def reject(error: InputError) -> None:
            nonlocal skipped
            if not self.format.skip_bad_rows:
                raise InputError(f"{error} --skip_bad_rows leaves such rows out.") from None
            skipped += 1
            if len(examples) < SHOWN_SKIPS:
                examples.append(str(error))
                # At once, for a reader that stops before the end.
                self.skipped_examples = max(self.skipped_examples, examples, key=len)

        for row in self._table.rows(max(self._columns.values()) + 1, reject):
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

    def fingerprint(self) -> str:
        return file_sha256(self._table.path)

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

    def _point_out_labels(self) -> None:
        """Names a column that seems to hold labels, by its cells or else by its name."""
        table = self._table
        rows = list(itertools.islice(table.rows(0, lambda error: None), _SAMPLE_ROWS))
        others = [n for n in range(len(table.columns)) if n not in self._columns.values()]
        by_cells = [
            n
            for n in others
            if sum(self.label_reader.knows(row.cells[n]) for row in rows) > len(rows) / 2
        ]
        by_name = [n for n in others if _LIKE_A_LABEL.search(fold(table.columns[n]))]
        if likely := by_cells or by_name:
            name = table.columns[likely[0]]
            _logger.warning(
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
        if len(columns) == 1 or not any(map(str.isidentifier, columns)):
            advice += '. A list of texts, one on each line, needs a first line that says "text"'
        return error_at(self.name, None, f"{cause}{advice}.")
