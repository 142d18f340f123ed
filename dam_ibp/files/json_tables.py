"""Tables in JSON: an object on each line, or one document as pandas and web services write it."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from dam_ibp.files import grid
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.text import TOO_LONG, TextFile

MAX_JSON_LINE = 1 << 24  # characters
# A document is held whole, and a value takes far more memory than its text.
MAX_DOCUMENT = {"characters": 1 << 28, "objects and lists": 1_000_000, "commas": 10_000_000}

_COMMENT = re.compile(r"^\ufeff?[ \t]*+(?:#|//|```).*|\A\ufeff", re.MULTILINE)
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:\{\s*["}]|\[?\s*"|\]))')
_DECODER = json.JSONDecoder(strict=False)
_TWO_OBJECTS = re.compile(r"\s*\{.*(?:\}[ \t]*\n\s*+\S|\n\s*+\{)")


def open_json(file: TextFile, expected: Collection[str]) -> grid.Grid | None:
    """Returns None if the file is not JSON."""
    with file.open() as text:
        if not _JSON_START.match(start := _COMMENT.sub("", text.read(1 << 16))):
            return None
        if _TWO_OBJECTS.match(start + text.read(MAX_JSON_LINE)):
            return _as_grid(file.path, lambda: _line_objects(file))
    rows = _document_rows(file.path, _read_document(file), expected)
    return _as_grid(file.path, lambda: enumerate(rows, 1))


def _line_objects(file: TextFile) -> Iterator[tuple[int, object]]:
    for number, line in file.lines(MAX_JSON_LINE):
        if line.strip() and not _COMMENT.match(line):
            yield number, _decode(file.path, number, line.strip().removesuffix(","))


def _read_document(file: TextFile) -> object:
    counts = [0, 0, 0]
    with file.open() as text:
        while block := text.read(MAX_JSON_LINE):
            more = len(block), block.count("{") + block.count("["), block.count(",")
            counts = [count + added for count, added in zip(counts, more, strict=True)]
            for count, (name, limit) in zip(counts, MAX_DOCUMENT.items(), strict=True):
                if count > limit:
                    cause = f"is one JSON value, and has more {name} than the limit of {limit:,}."
                    raise error_at(file.path, None, f"{cause} Save it as JSON Lines.")
            if len(block) == MAX_JSON_LINE and '"' not in block and not block.isspace():
                raise error_at(file.path, None, TOO_LONG)
    whole = "\n".join(line.rstrip() for _, line in file.lines(MAX_DOCUMENT["characters"]))
    if isinstance(document := _decode(file.path, 1, _COMMENT.sub("", whole)), InputError):
        raise document
    return document


def _decode(path: Path, line: int, text: str) -> object:
    """Returns the value, or the `InputError` that says why there is none."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg} (character {error.colno})."
        return error_at(path, line + error.lineno - 1, cause)
    except (ValueError, RecursionError):
        return error_at(path, line, "holds JSON too deep or a number too long to read.")


def _document_rows(path: Path, document: object, expected: Collection[str]) -> list[object]:
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else []
    texts = [key for key, value in document.items() if isinstance(value, str)]
    if grid.count_expected(texts, expected) or (texts and ".jsonl" in path.suffixes):
        return [document]  # one row, whatever else it holds
    match document:
        case {"columns": list(names), "data": [list(), *_] as rows}:
            keys = list(map(str, names))
            fits = (isinstance(row, list) and len(row) == len(keys) and row for row in rows)
            return [row and dict(zip(keys, row, strict=True)) for row in fits]
    values = list(document.values())
    if tables := [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]:
        if len(tables) > 1:
            raise error_at(path, None, "holds several lists of objects. Keep only one.")
        return tables[0]
    if all(isinstance(value, dict) for value in values):
        # pandas writes `{column: {row: cell}}` by default, and `{row: {column: cell}}` on request.
        inner = dict.fromkeys(key for mapping in values for key in mapping)
        by_column = ({name: cells.get(row) for name, cells in document.items()} for row in inner)
        return list(by_column) if all(map(str.isdecimal, inner)) else values
    if not all(isinstance(value, list) for value in values):
        return [document]
    # One row of tokenised sentences has this shape too, but a token holds no space.
    if len(set(map(len, values))) > 1 or not any(" " in str(c) for cells in values for c in cells):
        cause = "is an object of lists, which may be columns or the tokens of one row."
        raise error_at(path, None, f"{cause} Save an object for each row, with whole sentences.")
    return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]


def _as_grid(path: Path, objects: Callable[[], Iterator[tuple[int, object]]]) -> grid.Grid:
    # Writers leave out keys whose value is null, so any row may bring a new column.
    keys: dict[str, None] = {}
    for number, record in objects():
        keys |= dict.fromkeys(record if isinstance(record, dict) else ())
        grid.check_width(path, number, len(keys))
    if not keys:
        raise error_at(path, None, "is JSON, but does not hold an object for each row.")
    names: dict[str, str] = {}
    column = {key: names.setdefault(grid.fold(key), key.strip()) for key in keys}

    def cells_of(number: int, record: object) -> list[str] | InputError:
        if not isinstance(record, dict):
            unfit = error_at(path, number, "is not a JSON object.")
            return record if isinstance(record, InputError) else unfit
        row = {column.get(key, key): grid.as_cell(v) for key, v in record.items() if v is not None}
        if len(row) < sum(value is not None for value in record.values()):
            return error_at(path, number, "has a key in two spellings.")
        return [row.get(name, "") for name in names.values()]

    return grid.Grid([*names.values()], lambda _: ((n, cells_of(n, row)) for n, row in objects()))
