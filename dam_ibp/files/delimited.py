"""CSV, TSV and their relatives, read by `csv`: finds the separator and the header."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from dam_ibp.files import grid
from dam_ibp.files.errors import error_at
from dam_ibp.files.text import MAX_LINE, TextFile

_USUAL, _RARE = "\t,;|", ":^~\x1f\x01 "
_ONE_COLUMN = "\uffff"  # the separator of a list: no text holds it
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)
_LIKE_A_LABEL = re.compile(r"\d+|[^\W\d][\w-]{2,}")
_ADVICE = "Quote the whole cell and double its quotes."


class _Record(NamedTuple):
    line: int
    lines: list[str]
    cells: list[str] | None  # None if its quotes break the standard


def open_delimited(file: TextFile, expected: Collection[str], columns: Sequence[str]) -> grid.Grid:
    """`columns` is the header of a file that has none."""
    expected = set(map(grid.fold, columns)) or expected
    separator, first, header = _find_layout(file, expected, columns)

    def split(quoted: bool) -> Iterator[_Record]:
        return _split(itertools.islice(file.lines(), first - 1, None), separator, quoted)

    head = list(itertools.islice(split(True), grid.HEAD_ROWS))
    usual = [cells for *_, cells in head[not columns :] if cells and len(cells) == len(header)]
    quoted = separator not in ("\t", _ONE_COLUMN) or (head[0].lines[0][0] == '"' and not columns)
    # Corpora and plain lists have no quoting: a quote in them is text.
    quoted = quoted or not any(
        _is_unquoted(record, separator, len(header)) or _hides_rows(record, separator, usual)
        for record in split(True)
    )

    def records(used: Collection[int]) -> Iterator[grid.Record]:
        for record in split(quoted):
            number, lines, cells = record
            # Neither of these is a row to skip: nobody can tell how many rows it holds.
            if len(lines) > 1 and (cells is None or grid.width(cells) > len(header)):
                cause = 'a cell opens a quote (") that does not close where the cell ends.'
                raise error_at(file.path, number, f"{cause} {_ADVICE}")
            if len(lines) > 1 and _hides_rows(record, separator, usual):
                cause = f"hides the rows down to line {number + len(lines) - 1}. {_ADVICE}"
                raise error_at(file.path, number, f'a cell opens a quote (") that {cause}')
            by_hand = [] if cells else _split_by_hand(lines[0], separator)
            if by_hand and (len(by_hand) != len(header) or lines[0].count('"') % 2):
                yield number, error_at(file.path, number, f'a quote (") is out of place. {_ADVICE}')
            elif number > first or columns:
                yield number, cells or by_hand

    return grid.Grid(header, records, "point" if separator == "," else None)


def _find_layout(
    file: TextFile, expected: Collection[str], columns: Sequence[str]
) -> tuple[str, int, list[str]]:
    """Returns the separator, the line where the table starts, and the header."""
    head: list[tuple[int, str]] = []
    size = 0
    for number, line in file.lines():
        if head or line.strip():
            head.append((number, line))
        if len(head) == 3 * grid.HEAD_ROWS or (size := size + len(line)) > 2 * MAX_LINE:
            break
    separators = _USUAL + _RARE
    if head and (hint := _EXCEL_HINT.fullmatch(head[0][1])):
        separators, head = hint[1], head[1:]

    candidates = []
    for separator in _ONE_COLUMN + separators:
        records = [
            (number, lines[0], cells or _split_by_hand(lines[0], separator))
            for number, lines, cells in _split(iter(head), separator, quoted=True)
        ]
        if not (records := [record for record in records if any(record[2])]):
            raise error_at(file.path, None, "is empty.")
        rows = [list(columns)] * bool(columns) + [cells for *_, cells in records]
        index = 0 if columns else grid.find_header(rows, expected)
        number, line, _ = records[index]
        if score := _score(rows, index, line, separator, expected):
            candidates.append((score, separator, number, rows[index], rows[:index]))
    if not candidates:
        return _ONE_COLUMN, head[0][0], [head[0][1].strip()]
    _, separator, number, header, title = max(candidates, key=lambda candidate: candidate[0])
    grid.check_width(file.path, number, grid.width(header))
    grid.check_title(file.path, number, title, header)
    return separator, number, header


def _score(
    rows: list[list[str]], index: int, line: str, separator: str, expected: Collection[str]
) -> tuple[float, ...] | None:
    """Ranks a reading whose header is `rows[index]`, from `line`. None if it is far-fetched."""
    header, below = rows[index], rows[index + 1 :]
    named = grid.count_expected(header, expected)
    if separator == _ONE_COLUMN:
        # A lone name heads a list. Far down, it is one of the texts.
        is_near_top = sum(not row[0].startswith("#") for row in rows[:index]) < 3
        return (True, True, -index) if named and is_near_top and len(header) == 1 else None
    fit = sum(grid.width(row) <= len(header) <= len(row) for row in below) / max(len(below), 1)
    if separator in _USUAL:
        # A comma before a space is mostly prose, as in "Call, text, or write".
        is_table = fit > 0.9 and (named > 1 or f"{separator} " not in line)
        is_possible = is_table or named > 1 or not index
    else:
        # So are colons and spaces, unless the first line and the rows agree.
        has_numbers = all(re.search(r"\d", "".join(row)) for row in below)
        is_table = fit > 0.9 and not index and (separator != " " or named + has_numbers > 1)
        is_possible = is_table and not any(name.endswith(tuple(_USUAL)) for name in header)
    # The earliest header wins, but a whole table beats a title that happens to hold a name.
    earliness = 1 if is_table and named and len(below) >= index else -index
    score = (named > 0, named > 0 or fit > 0.5, earliness, named, fit)
    return score if is_possible and len(header) > 1 else None


def _split(lines: Iterator[tuple[int, str]], separator: str, quoted: bool) -> Iterator[_Record]:
    def feed(taken: list[str]) -> Iterator[str]:
        size = len(taken[0])
        yield taken[0]
        while size <= MAX_LINE and (following := next(lines, None)):
            taken.append(following[1])
            size += len(following[1])
            yield following[1]

    blank = f"{separator} \t\r\n"
    for number, line in lines:
        if line.strip(blank) in ("", "```"):  # the fence ends a table copied from Markdown
            continue
        taken = [line]
        if separator == " " or (quoted and '"' in line):
            yield _Record(number, taken, _read_csv(feed(taken), separator))
        else:
            yield _Record(number, taken, [cell.strip() for cell in line.split(separator)])


def _read_csv(lines: Iterable[str], separator: str) -> list[str] | None:
    limit = csv.field_size_limit(2 * MAX_LINE)  # a setting of the whole process, so it is put back
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        return [cell.strip() for cell in next(reader)]
    except csv.Error:
        return None
    finally:
        csv.field_size_limit(limit)


def _split_by_hand(line: str, separator: str) -> list[str]:
    """Reads what people type and `csv` refuses: `"Stop" he said`, or a space after a quote."""
    mark = re.escape(separator)
    cell = rf'(?:^|{mark})(?: *+"((?:[^"]|"")*+)" *+(?={mark}|$)|([^{mark}]*+))'
    found = re.findall(cell, line.rstrip("\r\n"))
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in found]


def _is_unquoted(record: _Record, separator: str, count: int) -> bool:
    """Whether no program that quotes its cells would have written this row of `count` cells."""
    _, lines, cells = record
    if cells is None or len(cells) != count == lines[0].count(separator) + 1:
        return True
    text = "".join(lines)
    is_bare = '"' in text and any(cell.replace('"', '""') not in text for cell in cells)
    return is_bare and (separator != _ONE_COLUMN or "," in text)


def _hides_rows(record: _Record, separator: str, usual: list[list[str]]) -> bool:
    """Whether two stray quotes pair up: each line is a row, with a label or an id like `usual`."""
    if len(record.lines) == 1 or "".join(record.lines).count('"') != 2 or not usual:
        return False
    rows = [line.rstrip("\r\n").split(separator) for line in record.lines if line.strip()]
    if len(rows) < 2 or any(len(row) != len(usual[0]) for row in rows):
        return False
    for index, column in enumerate(zip(*rows, strict=True)):
        known = {row[index] for row in usual}
        if all(cell.isdecimal() and len(cell) < 19 for cell in column) and not index:
            found = known.isdisjoint(column[1:]) and int(column[1]) == int(column[0]) + 1
        elif any(re.search(rf'["\n{re.escape(separator)}]', cell) for cell in known):
            found = False
        else:
            found = all(cell.strip() in known and re.search(r"\d|\w\w", cell) for cell in column)
            found |= len(rows[0]) > 2 and all(map(_LIKE_A_LABEL.fullmatch, known.union(column)))
        if found:
            return True
    return False
