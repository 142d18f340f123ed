"""The page of a study, from its rows' summaries, with a file for each table and figure."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.files.spreadsheet import write_csv
from dam_ibp.reproduce import our_tables, paper_tables, plots
from dam_ibp.reproduce.groups import Rows
from dam_ibp.reproduce.results_table import ResultsTable


class _Plot(NamedTuple):
    name: str
    title: str
    note: str
    draw: Callable[[Rows], str | None]


_OPENING = "# Tables and figures\n\nWritten by `python -m dam_ibp.reproduce`"
_INTRODUCTION = (
    f"{_OPENING} from the summaries in `rows/`. Shares are in "
    "percent. One seed has its 95% Wilson interval in brackets, which covers the choice of pairs "
    "alone; several have their mean ± standard deviation. A dagger marks a recipe that departs "
    "from the paper's in its loss, schedule, dropout or choice of checkpoint. A row without one "
    "may still have other word vectors, less data and fewer steps."
)
_PARTS: tuple[Callable[[Rows], ResultsTable] | _Plot, ...] = (
    paper_tables.table_1,
    paper_tables.table_2,
    paper_tables.table_3,
    _Plot(
        "figure_2",
        "Figure 2: how much can go",
        "Our standard recipe \N{DAGGER} on the sample. The paper's point is of all test pairs.",
        plots.figure_2,
    ),
    _Plot("curves", "The paper's recipe, step by step", "On validation pairs.", plots.curves),
    paper_tables.sweeps,
    our_tables.by_class,
    our_tables.frontier,
    _Plot("frontier", "The frontier, drawn", "Nothing can pass the diagonal.", plots.frontier),
    our_tables.sample,
    our_tables.short_premises,
    our_tables.runs,
)


def check_ours(folder: Path) -> None:
    """Raises `InputError` if `write` could replace a file that no study wrote.

    A study's files are its page, which is known by its first words, and those that the page links.
    """
    readme = folder / "README.md"
    text = readme.read_text("utf-8", "replace") if readme.is_file() else ""
    is_ours = text.startswith(_OPENING)
    names = [] if is_ours else [readme.name]
    for part in _PARTS:
        files = _files(part if isinstance(part, _Plot) else part({}))
        names += [name for name in files if not (is_ours and f"]({name})" in text)]
    for name in names:
        if os.path.lexists(folder / name):
            cause = "is not a file that a study wrote, and this one could replace it."
            raise error_at(folder / name, None, f"{cause} Move it, or choose a new --out.")


def write(rows: Rows, folder: Path) -> None:
    """Writes `README.md` and the files that it links. A part without rows is left out."""
    check_ours(folder)
    page, drawings, tables = [_INTRODUCTION], {}, []
    for part in _PARTS:
        if isinstance(part, _Plot):
            [name] = _files(part)
            if svg := part.draw(rows):
                drawings[name] = svg
                page += [f"## {part.title}", part.note, f"![{part.title}]({name})"]
            else:
                (folder / name).unlink(missing_ok=True)
            continue
        csv, tex = _files(table := part(rows))
        if table.lines:
            tables.append(table)
            links = f"[CSV]({csv}), [LaTeX]({tex})."
            page += [f"## {table.title}", f"{table.note} {links}", table.markdown()]
        else:
            for name in (csv, tex):
                (folder / name).unlink(missing_ok=True)
    # The page comes first, so that a stopped command leaves no file of ours that it does not link.
    atomic.write_text(folder / "README.md", "\n\n".join(page) + "\n")
    for name, svg in drawings.items():
        atomic.write_text(folder / name, svg)
    for table in tables:
        csv, tex = _files(table)
        write_csv(folder / csv, table.csv_rows())
        atomic.write_text(folder / tex, table.latex())


def _files(part: ResultsTable | _Plot) -> list[str]:
    suffixes = ("svg",) if isinstance(part, _Plot) else ("csv", "tex")
    return [f"{part.name}.{suffix}" for suffix in suffixes]
