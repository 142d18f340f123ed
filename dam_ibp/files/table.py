"""One reader for tables as people save them: delimited text, JSON Lines, Parquet and .xlsx."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import grid, typed
from dam_ibp.files.delimited import open_delimited
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.text import is_garbled

BadRowHandler = Callable[[InputError], object]

_GARBLED = "has a NUL, or bytes that are not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as plain .xlsx or CSV",
    b"%PDF-": "a PDF document, not a table",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
}
_JSON_OBJECT = re.compile(r'\{\s*("|$)')
_JSON_ARRAY = re.compile(r'\[\s*(\{\s*"|\{?$)')


class Row(NamedTuple):
    """One cell for each column, without outer spaces, and the line of the file where it starts."""

    line: int
    cells: tuple[str, ...]


class Table:
    """The rows of a file. Each iteration reads the file again, in constant memory.

    Attributes:
        path: The file.
        columns: The header's names. One left blank is called `column N`.
        decimal: The decimal mark that the format implies, or None. See `numbers.parse_numbers`.
    """

    def __init__(self, path: Path, source: grid.Grid, on_bad_row: BadRowHandler | None) -> None:
        self.path = path
        self.decimal = source.decimal
        self._records = source.records
        self._on_bad_row = on_bad_row
        self._header = source.header[: grid.width(source.header)]
        if not self._header:
            raise error_at(path, None, "has no header.")
        if is_garbled("".join(self._header)):
            raise error_at(path, None, _GARBLED)
        self._margin = self._measure_margin()
        names = enumerate(self._header[self._margin :], 1)
        self.columns = tuple(name or f"column {number}" for number, name in names)
        self._positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.columns):
            self._positions.setdefault(grid.fold(name), []).append(index)

    def find(self, *names: str) -> int | None:
        """Returns the column of the first name present, ignoring case, spaces and underscores."""
        for name in names:
            found = self._positions.get(grid.fold(name), [])
            if len(found) > 1:
                exact = [index for index in found if self.columns[index] == name]
                if len(exact) != 1:
                    cause = f'has {len(found)} columns named "{name}". Rename all but one.'
                    raise error_at(self.path, None, cause)
                return exact[0]
            if found:
                return found[0]
        return None

    def __iter__(self) -> Iterator[Row]:
        return self.rows(len(self.columns), self._on_bad_row)

    def rows(self, needed: int, on_bad_row: BadRowHandler | None) -> Iterator[Row]:
        """Iterates for a caller that uses only the first `needed` columns.

        A row may then stop short of the others, as those of SNLI's own training file do.
        """
        header, margin, count = self._header, self._margin, len(self._header)
        for line, cells in self._records():
            if isinstance(cells, InputError):
                error = cells
            elif not (text := "".join(cells)) or cells[:count] == header:
                continue
            elif is_garbled(text):
                error = error_at(self.path, line, _GARBLED)
            elif len(cells) == count and not margin:
                yield Row(line, tuple(cells))
                continue
            elif cause := self._misfit(cells, needed):
                error = error_at(self.path, line, cause)
            else:
                yield Row(line, tuple((cells + [""] * (count - len(cells)))[margin:count]))
                continue
            if on_bad_row is None:
                raise error
            on_bad_row(error)

    def _misfit(self, cells: list[str], needed: int) -> str | None:
        count, found = len(self.columns), len(cells) - self._margin
        if any(cells[: self._margin]):
            return "has a value to the left of the table's first column."
        if grid.width(cells) > len(self._header):
            hint = "Put quotes around a cell that holds the separator."
        elif found < needed:
            hint = "A separator is missing, or the row is cut short."
        else:
            return None
        return f"has {found} cell{'s' * (found != 1)}, and the header has {count}. {hint}"

    def _measure_margin(self) -> int:
        """Counts the empty columns to the left of a table that does not start in column A."""
        if self._header[0]:
            return 0
        head = [cells for _, cells in itertools.islice(self._records(), grid.HEAD_ROWS)]
        rows = [self._header, *(cells for cells in head if isinstance(cells, list) and any(cells))]
        return min(next(index for index, cell in enumerate(row) if cell) for row in rows)


def open_table(
    path: str | Path, *, expected: Iterable[str] = (), on_bad_row: BadRowHandler | None = None
) -> Table:
    """Opens a table, judging its format by its content and not by its name.

    Blank rows, repeats of the header and a title above it are not rows. Every other line is
    yielded or reported.

    Args:
        path: The file. Text may be gzipped.
        expected: Names that the header may hold, which help to find it.
        on_bad_row: Receives the error of each row that cannot be read, in place of raising it.
    """
    path = Path(path)
    return Table(path, _open_grid(path, {grid.fold(name) for name in expected}), on_bad_row)


def _open_grid(path: Path, expected: Collection[str]) -> grid.Grid:
    start = _first_bytes(path)
    if start.startswith(b"PAR1\x15"):
        return typed.open_parquet(path)
    if start.startswith(b"PK\x03\x04"):
        return typed.open_workbook(path, expected)
    for magic, kind in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise error_at(path, None, f"is {kind}.")
    first = next((line for _, line in typed.json_lines(path)), "")
    if _JSON_ARRAY.match(first):
        raise error_at(path, None, "is one JSON array. Save it as JSON Lines, an object a line.")
    if _JSON_OBJECT.match(first):
        return typed.open_json_lines(path)
    return open_delimited(path, expected)


def _first_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise error_at(path, None, "is a directory, not a file.")
        if path.exists() and not path.is_file():
            raise error_at(path, None, "is a pipe or a device, which cannot be read twice.")
        with path.open("rb") as file:
            return file.read(8)
    except FileNotFoundError:
        raise error_at(path, None, "no such file.") from None
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}.") from error
