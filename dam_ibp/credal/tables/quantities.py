"""Reads the continuous columns of a file: numbers, percentages and dates."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dam_ibp.credal.tables.columns import DATE, MAX_NUMBER, MIN_CATEGORY_ROWS, PERCENT, PLAIN
from dam_ibp.credal.tables.dates import DATES
from dam_ibp.credal.tables.notation import Notation
from dam_ibp.credal.tables.numbers import NUMBERS, is_percentage
from dam_ibp.files.errors import error_at

# So many different cells must go against what the format implies, to settle another column.
_ENOUGH_CELLS = 5


class Quantity(NamedTuple):
    """What a continuous column holds. `limits` and `whole` are those of a fitted `Column`."""

    unit: str = PLAIN
    limits: tuple[float, ...] = ()
    whole: bool = False

    @property
    def notation(self) -> Notation:
        return DATES if self.unit == DATE else NUMBERS


def infer_quantity(cells: pd.Series, declared: bool) -> Quantity | None:
    """Returns None for a categorical column, unless it is `declared` to be continuous.

    A stray cell does not make numbers categorical, but `0, 1, 2, 3+` is if `3+` is common.
    """
    counts = cells.value_counts()
    for quantity in (Quantity(PLAIN), Quantity(DATE)):
        fitting = counts.loc[[bool(quantity.notation.readings(cell)) for cell in counts.index]]
        stray = (counts.drop(fitting.index) < MIN_CATEGORY_ROWS).all()
        mostly = fitting.sum() > counts.sum() / 2 and (declared or stray or len(fitting) > 10)
        if mostly or len(fitting) == len(counts):
            return Quantity(PERCENT) if any(map(is_percentage, fitting.index)) else quantity
    return Quantity() if declared else None


class QuantityReader:
    """Settles the decimal mark and the order of day and month, for each column of one file.

    Args:
        given: The convention that the user named, by the notation's noun.
        decimal: The decimal mark that the file's format implies, if any.
    """

    def __init__(self, path: Path, given: Mapping[str, str | None], decimal: str | None) -> None:
        self._path, self._given = path, given
        self._implied = {NUMBERS.noun: decimal, DATES.noun: None}
        self._settled: dict[str, str | None] = {}
        self._shown: set[str] = set()  # The columns that have had a cell of only one convention.

    def read(
        self, quantities: Mapping[str, Quantity], lines: Mapping[str, Mapping[str, int]]
    ) -> dict[str, dict[str, float | str]]:
        """Returns, by column and cell, the value or else what is wrong with the cell.

        Args:
            lines: The different cells of each column in one batch, each with its first line.
        """
        assumed = {}
        for each in (NUMBERS, DATES):
            names = [name for name in lines if quantities[name].notation is each]
            assumed[each.noun] = self._assume(each, [x for name in names for x in lines[name]])
        values = {}
        for name, quantity in quantities.items():
            notation = quantity.notation
            self._settled[name] = convention = self._given[notation.noun] or notation.settle(
                lines[name],
                self._settled.get(name) or assumed[notation.noun],
                source=self._path,
                column=name,
            )
            if notation is NUMBERS and convention and not self._given[notation.noun]:
                self._check_thousands(name, quantity, convention, lines[name])
            values[name] = {cell: self._value(cell, quantity, convention) for cell in lines[name]}
        return values

    def _check_thousands(
        self, name: str, quantity: Quantity, convention: str, lines: Mapping[str, int]
    ) -> None:
        """Stops at a `1.500` among whole numbers, which only other columns or the format settle."""
        if name in self._shown or any(len(NUMBERS.readings(cell)) == 1 for cell in lines):
            self._shown.add(name)
            return
        values = {cell: NUMBERS.readings(cell) for cell in lines if NUMBERS.readings(cell)}
        bare = any(len(set(fits.values())) == 1 and fits[convention] for fits in values.values())
        if not (quantity.whole if quantity.limits else bare):
            return
        for cell, fits in values.items():
            value, larger = abs(fits[convention]), max(map(abs, fits.values()))
            # A model that never saw a hundred takes 7.000 for 7.
            if value < larger and max(map(abs, quantity.limits), default=larger) >= 100:
                cause = f'"{cell[:40]}" in column "{name}" {NUMBERS.doubt(cell)}'
                raise error_at(self._path, lines[cell], cause)

    def _assume(self, notation: Notation, cells: list[str]) -> str | None:
        """The convention for a column that shows none, from the format and the other columns."""
        implied, evidence = self._implied[notation.noun], notation.evidence(cells)
        if len(evidence) != 1:
            return implied
        ((shown, count),) = evidence.items()
        return shown if implied in (None, shown) or count >= _ENOUGH_CELLS else None

    def _value(self, cell: str, quantity: Quantity, convention: str | None) -> float | str:
        notation, fits = quantity.notation, quantity.notation.readings(cell)
        if not fits:
            return (
                f"is not a {notation.noun}. If it means a missing value, fit with it in --missing; "
                "if it is a category, fit with the column in --categorical."
            )
        value = fits.get(convention or min(fits))
        if value is None:
            return f"does not go with {notation.flag}={convention}."
        if abs(value) > MAX_NUMBER:
            return "is too large. If it means a missing value, fit with it in --missing."
        if notation is DATES:
            return value
        low, high = quantity.limits or (-1, 1)
        if quantity.unit == PERCENT and not is_percentage(cell) and abs(value) > 1:
            return "has no % sign, in a column of percentages."
        if quantity.unit == PLAIN and is_percentage(cell) and max(-low, high) > 1:
            return "is a percentage, and the model was fitted on plain numbers beyond 1."
        if not self._given[notation.noun] and quantity.limits and not low <= value <= high:
            # The format or other cells made it a thousand times more or less than training saw.
            return notation.doubt(cell) if any(low <= v <= high for v in fits.values()) else value
        return value
