"""Tables in JSON: an object on each line, or one document as pandas and web services write it."""

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from dam_ibp.files import grid
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.text import TextFile

MAX_DOCUMENT_BYTES = 1 << 28

_NOT_DATA = ("#", "//", "```")
_DECODER = json.JSONDecoder(strict=False)

Objects = Iterator[tuple[int, object]]
"""Each row's line, and its JSON value or the `InputError` that says why it has none."""


def open_json(file: TextFile) -> grid.Grid | None:
    """Returns None if the file is not JSON."""
    head = [line for _, line in itertools.islice(_data_lines(file), 3)]
    start = "".join("".join(line[:100] for line in head).split())
    if not start.startswith(('{"', "{}", '[{"', "[{}", '["', '[["', "[]")):
        return None
    if start[0] == "{" and len(head) > 1 and (head[0].endswith("}") or head[1][0] == "{"):
        return _as_grid(file.path, lambda: _line_objects(file))
    rows = _document_rows(file.path, _read_document(file))
    return _as_grid(file.path, lambda: enumerate(rows, 1))


def _data_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    """The lines, stripped, that are not blank, a comment or a Markdown fence."""
    for number, line in file.lines(MAX_DOCUMENT_BYTES):
        if (text := line.strip()) and not text.startswith(_NOT_DATA):
            yield number, text


def _line_objects(file: TextFile) -> Objects:
    for number, line in _data_lines(file):
        yield number, _decode(file.path, [number], line)


def _read_document(file: TextFile) -> object:
    numbers, lines, size = [], [], 0
    for number, line in _data_lines(file):
        numbers.append(number)
        lines.append(line)
        if (size := size + len(line)) > MAX_DOCUMENT_BYTES:
            cause = f"is one JSON value of over {MAX_DOCUMENT_BYTES:,} bytes."
            raise error_at(file.path, None, f"{cause} Save it as JSON Lines, an object a line.")
    document = _decode(file.path, numbers, "\n".join(lines))
    if isinstance(document, InputError):
        raise document
    return document


def _decode(path: Path, line_numbers: list[int], text: str) -> object:
    try:
        return _DECODER.decode(text.removesuffix(","))
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg} (character {error.colno})."
        return error_at(path, line_numbers[error.lineno - 1], cause)
    except (ValueError, RecursionError):
        return error_at(path, line_numbers[0], "holds JSON too deep or a number too long to read.")


def _document_rows(path: Path, document: object) -> list[object]:
    match document:
        case list():
            return document
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict() if document:
            values = list(document.values())
            tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
            if len(tables) > 1:
                raise error_at(path, None, "holds several lists of objects. Keep only one.")
            if tables:
                return tables[0]
            if all(isinstance(value, dict) for value in values):
                return _rows_of_mappings(document)
            if all(isinstance(value, list) for value in values):
                return _rows_of_lists(path, document)
    return [document]


def _rows_of_mappings(document: dict[str, dict[str, object]]) -> list[object]:
    """pandas writes `{column: {row: cell}}` by default, and `{row: {column: cell}}` on request."""
    inner = dict.fromkeys(key for mapping in document.values() for key in mapping)
    if all(map(str.isdecimal, inner)):
        return [{name: cells.get(row) for name, cells in document.items()} for row in inner]
    return list(document.values())


def _rows_of_lists(path: Path, columns: dict[str, list[object]]) -> list[object]:
    # One row of tokenised sentences has this shape too, but a token holds no space.
    has_space = any(" " in str(cell) for cells in columns.values() for cell in cells)
    if not has_space or len({len(cells) for cells in columns.values()}) > 1:
        cause = "is an object of lists, which may be columns or the tokens of one row."
        raise error_at(path, None, f"{cause} Save an object for each row, with whole sentences.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _as_grid(path: Path, objects: Callable[[], Objects]) -> grid.Grid:
    # Writers leave out keys whose value is null, so any row may bring a new column.
    keys: dict[str, None] = {}
    for number, record in objects():
        if isinstance(record, dict):
            keys |= dict.fromkeys(record)
            grid.check_width(path, number, len(keys))
    if not keys:
        raise error_at(path, None, "is JSON, but does not hold an object for each row.")
    names: dict[str, str] = {}
    for key in keys:
        names.setdefault(grid.fold(key), key.strip())
    positions = {name: index for index, name in enumerate(names)}
    column = {key: positions[grid.fold(key)] for key in keys}

    def cells_of(number: int, record: object) -> list[str] | InputError:
        if isinstance(record, InputError):
            return record
        if not isinstance(record, dict):
            return error_at(path, number, "is not a JSON object.")
        cells = [""] * len(names)
        for key, value in record.items():
            if key not in column:
                raise error_at(path, number, "changed while it was being read.")
            if cells[column[key]]:
                return error_at(path, number, f'has the key "{key}" in two spellings.')
            cells[column[key]] = grid.as_cell(value)
        return cells

    def records() -> Iterator[grid.Record]:
        return ((number, cells_of(number, record)) for number, record in objects())

    return grid.Grid(list(names.values()), records, decimal="point")
