"""Turns a table's columns into a network's variables."""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.tables.spellings import Lookup, spelling_key
from dam_ibp.files.errors import InputError
from dam_ibp.files.grid import as_cell

CATEGORICAL, CONTINUOUS, IGNORED = KINDS = ("categorical", "continuous", "ignored")
PLAIN, PERCENT, DATE, DURATION = UNITS = ("", "percent", "date", "duration")

MAX_COLUMNS = 2000
MAX_CATEGORIES = 255
MAX_NUMBER = 1e100  # Sums of squares must stay finite.
MIN_CATEGORY_ROWS = 10  # A rarer category may name a person, and a model is shared.

_MARGIN = 0.1  # How far past the training range a number may lie, as a share of that range.
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_DAY_SECONDS = 86_400
_UNITS_OF_TYPES = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), PLAIN),
    **dict.fromkeys(("datetime64", "datetime", "date"), DATE),
    **dict.fromkeys(("timedelta64", "timedelta"), DURATION),
}


@dataclasses.dataclass(frozen=True)
class Column:
    """How one column of the training table is read.

    Attributes:
        kind: one of `KINDS`.
        categories: a categorical column's values as text, commonest first.
        limits: a continuous column's least and greatest value. Others are moved to the nearer.
        note: why the column is ignored, or what was lost from it.
        unit: one of `UNITS`. 45% is 0.45, a date is the days since 1 January 1970, and a duration
            is in seconds.
        step: the mean distance between neighbouring values.
        whole: whether every value was a whole number.
        match_case: whether `AAA` and `Aaa` are different categories.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    limits: tuple[float, ...] = ()
    note: str = ""
    unit: str = PLAIN
    step: float = 0.0
    whole: bool = False
    match_case: bool = False

    def __post_init__(self) -> None:
        texts = all(isinstance(text, str) for text in (self.name, *self.categories))
        limited = len(self.limits) == 2 and self.limits[0] < self.limits[1]
        known = self.kind in KINDS and self.unit in UNITS and self.step >= 0
        if not texts or not known or limited != (self.kind == CONTINUOUS):
            raise InputError(f'column "{self.name}" is not described consistently.')

    @property
    def size(self) -> int | None:
        return len(self.categories) if self.kind == CATEGORICAL else None

    @property
    def familiar_range(self) -> tuple[float, float]:
        """The numbers near enough to `limits` for a row to be automated."""
        low, high = self.limits
        # The step admits the year after the last. It must be small beside the values, or it
        # would admit a 2 among zeros and ones.
        margin = max(_MARGIN * (high - low), min(self.step, _MARGIN * max(-low, high)))
        # Among numbers that were never negative, -1 is a code and no measurement.
        return max(low - margin, 0) if low >= 0 else low - margin, high + margin

    @property
    def holds_years(self) -> bool:
        """Whether it looks like the calendar year of a case. Years of birth span more."""
        if not self.whole or self.unit != PLAIN:
            return False
        return 1900 <= self.limits[0] < self.limits[1] <= min(self.limits[0] + 20, 2100)

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.categories, bool(self.match_case))

    def read(self, values: pd.Series) -> Floats:
        """Returns numbers, with NaN for a missing value or an unknown category."""
        if self.kind == CONTINUOUS:
            return as_numbers(self.name, values, self.unit)
        index, texts = _factorize(values)
        return np.array([*map(self._lookup.find, texts), None], dtype=float)[index]


class EncodedTable(NamedTuple):
    """A table as a network takes it.

    Attributes:
        rows: `[rows, variables]`: one for each column in use, then an empty one for the class.
        blank, unknown, far: `[rows, columns in use]`: the cells with no value, those of a category
            that the model lacks, and those outside their column's `familiar_range`.
        new_year: `[rows]`. See `in_new_year`.
    """

    rows: Floats
    blank: NDArray[np.bool_]
    unknown: NDArray[np.bool_]
    far: NDArray[np.bool_]
    new_year: NDArray[np.bool_]

    def take(self, index: NDArray) -> "EncodedTable":
        return EncodedTable(*(part[index] for part in self))


def infer_columns(
    table: pd.DataFrame, types: Mapping[Hashable, str], match_case: bool = False
) -> list[Column]:
    """Describes each column: by its entry in `types`, or else by its values."""
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, kind in types.items():
        if name not in table.columns:
            raise InputError(f'types names the column "{name}", which the table lacks.')
        if kind not in KINDS:
            raise InputError(f'column "{name}": type {kind!r} is not one of {", ".join(KINDS)}.')
    return [
        _infer(str(name), values, types.get(name), match_case) for name, values in table.items()
    ]


def encode(columns: Sequence[Column], table: pd.DataFrame) -> EncodedTable:
    used = in_use(columns)
    names = {str(name): name for name in table.columns}
    if absent := [f'"{column.name}"' for column in used if column.name not in names]:
        raise InputError(f"the table lacks columns that the model needs: {', '.join(absent)}.")
    rows = np.full((len(table), len(used) + 1), np.nan, order="F")
    blank, unknown, far = (np.zeros(rows[:, :-1].shape, dtype=bool, order="F") for _ in range(3))
    new_year = np.zeros(len(table), dtype=bool)
    for variable, column in enumerate(used):
        values = table[names[column.name]]
        numbers = column.read(values)
        blank[:, variable] = values.isna()
        unknown[:, variable] = np.isnan(numbers) & ~blank[:, variable]
        if column.kind == CONTINUOUS:
            low, high = column.familiar_range
            far[:, variable] = (numbers < low) | (numbers > high)
            nearest = numbers.clip(column.limits[0], column.limits[1])
            if column.holds_years:
                new_year |= abs(nearest - numbers) > 0
            numbers = nearest
        rows[:, variable] = numbers
    return in_new_year(columns, EncodedTable(rows, blank, unknown, far, new_year), new_year)


def in_new_year(
    columns: Sequence[Column], table: EncodedTable, which: NDArray[np.bool_]
) -> EncodedTable:
    """Returns `table` as if the rows `which` were of a year that training lacked.

    Their year is summed out. Taken for the last one, it would inherit that year's quiet months.
    """
    rows, years = table.rows.copy(order="F"), [column.holds_years for column in in_use(columns)]
    rows[np.ix_(which, np.flatnonzero(years))] = np.nan
    return table._replace(rows=rows, new_year=table.new_year | which)


def in_use(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.kind != IGNORED]


def _infer(name: str, values: pd.Series, kind: str | None, match_case: bool) -> Column:
    present = values.dropna()
    if kind == IGNORED:
        return Column(name, IGNORED)
    if present.empty:
        return Column(name, IGNORED, note="is empty")
    note = "has only one value" + " beside its gaps" * (len(present) < len(values))
    constant, unit = Column(name, IGNORED, note=note), unit_of(present)
    if kind == CONTINUOUS or (kind is None and unit is not None):
        return _continuous(name, present, unit or PLAIN, declared=bool(kind)) or constant
    return _categorical(name, present, match_case, declared=bool(kind)) or constant


def _continuous(name: str, values: pd.Series, unit: str, declared: bool) -> Column | None:
    """Returns None for a constant column."""
    numbers = as_numbers(name, values, unit)
    distinct = np.unique(numbers)
    if len(distinct) == 1:
        return None
    low, high, whole = float(distinct[0]), float(distinct[-1]), bool((distinct % 1 == 0).all())
    # By the birthday problem, so many measurements in that range would have ten pairs of equals.
    crowded = len(numbers) > 100 and len(numbers) ** 2 / 2 > 10 * (high - low)
    if not declared and unit == PLAIN and whole and crowded and len(distinct) == len(numbers):
        return Column(name, IGNORED, note="looks like an id: no number in it repeats")
    step = (high - low) / (len(distinct) - 1)
    return Column(name, CONTINUOUS, limits=(low, high), unit=unit, step=step, whole=whole)


def _categorical(name: str, values: pd.Series, match_case: bool, declared: bool) -> Column | None:
    """Returns None for a constant column."""
    index, texts = _factorize(values)
    counts: collections.Counter[str] = collections.Counter()
    for text, count in zip(texts, np.bincount(index).tolist(), strict=True):
        counts[text] += count
    if len(counts) == 1:
        return None
    common = [text for text, count in counts.items() if count >= MIN_CATEGORY_ROWS]
    categories = sorted(common, key=lambda text: (-counts[text], text))[:MAX_CATEGORIES]
    rare = len(values) - sum(counts[text] for text in categories)
    if not categories or (not declared and rare > len(values) / 2):
        ids = len(counts) > max(20, 0.9 * len(values))
        note = f"is mostly categories of under {MIN_CATEGORY_ROWS} rows, too rare to keep"
        return Column(
            name, IGNORED, note="looks like an id: its values hardly repeat" * ids or note
        )
    note = f"has categories too rare to keep (training rows: {rare:,})"
    match_case = match_case or len(set(map(spelling_key, counts))) < len(counts)
    return Column(
        name, CATEGORICAL, tuple(categories), note=note * bool(rare), match_case=match_case
    )


def _factorize(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    # As text, 1 and 1.0 are one category: pandas makes floats of a column with a gap in it.
    try:
        index, distinct = pd.factorize(values)
    except TypeError:
        index, distinct = pd.factorize(values.map(as_cell, na_action="ignore"))
    return index, [as_cell(value) for value in distinct.tolist()]


def unit_of(values: pd.Series) -> str | None:
    """Returns None unless the values are all numbers, all dates or all durations."""
    return _UNITS_OF_TYPES.get(pd.api.types.infer_dtype(values))


def as_dates(days: pd.Series) -> pd.Series:
    """The inverse of what a column of dates is encoded as, to the second."""
    return pd.to_datetime((days * _DAY_SECONDS).round().astype("Int64"), unit="s")


def as_numbers(name: str, values: pd.Series, unit: str) -> Floats:
    """Returns a column in `unit`, with NaN for a missing value."""
    found = unit_of(values) if values.notna().any() else None
    if found in (DATE, DURATION) and found != unit:
        raise InputError(f'column "{name}" holds {found}s, and did not when the model was fitted.')
    if found == DURATION:
        parsed = pd.to_timedelta(values).dt.total_seconds()
    elif unit == DATE:
        dates = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
        parsed = (dates.dt.as_unit("s") - _EPOCH).dt.total_seconds() / _DAY_SECONDS
    else:
        parsed = pd.to_numeric(values, errors="coerce")
    numbers = parsed.to_numpy(dtype=float, na_value=np.nan)
    wrong = ~(abs(numbers) <= MAX_NUMBER) & values.notna().to_numpy()
    if wrong.any():
        value = values.iloc[wrong.argmax()]
        wanted = "a date such as 2024-05-31" if unit == DATE else f"a number within ±{MAX_NUMBER:g}"
        raise InputError(f'"{value}" in column "{name}" is not {wanted}.')
    # A bin between two such numbers would be too narrow for its density to be finite.
    return np.where(abs(numbers) < 1 / MAX_NUMBER, 0.0, numbers)
