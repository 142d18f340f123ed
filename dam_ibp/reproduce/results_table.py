"""A table of results, as Markdown, CSV and LaTeX."""

import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd

from dam_ibp.report.plain_text import plain
from dam_ibp.report.statistics import wilson

MISSING = "\N{EN DASH}"


class Measured(NamedTuple):
    """A figure with one value for each seed.

    Attributes:
        pairs: how many pairs it is a percentage of, if one seed is to get an interval.

    >>> str(Measured([50.0], pairs=100)), str(Measured([50.0, 52.0, 54.0], pairs=100))
    ('50.0 (40.4\N{EN DASH}59.6)', '52.0 ± 2.0')
    """

    values: Sequence[float]
    pairs: int | None = None
    digits: int = 1

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        mean = f"{self.mean:,.{self.digits}f}"
        if self.deviation is not None:
            return f"{mean} ± {self.deviation:.{self.digits}f}"
        if not self.pairs:
            return mean
        low, high = wilson(round(self.mean / 100 * self.pairs), self.pairs)
        return f"{mean} ({100 * low:.1f}\N{EN DASH}{100 * high:.1f})"


Cell: TypeAlias = Measured | str | int | float | None


class ResultsTable(NamedTuple):
    """`name` is the stem of its files. Each line maps the same column names to its cells."""

    name: str
    title: str
    note: str
    lines: Sequence[dict[str, Cell]]

    def markdown(self) -> str:
        header = list(self.lines[0])
        rule = ["---", *["---:"] * (len(header) - 1)]
        escaped = ([re.sub(r"[\\|<\[*`]", r"\\\g<0>", c) for c in line] for line in self._texts())
        return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *escaped))

    def latex(self) -> str:
        """A `tabular` for booktabs."""
        frame = pd.DataFrame(self._texts(), columns=self._plain_header())
        style = frame.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
        return str(style.to_latex(column_format="l" + "r" * (frame.shape[1] - 1), hrules=True))

    def csv_rows(self) -> Iterator[list[object]]:
        """Numbers alone. A column with several seeds gets another for its standard deviation."""
        spread = [
            any(isinstance(cell, Measured) and cell.deviation is not None for cell in column)
            for column in zip(*(line.values() for line in self.lines), strict=True)
        ]

        def row(pairs: Sequence[tuple[object, object]]) -> list[object]:
            return [x for pair, two in zip(pairs, spread, strict=True) for x in pair[: 1 + two]]

        yield row([(name, f"{name}, sd") for name in self._plain_header()])
        for line in self.lines:
            yield row([_numbers(cell) for cell in line.values()])

    def _plain_header(self) -> list[str]:
        return [name.replace("`", "") for name in self.lines[0]]

    def _texts(self) -> list[list[str]]:
        return [list(map(_text, line.values())) for line in self.lines]


def _text(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:g}"
    return MISSING if cell is None else plain(str(cell))


def _numbers(cell: Cell) -> tuple[object, object]:
    if not isinstance(cell, Measured):
        return cell, None
    return round(cell.mean, 4), cell.deviation and round(cell.deviation, 4)
