"""CSV, TSV and their relatives: finds the separator, the header and the use of quotes."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import grid
from dam_ibp.files.errors import error_at
from dam_ibp.files.text import MAX_LINE_BYTES, read_lines

_USUAL_SEPARATORS = "\t,;|"
_RARE_SEPARATORS = ":^~\x1f\x01 "
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

# A program that quotes cells doubles each quote inside them, so it never writes this.
_LONE_QUOTE = re.compile(r'(?<=[^\t"])"(?:"")*+(?=[^\t\n"])')
# Spreadsheets quote a cell with a comma or a semicolon in it, even between tabs.
_NEEDS_QUOTES = re.compile(r'"[^",;]*+(?:""|[,;]).*"')

Lines = Iterator[tuple[int, str]]


class _Layout(NamedTuple):
    separator: str
    line: int
    title: list[list[str]]
    header: list[str]


def open_delimited(path: Path, expected: Collection[str]) -> grid.Grid:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    layout = _find_layout(path, expected)
    quoted = layout.separator != "\t" or _tabs_are_quoted(path, layout)
    header = next(_records(path, layout, quoted))[1]
    if not isinstance(header, list):
        raise header
    return grid.Grid(
        header,
        lambda: itertools.islice(_records(path, layout, quoted), 1, None),
        decimal="." if layout.separator == "," else None,
    )


def _find_layout(path: Path, expected: Collection[str]) -> _Layout:
    head, size = [], 0
    for number, line in read_lines(path):
        if line.strip():
            head.append((number, line))
            size += len(line)
        if len(head) == grid.HEAD_ROWS or size > 2 * MAX_LINE_BYTES:
            break
    separators = _USUAL_SEPARATORS + _RARE_SEPARATORS
    if head and (hint := _EXCEL_HINT.fullmatch(head[0][1])) and hint[1] != '"':
        separators, head = hint[1], head[1:]

    candidates = []
    for separator in separators:
        split = [(number, _split_leniently(line, separator)) for number, line in head]
        split = [(number, cells) for number, cells in split if any(cells)]
        rows = [cells for _, cells in split]
        if not rows:
            raise error_at(path, None, "is empty.")
        index = grid.find_header(rows, expected)
        header, below = rows[index], rows[index + 1 :]
        columns, named = grid.width(header), grid.count_expected(header, expected)
        fit = sum(grid.width(row) <= columns <= len(row) for row in below) / max(len(below), 1)
        usual = separator in _USUAL_SEPARATORS
        # Colons and spaces are mostly text, so they need the header and the rows to agree.
        plausible = columns > 1 and (usual or (fit > 0.9 and (named > 0 or separator != " ")))
        score = (named, fit > 0.5, usual, fit, -index, columns) if plausible else ()
        candidates.append((score, _Layout(separator, split[index][0], rows[:index], header)))
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    grid.check_width(path, layout.line, grid.width(layout.header))
    grid.check_title(path, layout.line, layout.title, layout.header)
    return layout


def _split_leniently(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _lines_from_header(path: Path, layout: _Layout) -> Lines:
    return itertools.islice(read_lines(path), layout.line - 1, None)


def _tabs_are_quoted(path: Path, layout: _Layout) -> bool:
    """Tells a spreadsheet's TSV, which quotes cells, from a corpus's, where a quote is text."""
    lines = _lines_from_header(path, layout)
    if any(cell.startswith('"') for cell in next(lines)[1].split("\t")):
        return True
    needed = unbalanced = misfit = False
    rows = with_quotes = 0
    for _, line in lines:
        rows += not line.isspace()
        if '"' not in line:
            continue
        if _LONE_QUOTE.search(line):
            return False
        with_quotes += 1
        cells = [cell.strip() for cell in line.split("\t")]
        needed = needed or any(map(_NEEDS_QUOTES.fullmatch, cells))
        unbalanced = unbalanced or any(cell.count('"') % 2 for cell in cells)
        misfit = misfit or len(cells) != len(layout.header)
    if unbalanced:
        # A tab or a line break inside quotes leaves a line with the wrong number of tabs.
        return misfit
    return needed or with_quotes == rows > 1


def _records(path: Path, layout: _Layout, quoted: bool) -> Iterator[grid.Record]:
    lines, separator = _lines_from_header(path, layout), layout.separator
    for number, line in lines:
        if separator == " " or (quoted and '"' in line):
            yield _quoted_record(path, layout, number, line, lines)
        else:
            yield number, [cell.strip() for cell in line.split(separator)]


def _quoted_record(
    path: Path, layout: _Layout, number: int, first: str, rest: Lines
) -> grid.Record:
    taken = [first]

    def feed() -> Iterator[str]:
        yield first
        size = len(first)
        for _, line in rest:
            taken.append(line)
            size += len(line)
            if size > MAX_LINE_BYTES:
                return
            yield line

    separator = layout.separator
    try:
        cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = None
    if len(taken) > 1:
        # Two stray quotes can pair up, and would hide every row between them in one cell.
        tabs = len(layout.header) - 1
        whole_rows = separator == "\t" and all(line.count("\t") == tabs > 0 for line in taken)
        if cells is None or whole_rows or grid.width(cells) > len(layout.header):
            # Not a row to skip: nobody can tell how many rows it holds.
            cause = 'a cell opens a quote (") that does not close where the cell ends.'
            raise error_at(path, number, f"{cause} Quote the whole cell and double its quotes.")
    if cells is None:
        # Typed by hand: `"Stop," he said`, or a space after the closing quote.
        cells = _split_by_hand(first, separator)
        if len(cells) != len(layout.header):
            cause = 'a quote (") is out of place. Quote the whole cell and double its quotes.'
            return number, error_at(path, number, cause)
    return number, [cell.strip() for cell in cells]


def _split_by_hand(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cell = rf'(?:^|{mark})(?: *+"((?:[^"]|"")*+)" *+(?={mark}|$)|([^{mark}]*+))'
    return [quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, line)]
