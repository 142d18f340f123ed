"""Reads a user's file of cases into DataFrames, a batch at a time."""

import collections
import dataclasses
import itertools
import logging
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.columns import MAX_NUMBER, spelling_key
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.numbers import decimal_mark, is_number, parse_numbers
from dam_ibp.files.table import open_table
from dam_ibp.report.terminal import plain

_BATCH_CELLS = 500_000
_SHOWN = 5

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, the cells that mean a missing value in it, and whether to pass over bad rows."""

    path: Path
    missing: tuple[str, ...] = ()
    skip_bad_rows: bool = False


class Batch(NamedTuple):
    """Some rows. `cells` is text, indexed by row number; `lines` has the same index."""

    cells: pd.DataFrame
    lines: pd.Series


class CaseFile:
    """The rows of a file, numbered from 0. A skipped row keeps its number, and is counted."""

    def __init__(self, source: Source, expected: Collection[str]) -> None:
        self.path, self.skipped = source.path, 0
        self._skip_bad_rows = source.skip_bad_rows
        self._missing = {"", *map(spelling_key, source.missing)}
        self._unreadable = 0
        self._table = open_table(source.path, expected=expected, on_bad_row=self._skip_unreadable)
        self._decimal: str | None = None
        self.columns = self._table.columns

    def find(self, name: str) -> str | None:
        """Returns the file's spelling of a column's name."""
        index = self._table.find(name)
        return None if index is None else self.columns[index]

    def require(self, names: Sequence[str], purpose: str) -> list[str]:
        """Returns the file's spellings of columns that must be there."""
        found = [self.find(name) for name in names]
        if absent := [name for name, match in zip(names, found, strict=True) if match is None]:
            cause = f"has no column {_listed(absent)} {purpose}. It has {_listed(self.columns)}."
            raise error_at(self.path, None, cause)
        return [name for name in found if name is not None]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Yields the cells of some columns, spelt as in the file."""
        names = list(dict.fromkeys(names))
        positions = [self.columns.index(name) for name in names]
        size, records = max(1, _BATCH_CELLS // len(self.columns)), self._records()
        if not (part := list(itertools.islice(records, size))):
            raise error_at(self.path, None, "has no rows below its header that can be read.")
        while part:
            numbers, lines, rows = map(list, zip(*part, strict=True))
            cells = np.array(rows, dtype=np.object_)[:, positions]
            yield Batch(pd.DataFrame(cells, numbers, names, object), pd.Series(lines, numbers))
            part = list(itertools.islice(records, size))

    def text(self, cells: pd.Series) -> pd.Series:
        """Returns a column with None for its missing values."""
        missing = [cell for cell in cells.unique() if spelling_key(cell) in self._missing]
        return cells.mask(cells.isin(missing), None)

    def holds_numbers(self, cells: pd.Series) -> bool:
        """Whether a column is numeric, even with a stray cell. `0, 1, 2, 3+` is categorical."""
        counts = self.text(cells).value_counts()
        numbers = counts[np.array([is_number(cell) for cell in counts.index], dtype=bool)]
        return len(numbers) == len(counts) or (
            len(numbers) > 10 and numbers.sum() > counts.sum() / 2
        )

    def parse(self, batch: Batch, texts: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
        """Returns columns of text and of numbers, without the rows that are skipped."""
        table = {name: self.text(batch.cells[name]) for name in (*texts, *numbers)}
        distinct = {name: table[name].dropna().drop_duplicates() for name in numbers}
        # One column, or an earlier batch, may show what "1,234" means in another.
        shown = decimal_mark(cell for cells in distinct.values() for cell in _marked(cells))
        self._decimal = shown or self._decimal
        faults: dict[int, InputError] = {}
        for name, cells in distinct.items():
            values = self._numbers(name, cells, batch.lines)
            parsed = table[name].map(values).astype(float)
            for row, cell in table[name][parsed.isna()].dropna().items():
                fault = "is too large" if is_number(cell) else "is not a number"
                cause = (
                    f'"{cell[:40]}" in column "{name}" {fault}. '
                    "If it means a missing value, fit with it in --missing."
                )
                faults.setdefault(row, error_at(self.path, batch.lines[row], cause))
                if not self._skip_bad_rows:
                    break
            table[name] = parsed
        for row in sorted(faults):
            self.skip(faults[row])
        return pd.DataFrame(table, batch.cells.index).drop(index=list(faults))

    def skip(self, error: InputError) -> None:
        """Counts and shows a bad row, or stops the run."""
        if not self._skip_bad_rows:
            raise InputError(f"{error} --skip_bad_rows leaves such rows out.") from None
        self.skipped += 1
        if self.skipped <= _SHOWN:
            _logger.warning("Skipped %s", plain(str(error)))

    def _records(self) -> Iterator[tuple[int, int, tuple[str, ...]]]:
        for count, (line, cells) in enumerate(self._table):
            # Interned, as most cells repeat and `fit` keeps them all.
            yield count + self._unreadable, line, tuple(map(sys.intern, cells))

    def _skip_unreadable(self, error: InputError) -> None:
        self._unreadable += 1
        self.skip(error)

    def _numbers(self, name: str, distinct: pd.Series, lines: pd.Series) -> pd.Series:
        cells = distinct[np.array([is_number(cell) for cell in distinct], dtype=bool)]
        parsed = parse_numbers(
            cells.tolist(),
            lines[cells.index].tolist(),
            source=self.path,
            column=name,
            decimal=self._decimal or self._table.decimal,
        )
        values = pd.Series(parsed, cells.to_numpy(), dtype=float)
        return values[abs(values) <= MAX_NUMBER]


def unify_spellings(cells: pd.Series) -> pd.Series:
    """Gives `Yes`, `yes` and `YES` whichever spelling is commonest."""
    counts = collections.Counter(cells.dropna())
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(spelling_key(text), text)
    return cells.map({text: usual[spelling_key(text)] for text in counts})


def _marked(cells: pd.Series) -> list[str]:
    return [cell for cell in cells if "," in cell or "." in cell]


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(f'"{name[:40]}"' for name in names[:12])
    return shown + f" and {len(names) - 12:,} more" * (len(names) > 12)
