"""Sentence pairs, and the files that hold them."""

import dataclasses
import difflib
import functools
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem, tokenize
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.grid import fold
from dam_ibp.files.hashing import file_sha256
from dam_ibp.files.table import Row, open_table

SHOWN_SKIPS = 5

_USUAL_COLUMNS = {
    "premise": ("premise", "sentence1", "sentence_a", "text_a", "text1"),
    "hypothesis": ("hypothesis", "sentence2", "sentence_b", "text_b", "text2"),
    "label": ("gold_label", "label", "labels"),
}
_NO_LABEL = ("", "-", "-1")
_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0+")


class Pair(NamedTuple):
    """Two sentences. `row` counts a source's data rows from 0, skipped ones included."""

    premise: str
    hypothesis: str
    label: str | None = None
    id: str | None = None
    row: int = 0


@dataclasses.dataclass(frozen=True)
class PairFormat:
    """How to read a file of pairs.

    Attributes:
        premise_column: With the next two, a name for a column that has none of the usual ones.
        id_column: A column to carry into `Pair.id`.
        labels: The labels allowed, in the order that integer labels refer to. With none, any
            label is taken as it is written.
        skip_bad_rows: Count a bad row and go on, where it would stop the reading.
    """

    premise_column: str | None = None
    hypothesis_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    labels: tuple[str, ...] = ()
    skip_bad_rows: bool = False


class PairSource(Protocol):
    """Pairs that can be read again and again. The counts are those of the latest full pass."""

    name: str
    has_labels: bool
    skipped: int
    skipped_examples: list[str]
    unlabelled: int

    def __iter__(self) -> Iterator[Pair]: ...

    def fingerprint(self) -> str:
        """A SHA-256, in hexadecimal, that changes when the data does."""


class PairFile:
    """The pairs in any file that `open_table` reads: a streaming `PairSource`.

    A missing file or column is reported at once, and a bad row when it is reached.
    """

    def __init__(self, path: str | Path, format: PairFormat | None = None) -> None:
        self.format = format = format or PairFormat()
        self.name = str(path)
        named = {
            "premise": format.premise_column,
            "hypothesis": format.hypothesis_column,
            "label": format.label_column,
            "id": format.id_column,
        }
        names = {
            role: (name,) if name else _USUAL_COLUMNS.get(role, ()) for role, name in named.items()
        }
        self._table = open_table(path, expected=[name for some in names.values() for name in some])
        self._columns = {}
        for role, candidates in names.items():
            index = self._table.find(*candidates)
            if index is not None:
                self._columns[role] = index
            elif named[role] or role in ("premise", "hypothesis"):
                raise self._no_column(role, candidates[0])
        if self._columns["premise"] == self._columns["hypothesis"]:
            raise error_at(path, None, "the premise and the hypothesis are the same column.")
        self._spellings = _spellings(format.labels)
        self.has_labels = "label" in self._columns
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Pair]:
        good = skipped = unlabelled = 0
        examples: list[str] = []

        def reject(error: InputError) -> None:
            nonlocal skipped
            if not self.format.skip_bad_rows:
                raise InputError(f"{error} --skip_bad_rows leaves such rows out.") from None
            skipped += 1
            if len(examples) < SHOWN_SKIPS:
                examples.append(str(error))

        for row in self._table.rows(max(self._columns.values()) + 1, reject):
            try:
                pair = self._pair(row, good + skipped)
            except InputError as error:
                reject(error)
                continue
            good += 1
            unlabelled += pair.label is None
            yield pair
        self.skipped, self.skipped_examples, self.unlabelled = skipped, examples, unlabelled
        if not good:
            cause = f"has only bad rows. The first: {examples[0]}" if skipped else "has no pairs."
            raise error_at(self.name, None, cause)

    def fingerprint(self) -> str:
        return file_sha256(self._table.path)

    def _pair(self, row: Row, number: int) -> Pair:
        cells, columns = row.cells, self._columns
        premise, hypothesis = cells[columns["premise"]], cells[columns["hypothesis"]]
        if problem := pair_problem(premise, hypothesis):
            raise error_at(self.name, row.line, problem)
        label = self._label(cells[columns["label"]], row.line) if self.has_labels else None
        name = cells[columns["id"]] if "id" in columns else None
        return Pair(premise, hypothesis, label, name, number)

    def _label(self, text: str, line: int) -> str | None:
        key = label_key(text)
        if key in self._spellings:
            return self._spellings[key]
        if key in _NO_LABEL:
            return None
        if not self.format.labels:
            return text
        known = _listed(self.format.labels)
        cause = f'label "{text[:60]}" is not one of {known}. If it is a class, see --labels.'
        raise error_at(self.name, line, cause)

    def _no_column(self, role: str, name: str) -> InputError:
        columns = self._table.columns
        close = difflib.get_close_matches(name, columns, n=1, cutoff=0.75)
        hint = f'Is it "{close[0]}"? ' if close else ""
        cause = f'has no column "{name}". Its columns are {_listed(columns)}. {hint}'
        return error_at(self.name, None, f"{cause}Name the {role} column with --{role}_column.")


def pair_problem(premise: str, hypothesis: str) -> str | None:
    """Says which sentence is empty or too long, if one is."""
    for role, text in (("premise", premise), ("hypothesis", hypothesis)):
        # Tokenising would be most of the time spent reading, and few sentences are in doubt.
        if len(text) <= MAX_TOKENS and text.isascii() and "!" <= text[:1] <= "~":
            continue
        if problem := length_problem(tokenize(text)):
            return f"the {role} {problem}."
    return None


def hash_pairs(pairs: Iterable[Pair]) -> str:
    """A fingerprint for a source that is not one whole file."""
    digest = hashlib.sha256()
    for pair in pairs:
        digest.update(json.dumps(pair[:3]).encode())
    return digest.hexdigest()


@functools.lru_cache(maxsize=1024)
def label_key(label: str) -> str:
    """What two spellings of one label share. pandas writes 1 as 1.0 in a column with blanks."""
    key = fold(label)
    key = key.rstrip(".") or key
    whole = _WHOLE_FLOAT.fullmatch(key)
    return whole[1] if whole else key


def _spellings(labels: Sequence[str]) -> dict[str, str]:
    spellings = {label_key(label): label for label in labels}
    if len(spellings) < len(labels) or "" in spellings:
        raise InputError(f"--labels has a blank or repeated label: {_listed(labels)}.")
    if not any(key.removeprefix("-").isdecimal() for key in spellings):
        spellings |= {str(index): label for index, label in enumerate(labels)}
    return spellings


def _listed(names: Sequence[str], limit: int = 20) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(name[:40] for name in names[:limit]) + more
