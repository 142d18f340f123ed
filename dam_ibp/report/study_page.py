"""The page of a study, from its rows' summaries, with a file for each table and figure."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files import atomic
from dam_ibp.files.spreadsheet import write_csv
from dam_ibp.report import paper_tables, study_plots, study_tables
from dam_ibp.report.results_table import Table
from dam_ibp.report.study_rows import Rows


class _Plot(NamedTuple):
    name: str
    title: str
    note: str
    draw: Callable[[Rows], str | None]


_INTRODUCTION = (
    "Written by `python -m dam_ibp.reproduce` from the summaries in `rows/`. Shares are in "
    "percent. One seed has its 95% Wilson interval in brackets, which covers the choice of pairs "
    "alone; several have their mean ± standard deviation. A dagger marks a recipe that departs "
    "from the paper's in its loss, schedule, dropout or choice of checkpoint. A row without one "
    "may still have other word vectors, less data and fewer steps."
)
_PARTS: tuple[Callable[[Rows], Table] | _Plot, ...] = (
    paper_tables.table_1,
    paper_tables.table_2,
    paper_tables.table_3,
    _Plot(
        "figure_2",
        "Figure 2: how much can go",
        "Our standard recipe \N{DAGGER} on the sample. The paper's point is of all test pairs.",
        study_plots.figure_2,
    ),
    _Plot("curves", "The paper's recipe, step by step", "On validation pairs.", study_plots.curves),
    paper_tables.sweeps,
    paper_tables.departures,
    study_tables.by_class,
    study_tables.frontier,
    _Plot(
        "frontier", "The frontier, drawn", "Nothing can pass the diagonal.", study_plots.frontier
    ),
    study_tables.sample,
    study_tables.short_premises,
    study_tables.runs,
)


def write(rows: Rows, folder: Path) -> None:
    """Writes `README.md` and the files that it links. A part without rows is left out."""
    page = ["# Tables and figures", _INTRODUCTION]
    for part in _PARTS:
        if isinstance(part, _Plot):
            if svg := part.draw(rows):
                atomic.write_text(folder / f"{part.name}.svg", svg)
                page += [f"## {part.title}", part.note, f"![{part.title}]({part.name}.svg)"]
        elif (table := part(rows)).lines:
            write_csv(folder / f"{table.name}.csv", table.csv_rows())
            atomic.write_text(folder / f"{table.name}.tex", table.latex())
            links = f"[CSV]({table.name}.csv), [LaTeX]({table.name}.tex)."
            page += [f"## {table.title}", f"{table.note} {links}", table.markdown()]
    atomic.write_text(folder / "README.md", "\n\n".join(page) + "\n")
