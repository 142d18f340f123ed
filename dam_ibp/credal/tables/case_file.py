"""Reads a user's file of cases into DataFrames, a batch at a time."""

import dataclasses
import itertools
import logging
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.tables.columns import DATE, as_dates
from dam_ibp.credal.tables.quantities import Quantity, QuantityReader, infer_quantity
from dam_ibp.credal.tables.spellings import spelling_key
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.table import open_table
from dam_ibp.report.plain_text import plain

_BATCH_CELLS = 500_000
_MIN_BATCH_ROWS = 2000  # Each batch has a cost for each column, which fewer rows would not hide.
_SHOWN = 5

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, and how to read it. What is None is found from the file.

    Attributes:
        missing: the cells that mean a missing value.
        decimal: "point" or "comma".
        date_order: "dmy" or "mdy".
        columns: the header of a file that has none.
    """

    path: Path
    missing: tuple[str, ...] = ()
    skip_bad_rows: bool = False
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    columns: tuple[str, ...] = ()


class CaseBatch(NamedTuple):
    """Some rows. `cells` is text, indexed by row number; `lines` has the same index."""

    cells: pd.DataFrame
    lines: pd.Series

    def take(self, rows: pd.Index) -> "CaseBatch":
        return CaseBatch(self.cells.loc[rows], self.lines.loc[rows])


class CaseFile:
    """The rows of a file, numbered from 0. A skipped row keeps its number, and is counted."""

    def __init__(self, source: Source, expected: Collection[str]) -> None:
        self.path, self.markers, self.skipped = source.path, source.missing, 0
        self._skip_bad_rows = source.skip_bad_rows
        self._missing = {"", *map(spelling_key, source.missing)}
        self._unreadable = 0
        self._table = open_table(
            source.path, expected=expected, encoding=source.encoding, columns=source.columns
        )
        given = {"number": source.decimal, "date": source.date_order}
        self._quantities = QuantityReader(source.path, given, self._table.decimal)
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

    def batches(self, names: Sequence[str]) -> Iterator[CaseBatch]:
        """Yields the cells of some columns, spelt as in the file."""
        names = list(dict.fromkeys(names))
        positions = [self.columns.index(name) for name in names]
        size = max(_MIN_BATCH_ROWS, _BATCH_CELLS // max(1, len(names)))
        records = self._records(positions)
        if not (part := list(itertools.islice(records, size))):
            raise error_at(self.path, None, "has no rows below its header that can be read.")
        while part:
            numbers, lines, rows = map(list, zip(*part, strict=True))
            cells = np.array(rows, dtype=np.object_)
            yield CaseBatch(pd.DataFrame(cells, numbers, names, object), pd.Series(lines, numbers))
            part = list(itertools.islice(records, size))

    def whole(self, names: Sequence[str]) -> CaseBatch:
        """Returns all the `batches` as one."""
        return CaseBatch(*map(pd.concat, zip(*self.batches(names), strict=True)))

    def text(self, cells: pd.Series) -> pd.Series:
        """Returns a column with None for its missing values."""
        missing = [cell for cell in cells.unique() if spelling_key(cell) in self._missing]
        return cells.mask(cells.isin(missing), None)

    def parse(
        self, batch: CaseBatch, texts: Sequence[str], quantities: Mapping[str, Quantity]
    ) -> pd.DataFrame:
        """Returns columns of text, of numbers and of dates, without the rows that are skipped."""
        table = {name: self.text(batch.cells[name]) for name in (*texts, *quantities)}
        lines = {}
        for name in quantities:
            distinct = table[name].dropna().drop_duplicates()
            lines[name] = dict(zip(distinct, batch.lines[distinct.index].tolist(), strict=True))
        faults: dict[int, InputError] = {}
        for name, read in self._quantities.read(quantities, lines).items():
            values = {cell: value for cell, value in read.items() if isinstance(value, float)}
            parsed = table[name].map(values).astype(float)
            for row, cell in table[name][parsed.isna()].dropna().items():
                cause = f'"{cell[:40]}" in column "{name}" {read[cell]}'
                faults.setdefault(row, error_at(self.path, batch.lines[row], cause))
                if not self._skip_bad_rows:
                    break
            table[name] = as_dates(parsed) if quantities[name].unit == DATE else parsed
        for row in sorted(faults):
            self.skip(faults[row])
        return pd.DataFrame(table, batch.cells.index).drop(index=list(faults))

    def times(self, batch: CaseBatch, name: str) -> pd.Series:
        """Returns a column of dates or numbers, without the rows that are skipped."""
        quantity = infer_quantity(self.text(batch.cells[name]), declared=True) or Quantity()
        values = self.parse(batch, [], {name: quantity})[name]
        for row in values.index[values.isna()]:
            self.skip(error_at(self.path, batch.lines[row], f'has no time in column "{name}".'))
        if values.nunique() == 1:
            raise error_at(self.path, None, f'has one time in column "{name}", so no latest rows.')
        return values.dropna()

    def skip(self, error: InputError) -> None:
        """Counts and shows a bad row, or stops the run."""
        if not self._skip_bad_rows:
            raise InputError(f"{error} --skip_bad_rows leaves such rows out.") from None
        self.skipped += 1
        if self.skipped <= _SHOWN:
            _logger.warning("Skipped %s", plain(str(error)))

    def _records(self, used: list[int]) -> Iterator[tuple[int, int, list[str]]]:
        rows = self._table.rows(len(self.columns), self._skip_unreadable, used)
        for count, (line, cells) in enumerate(rows):
            # Interned, as most cells repeat and `fit` keeps them all.
            yield count + self._unreadable, line, [sys.intern(cells[index]) for index in used]

    def _skip_unreadable(self, error: InputError) -> None:
        self._unreadable += 1
        self.skip(error)


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(f'"{name[:40]}"' for name in names[:12])
    return shown + f" and {len(names) - 12:,} more" * (len(names) > 12)
