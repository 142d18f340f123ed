"""JSON Lines, Parquet and Excel workbooks, whose cells have types, read as text."""

import contextlib
import itertools
import json
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dam_ibp.files import grid
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.text import read_lines

_NOT_DATA = ("#", "//", "```")


def json_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file, stripped, that are not blank, a comment or a Markdown fence."""
    for number, line in read_lines(path):
        if (text := line.strip()) and not text.startswith(_NOT_DATA):
            yield number, text


def open_json_lines(path: Path) -> grid.Grid:
    # Writers leave out keys whose value is null, so any line may bring a new column.
    keys: dict[str, None] = {}
    for number, record in _objects(path):
        if isinstance(record, dict):
            keys |= dict.fromkeys(record)
            grid.check_width(path, number, len(keys))
    if not keys:
        raise error_at(path, None, "is not JSON Lines, which has one whole object on each line.")
    names: dict[str, str] = {}
    for key in keys:
        names.setdefault(grid.fold(key), key.strip())
    positions = {name: index for index, name in enumerate(names)}
    column = {key: positions[grid.fold(key)] for key in keys}

    def cells_of(number: int, record: dict[str, Any]) -> list[str] | InputError:
        cells = [""] * len(names)
        for key, value in record.items():
            if key not in column:
                raise error_at(path, number, "changed while it was being read.")
            if cells[column[key]]:
                return error_at(path, number, f'has the key "{key}" in two spellings.')
            cells[column[key]] = grid.as_cell(value)
        return cells

    def records() -> Iterator[grid.Record]:
        for number, record in _objects(path):
            yield number, cells_of(number, record) if isinstance(record, dict) else record

    return grid.Grid(list(names.values()), records, decimal=".")


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any] | InputError]]:
    decoder = json.JSONDecoder(strict=False)
    for number, line in json_lines(path):
        try:
            record = decoder.decode(line.removesuffix(","))
        except json.JSONDecodeError as error:
            record = error_at(path, number, f"is not JSON: {error.msg} (character {error.colno}).")
        except (ValueError, RecursionError):
            record = error_at(path, number, "holds JSON too deep or a number too long to read.")
        if not isinstance(record, dict | InputError):
            record = error_at(path, number, "is not a JSON object.")
        yield number, record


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

    return grid.Grid([name.strip() for name in schema.names], records, decimal=".")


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
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        sheets = ", ".join(f'"{title}"' for title in best)
        raise error_at(path, None, f"has a table on each of the sheets {sheets}. Keep only one.")
    header_line, header = headers[best[0]]
    above = [cells for number, cells in heads[best[0]] if number < header_line]
    grid.check_title(path, header_line, above, header)

    def records() -> Iterator[grid.Record]:
        with _workbook(path) as book:
            for number, cells in _sheet_rows(path, book[best[0]]):
                if number > header_line:
                    # A workbook does not store the blank cells at the end of a row.
                    yield number, cells + [""] * (len(header) - len(cells))

    return grid.Grid(header, records, decimal=".")


@contextlib.contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    # Given a path, openpyxl would judge the file by its suffix.
    with _damage_reported(path, ".xlsx workbook"), path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with contextlib.closing(book):
            yield book


def _sheet_rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    # Some writers record a size of one cell, and the other rows would be lost.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        # Excel stores a carriage return as `_x000D_`.
        cells = [unescape(grid.as_cell(value)).strip() for value in values]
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
