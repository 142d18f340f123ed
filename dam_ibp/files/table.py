"""One reader for tables as people save them: delimited text, JSON, Parquet and .xlsx."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import grid, typed
from dam_ibp.files.delimited import open_delimited
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.json_tables import open_json
from dam_ibp.files.text import TextFile, is_garbled

BadRowHandler = Callable[[InputError], object]

_GARBLED = "has a NUL, or bytes that are not text. Save it as UTF-8, or give its --encoding."
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as plain .xlsx or CSV",
    b"PK\x03\x04": "a zip archive. Unpack it first",
    b"%PDF-": "a PDF document, not a table",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
}


class Row(NamedTuple):
    """One cell for each column, without outer spaces, and the line of the file where it starts."""

    line: int
    cells: tuple[str, ...]


class Table:
    """The rows of a file. Each iteration reads the file again, in constant memory.

    Attributes:
        path: The file.
        columns: The header's names. One left blank is called `column N`.
        decimal: "point" if the format implies that decimal mark, or else None.
    """

    def __init__(
        self, path: Path, source: grid.Grid, expected: Set[str], on_bad_row: BadRowHandler | None
    ) -> None:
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
        # Under a header of 0, 1, 2, a row of data may well hold the same cells.
        self._names = {
            name for name in {*self._positions, *expected} if any(map(str.isalpha, name))
        }
        self._longest_name = 2 * max(map(len, self._names), default=0)  # with room for spaces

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
        margin, count = self._margin, len(self._header)
        for line, cells in self._records():
            if isinstance(cells, InputError):
                error = cells
            elif not (text := "".join(cells)) or self._repeats_header(line, cells):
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

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """Files that were joined have a header above each part, and the parts must agree."""
        if cells[: len(self._header)] == self._header:
            return True
        for cell in cells[self._margin : self._margin + 2]:
            if len(cell) <= self._longest_name and grid.fold(cell) in self._names:
                break
        else:
            return False
        folded = [grid.fold(cell) for cell in cells[: grid.width(cells)]]
        if folded == [grid.fold(name) for name in self._header]:
            return True
        if len(self._names.intersection(folded)) > max(1, sum(map(bool, folded)) / 2):
            cause = (
                "is a second header, whose columns differ from the first or are in another order."
            )
            raise error_at(self.path, line, f"{cause} Make the parts agree, or keep them apart.")
        return False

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
    path: str | Path,
    *,
    expected: Iterable[str] = (),
    encoding: str | None = None,
    on_bad_row: BadRowHandler | None = None,
) -> Table:
    """Opens a table, judging its format by its content and not by its name.

    Blank rows, repeats of the header and a title above it are not rows. Every other line is
    yielded or reported.

    Args:
        path: The file. Text may be gzipped.
        expected: Names that the header may hold, which help to find it.
        encoding: Of a text file, where it is not to be detected.
        on_bad_row: Receives the error of each row that cannot be read, in place of raising it.
    """
    path, names = Path(path), {grid.fold(name) for name in expected}
    return Table(path, _open_grid(path, names, encoding), names, on_bad_row)


def _open_grid(path: Path, expected: Collection[str], encoding: str | None) -> grid.Grid:
    start = _first_bytes(path)
    if start.startswith(b"PAR1\x15"):
        return typed.open_parquet(path)
    if start.startswith(b"PK\x03\x04"):
        return typed.open_workbook(path, expected)
    check_is_text(path)
    file = TextFile(path, encoding)
    return open_json(file) or open_delimited(file, expected)


def check_is_text(path: Path) -> None:
    """Names what a path is, if it is no file or a well-known kind that is not text."""
    start = _first_bytes(path)
    for magic, kind in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise error_at(path, None, f"is {kind}.")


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
