"""Parquet files and Excel workbooks, whose cells have types, read as text."""

import contextlib
import itertools
import json
import logging
import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dam_ibp.files import grid
from dam_ibp.files.errors import InputError, error_at

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

_logger = logging.getLogger(__name__)


def open_parquet(path: Path) -> grid.Grid:
    from pyarrow import parquet

    with _damage_reported(path, "Parquet file"):
        schema = parquet.read_schema(path)
    grid.check_width(path, None, len(schema.names))
    classes = _hugging_face_classes(schema.metadata or {})

    def records() -> Iterator[grid.Record]:
        numbers = itertools.count(1)
        with _damage_reported(path, "Parquet file"), parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=1024, use_threads=False):
                columns = []
                for name, values in zip(schema.names, batch.columns, strict=True):
                    cells = [grid.as_cell(value) for value in values.to_pylist()]
                    if name in classes:
                        cells = [classes[name].get(cell, cell) for cell in cells]
                    columns.append(cells)
                for row in zip(*columns, strict=True):
                    yield next(numbers), list(row)

    return grid.Grid([name.strip() for name in schema.names], records, decimal="point")


def _hugging_face_classes(metadata: dict[bytes, bytes]) -> dict[str, dict[str, str]]:
    """The names behind integer labels, by column. Data sets do not agree on their order."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            column: {str(index): str(name) for index, name in enumerate(feature["names"])}
            for column, feature in features.items()
            if "names" in feature
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def open_workbook(path: Path, expected: Collection[str]) -> grid.Grid:
    """Opens the one visible sheet that holds a table, or the most `expected` columns."""
    with _workbook(path) as book:
        heads = {
            sheet.title: list(itertools.islice(_sheet_rows(path, sheet), grid.HEAD_ROWS))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    headers = {
        title: head[grid.find_header([cells for _, cells in head], expected)]
        for title, head in heads.items()
        if head
    }
    if not headers:
        raise error_at(path, None, "is empty.")
    scores = {
        title: (grid.count_expected(cells, expected), grid.width(cells) > 1, len(heads[title]) > 1)
        for title, (_, cells) in headers.items()
    }
    # A sheet with two of the columns is data, even if another has more.
    enough = min(max(scores.values()), (2, True, True))
    best = [title for title, score in scores.items() if score >= enough]
    if len(best) > 1:
        cause = f"has a table on each of the sheets {_quoted(best)}. Keep only one."
        raise error_at(path, None, cause)
    if others := [title for title in headers if title != best[0]]:
        _logger.warning(
            "%s: reading the sheet %s, and not %s.", path, _quoted(best), _quoted(others)
        )
    header_line, header = headers[best[0]]
    above = [cells for number, cells in heads[best[0]] if number < header_line]
    grid.check_title(path, header_line, above, header)

    def records() -> Iterator[grid.Record]:
        with _workbook(path) as book:
            for number, cells in _sheet_rows(path, book[best[0]]):
                if number > header_line:
                    # A workbook does not store the blank cells at the end of a row.
                    yield number, cells + [""] * (len(header) - len(cells))

    return grid.Grid(header, records, decimal="point")


def _quoted(titles: list[str]) -> str:
    return ", ".join(f'"{title}"' for title in titles)


@contextlib.contextmanager
def _workbook(path: Path) -> Iterator["Workbook"]:
    import openpyxl

    # Given a path, openpyxl would judge the file by its suffix.
    with _damage_reported(path, ".xlsx workbook or zip archive"), path.open("rb") as file:
        if not any(name.startswith("xl/") for name in zipfile.ZipFile(file).namelist()):
            cause = "is a zip archive, not an .xlsx workbook. Unpack it, or save it as CSV."
            raise error_at(path, None, cause)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with contextlib.closing(book):
            yield book


def _sheet_rows(path: Path, sheet: "ReadOnlyWorksheet") -> Iterator[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    # Some writers record a size of one cell, and the other rows would be lost.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        # A row that is formatted to the sheet's edge has 16,384 cells, nearly all of them None.
        cells, unread = [], len(values) - values.count(None)
        for value in values:
            if not unread:
                break
            unread -= value is not None
            # Excel stores a carriage return as `_x000D_`.
            cells.append(unescape(grid.as_cell(value)).strip())
        if count := grid.width(cells):
            grid.check_width(path, number, count)
            yield number, cells[:count]


@contextlib.contextmanager
def _damage_reported(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # On a damaged file these libraries raise whatever their zip, XML or Thrift layer met.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise error_at(path, None, f"is not a whole {kind} ({cause}).") from error
