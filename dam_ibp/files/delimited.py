"""CSV, TSV and their relatives: finds the separator, the header and the use of quotes."""

import csv
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from dam_ibp.files import grid
from dam_ibp.files.errors import error_at
from dam_ibp.files.text import MAX_LINE_BYTES, TextFile

_USUAL_SEPARATORS = "\t,;|"
_RARE_SEPARATORS = ":^~\x1f\x01 "
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

# A program that quotes cells doubles each quote inside them, so it never writes this.
_LONE_QUOTE = re.compile(r'(?<=[^\t"])"(?:"")*+(?=[^\t\n"])')
# Spreadsheets quote a cell with a comma or a semicolon in it, even between tabs.
_NEEDS_QUOTES = re.compile(r'"[^",;]*+(?:""|[,;]).*"')
_FENCES = ("```", "```\n")  # ends a table that was pasted from Markdown
_ADVICE = "Quote the whole cell and double its quotes."

_logger = logging.getLogger(__name__)

Lines = Iterator[tuple[int, str]]


class _Layout(NamedTuple):
    separator: str
    line: int
    title: list[list[str]]
    header: list[str]
    spaced: bool  # whether the header has a space after a separator


_Split = tuple[int, list[str], list[str] | None]
"""A record's first line number, its lines, and its cells unless its quotes break the standard."""


def open_delimited(file: TextFile, expected: Collection[str]) -> grid.Grid:
    layout = _find_layout(file, expected)
    quoted = layout.separator != "\t" or _tabs_are_quoted(file, layout)
    header = next(_records(file, layout, quoted))[1]
    if not isinstance(header, list):
        raise header
    return grid.Grid(
        header,
        lambda: itertools.islice(_records(file, layout, quoted), 1, None),
        decimal="point" if layout.separator == "," else None,
    )


def _find_layout(file: TextFile, expected: Collection[str]) -> _Layout:
    head, size = [], 0
    for number, line in file.lines():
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
            raise error_at(file.path, None, "is empty.")
        index = grid.find_header(rows, expected)
        header, below = rows[index], rows[index + 1 :]
        columns, named = grid.width(header), grid.count_expected(header, expected)
        fit = sum(grid.width(row) <= columns <= len(row) for row in below) / max(len(below), 1)
        usual = separator in _USUAL_SEPARATORS
        # Colons and spaces are mostly text, so they need the header and the rows to agree.
        plausible = columns > 1 and (usual or (fit > 0.9 and (named > 0 or separator != " ")))
        score: tuple[float, ...] = ()
        if plausible:
            score = (named, fit > 0.5, usual, fit, -index, columns)
        elif named and columns == 1:
            # One column, whose commas are text. Or it is a title, if a wider row has a name too.
            score = (0.5,)
        number = split[index][0]
        spaced = f"{separator} " in dict(head)[number]
        candidates.append((score, _Layout(separator, number, rows[:index], header, spaced)))
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    grid.check_width(file.path, layout.line, grid.width(layout.header))
    grid.check_title(file.path, layout.line, layout.title, layout.header)
    return layout


def _split_leniently(line: str, separator: str) -> list[str]:
    return _split([line], separator, strict=False)


def _split(lines: Iterable[str], separator: str, strict: bool) -> list[str]:
    """The stripped cells of the first record."""
    # The limit is a setting of the whole process, so it is put back.
    limit = csv.field_size_limit(4 * MAX_LINE_BYTES)
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    finally:
        csv.field_size_limit(limit)
    return [cell.strip() for cell in cells]


def _lines_from_header(file: TextFile, layout: _Layout) -> Lines:
    return itertools.islice(file.lines(), layout.line - 1, None)


def _tabs_are_quoted(file: TextFile, layout: _Layout) -> bool:
    """Tells a spreadsheet's TSV, which quotes cells, from a corpus's, where a quote is text."""
    lines = _lines_from_header(file, layout)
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


def _records(file: TextFile, layout: _Layout, quoted: bool) -> Iterator[grid.Record]:
    has_warned = False
    for number, lines, cells in _split_records(file, layout, quoted):
        # Neither of these is a row to skip: nobody can tell how many rows it holds.
        if len(lines) > 1 and (cells is None or grid.width(cells) > len(layout.header)):
            cause = 'a cell opens a quote (") that does not close where the cell ends.'
            raise error_at(file.path, number, f"{cause} {_ADVICE}")
        if len(lines) > 1 and not has_warned and _look_like_rows(lines, layout):
            has_warned, last = True, number + len(lines) - 1
            cause = f'a cell opens a quote (") that hides the rows down to line {last}'
            if not _has_true_line_breaks(file, layout):
                raise error_at(file.path, number, f"{cause}. {_ADVICE}")
            _logger.warning("%s, line %d: %s, unless they are its text.", file.path, number, cause)
        if cells is None:
            # Typed by hand: `"Stop," he said`, or a space after the closing quote.
            cells = _split_by_hand(lines[0], layout.separator)
            if len(cells) != len(layout.header):
                yield number, error_at(file.path, number, f'a quote (") is out of place. {_ADVICE}')
                continue
        yield number, cells


def _split_records(file: TextFile, layout: _Layout, quoted: bool) -> Iterator[_Split]:
    lines, separator = _lines_from_header(file, layout), layout.separator

    def feed(taken: list[str]) -> Iterator[str]:
        size = len(taken[0])
        yield taken[0]
        for _, line in lines:
            taken.append(line)
            if (size := size + len(line)) > MAX_LINE_BYTES:
                return
            yield line

    for number, line in lines:
        if line in _FENCES:
            continue
        taken = [line]
        if separator == " " or (quoted and '"' in line):
            try:
                cells = _split(feed(taken), separator, strict=True)
            except csv.Error:
                cells = None
        else:
            cells = [cell.strip() for cell in line.split(separator)]
        yield number, taken, cells


def _has_true_line_breaks(file: TextFile, layout: _Layout) -> bool:
    """If so, a program wrote the file, and programs leave no stray quote."""
    spans = (lines for _, lines, cells in _split_records(file, layout, quoted=True) if cells)
    return any(len(lines) > 1 and not _look_like_rows(lines, layout) for lines in spans)


def _look_like_rows(lines: list[str], layout: _Layout) -> bool:
    """Whether each line of a record is a row by itself, as when two stray quotes pair up."""
    mark = re.escape(layout.separator)
    # Punctuation has a space after it, or groups the digits of a number.
    between_cells = mark if layout.spaced else rf"{mark}(?! )(?!(?<=\d,)\d{{3}}\b)"
    needed = grid.width(layout.header) - 1
    return all(len(re.findall(between_cells, line)) >= needed > 0 for line in lines if line.strip())


def _split_by_hand(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cell = rf'(?:^|{mark})(?: *+"((?:[^"]|"")*+)" *+(?={mark}|$)|([^{mark}]*+))'
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in re.findall(cell, line)]
