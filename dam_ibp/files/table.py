"""One reader for tables as people save them: delimited text, JSON, Parquet and .xlsx."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import grid
from dam_ibp.files.delimited import open_delimited
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.json_tables import open_json
from dam_ibp.files.parquet import open_parquet
from dam_ibp.files.text import MAX_LINE, TOO_LONG, TextFile, is_garbled, open_bytes
from dam_ibp.files.workbook import open_workbook

BadRowHandler = Callable[[InputError], object]

_GARBLED = "has a NUL, or bytes that are not text. Save it as UTF-8, or give its --encoding."
_EXCEL = "Save an .xls or password-protected workbook as plain .xlsx."


class Row(NamedTuple):
    """One cell for each column, without outer spaces, and the line of the file where it starts."""

    line: int
    cells: tuple[str, ...]


class Table:
    """The rows of a file. Each iteration reads the file again.

    Attributes:
        columns: The header's names. One left blank is called `column N`.
        decimal: "point" if the format implies that decimal mark, or else None.
    """

    def __init__(
        self, path: Path, source: grid.Grid, expected: Set[str], on_bad_row: BadRowHandler | None
    ) -> None:
        self.path, self.decimal = path, source.decimal
        self._source, self._on_bad_row = source, on_bad_row
        self._header = source.header[: grid.width(source.header)]
        if not self._header or is_garbled("".join(self._header)):
            raise error_at(path, None, f"{_GARBLED} {_EXCEL}" if self._header else "has no header.")
        # The empty columns to the left of a table that does not start in column A.
        self._margin = 0
        head = [self._header, *([] if self._header[0] else self.glance())]
        self._margin = min(next(n for n, cell in enumerate(row) if cell) for row in head)
        names = enumerate(self._header[self._margin :], 1)
        self.columns = tuple(name or f"column {number}" for number, name in names)
        self._positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.columns):
            self._positions.setdefault(grid.fold(name), []).append(index)
        # Under a header of 0, 1, 2, a row of data may well hold the same cells.
        self._names = {name for name in {*self._positions, *expected} if not name.isdecimal()}

    def find(self, *names: str) -> int | None:
        """Returns the column of the first name present, ignoring case, spaces and underscores."""
        for name in names:
            found = self._positions.get(grid.fold(name), [])
            found = [index for index in found if self.columns[index] == name] or found
            if len(found) > 1:
                cause = f'has {len(found)} columns named "{name}". Rename all but one.'
                raise error_at(self.path, None, cause)
            if found:
                return found[0]
        return None

    def __iter__(self) -> Iterator[Row]:
        return self.rows(len(self.columns), self._on_bad_row)

    def rows(
        self, needed: int, on_bad_row: BadRowHandler | None, used: Collection[int] = ()
    ) -> Iterator[Row]:
        """Iterates for a caller that reads the columns `used`, or else the first `needed`.

        A row may stop short after `needed` cells, as those of SNLI's own training file do. The
        cells of other columns may be placeholders.
        """
        margin, count = self._margin, len(self._header)
        for line, cells in self._source.records({margin + n for n in used or range(needed)}):
            if isinstance(cells, InputError):
                error = cells
            elif not any(cells) or self._repeats_header(line, cells):
                continue
            elif cause := self._fault(cells, needed):
                error = error_at(self.path, line, cause)
            else:
                yield Row(line, tuple((cells + [""] * (count - len(cells)))[margin:count]))
                continue
            if on_bad_row is None:
                raise error
            on_bad_row(error)

    def glance(self) -> list[list[str]]:
        """The first rows, unchecked, with placeholders in the columns that are costly to read."""
        used = set(range(len(self._header))).difference(self._source.bulky)
        head = itertools.islice(self._source.records(used), grid.HEAD_ROWS)
        return [row[self._margin :] for _, row in head if isinstance(row, list) and any(row)]

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """Files that were joined have a header above each part, and the parts must agree."""
        starts = [grid.fold(cell) for cell in cells[self._margin :][:2] if len(cell) < 32]
        if len(self.columns) == 1 or self._names.isdisjoint(starts):
            return False
        folded = [grid.fold(cell) for cell in cells[: grid.width(cells)]]
        if folded == [grid.fold(name) for name in self._header]:
            return True
        if len(self._names.intersection(folded)) > max(1, sum(map(bool, folded)) / 2):
            cause = "is a second header, with other columns than the first or in another order."
            raise error_at(self.path, line, f"{cause} Make the parts agree, or keep them apart.")
        return False

    def _fault(self, cells: list[str], needed: int) -> str | None:
        if max(map(len, cells)) > MAX_LINE:
            return TOO_LONG
        if is_garbled("".join(cells)):
            return _GARBLED
        count, found = len(self.columns), len(cells) - self._margin
        if self._margin and any(cells[: self._margin]):
            return "has a value to the left of the table's first column."
        if grid.width(cells) > len(self._header):
            hint = "Put quotes around a cell that holds the separator."
        elif found < needed:
            hint = "A separator is missing, or the row is cut short."
        else:
            return None
        return f"has {found} cell{'s' * (found != 1)}, and the header has {count}. {hint}"


def open_table(
    path: str | Path,
    *,
    expected: Iterable[str] = (),
    encoding: str | None = None,
    on_bad_row: BadRowHandler | None = None,
    columns: Sequence[str] = (),
) -> Table:
    """Opens a table, judging its format by its content and not by its name.

    Blank rows, repeats of the header and a title above it are not rows. Every other line is
    yielded or reported.

    Args:
        expected: Names that the header may hold, which help to find it.
        encoding: Of a text file, where it is not to be detected.
        on_bad_row: Receives the error of each row that cannot be read, in place of raising it.
        columns: The header of a delimited file or a workbook that has none.
    """
    path, names = Path(path), {grid.fold(name) for name in expected}
    with open_bytes(path) as raw:
        start = raw.read(8)
    if start.startswith(b"PAR1\x15"):
        source = open_parquet(path)
    elif start.startswith(b"PK\x03\x04"):
        source = open_workbook(path, names, columns)
    else:
        file = TextFile(path, encoding)
        source = open_json(file, names) or open_delimited(file, names, columns)
    return Table(path, source, names, on_bad_row)
