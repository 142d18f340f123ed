"""Excel workbooks, read as text."""

import contextlib
import itertools
import logging
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from dam_ibp.files import grid
from dam_ibp.files.errors import damage_reported, error_at
from dam_ibp.files.text import MAX_LINE, TOO_LONG

MAX_XML_BYTES = 512 << 20
MAX_ROWS = 1 << 20  # as in Excel

_KIND = ".xlsx workbook or zip archive"
_UNSAVED = "holds a formula with no saved value. Open the workbook in a spreadsheet, and save it."

_logger = logging.getLogger(__name__)


def open_workbook(path: Path, expected: Collection[str], columns: Sequence[str]) -> grid.Grid:
    """Opens the one visible sheet that holds a table. `columns` is the header, if it has none."""
    has_formulas = _check_archive(path)
    heads, headers, scores = {}, {}, {}
    with _workbook(path) as book:
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            filled = ((number, cells) for number, cells, _ in _rows(path, sheet) if cells)
            if head := list(itertools.islice(filled, grid.HEAD_ROWS)):
                line, cells = head[grid.find_header([cells for _, cells in head], expected)]
                heads[sheet.title], headers[sheet.title] = head, (line, cells)
                named = grid.count_expected(cells, expected)
                scores[sheet.title] = (min(named, 2), len(cells) > 1, len(head) > 1)
    if not heads:
        raise error_at(path, None, "is empty.")
    title, *rivals = (title for title, score in scores.items() if score == max(scores.values()))
    if rivals:
        cause = f"has a table on each of the sheets {[title, *rivals]}. Keep only one."
        raise error_at(path, None, cause)
    if others := [other for other in heads if other != title]:
        _logger.info("%s: reading the sheet %r, and not %s.", path, title, others)
    line, header = (0, list(columns)) if columns else headers[title]
    grid.check_title(path, line, [cells for number, cells in heads[title] if number < line], header)

    def records(used: Collection[int]) -> Iterator[grid.Record]:
        # openpyxl gives either a cell's formula or its saved value.
        with _workbook(path) as book, _workbook(path, saved_values=not has_formulas) as other:
            formulas = filter(None, other[title].values if has_formulas else ())
            for number, cells, stored in _rows(path, book[title]):
                typed = next(formulas, ())
                pairs = itertools.islice(enumerate(zip(stored, typed, strict=False)), len(header))
                # A formula that gave "" has no value either, but is of the type "str".
                blank = ((n, t) for n, (c, t) in pairs if c.value is None and c.data_type != "str")
                if number > line and (unsaved := [n for n, t in blank if t and n in used]):
                    yield number, error_at(path, number, f'"{header[unsaved[0]]}" {_UNSAVED}')
                elif cells and number > line:
                    yield number, cells + [""] * (len(header) - len(cells))

    return grid.Grid(header, records)


def _check_archive(path: Path) -> bool:
    """Refuses what openpyxl would unpack without limit. Returns whether there may be formulas."""
    has_formulas = False
    with damage_reported(path, _KIND), zipfile.ZipFile(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            cause = "is a zip archive, not an .xlsx workbook. Unpack it, or save it as CSV."
            raise error_at(path, None, cause)
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > MAX_XML_BYTES:
            cause = f"unpacks to more than the limit of {MAX_XML_BYTES >> 20} MiB. Save it as CSV."
            raise error_at(path, None, cause)
        for part in map(archive.open, parts):
            while block := part.read(8 * MAX_LINE):
                if len(block) == 8 * MAX_LINE and b"<" not in block:
                    raise error_at(path, None, TOO_LONG)
                has_formulas = has_formulas or b"f>" in block
    return has_formulas


@contextlib.contextmanager
def _workbook(path: Path, saved_values: bool = True) -> Iterator[Any]:
    import openpyxl

    # Given a path, openpyxl would judge the file by its suffix.
    with damage_reported(path, _KIND), path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=saved_values)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers record a size of one cell
        with contextlib.closing(book):
            yield book


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str], Sequence[Any]]]:
    """Each stored row's number, its text up to the last cell that has any, and openpyxl's cells."""
    from openpyxl.utils.escape import unescape

    for number, stored in enumerate(sheet.iter_rows(), 1):
        if number > MAX_ROWS:
            raise error_at(path, None, f"has a row past the limit of {MAX_ROWS:,}.")
        if not stored:
            continue
        # A row that is formatted to the sheet's edge has 16,384 cells, nearly all of them empty.
        values = {n: cell.value for n, cell in enumerate(stored) if cell.value is not None}
        # Excel stores a carriage return as `_x000D_`.
        texts = (grid.as_cell(values.get(n)) for n in range(max(values, default=-1) + 1))
        cells = [unescape(text).strip() for text in texts]
        grid.check_width(path, number, count := grid.width(cells))
        yield number, cells[:count], stored
