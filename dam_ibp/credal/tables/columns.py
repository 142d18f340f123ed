"""Turns a table's columns into a network's variables."""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dam_ibp.credal.spn.arrays import Bools, Floats
from dam_ibp.credal.tables.spellings import Lookup, spelling_key
from dam_ibp.files.errors import InputError
from dam_ibp.files.grid import as_cell, fold

CATEGORICAL, CONTINUOUS, IGNORED = KINDS = ("categorical", "continuous", "ignored")
PLAIN, PERCENT, DATE, DURATION = UNITS = ("", "percent", "date", "duration")

MAX_COLUMNS = 2000
MAX_CATEGORIES = 255
MAX_NUMBER = 1e100  # Sums of squares must stay finite.
MIN_CATEGORY_ROWS = 10  # A rarer category may name a person, and a model is shared.

_MARGIN = 0.1  # How far past the training range a number may lie, as a share of that range.
_YEARS, _DATES_IN_DIGITS = (1900, 2100), (1900_01_01, 2100_12_31)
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
            An ignored column of years has them too, so that a row of another year is noticed.
        note: why the column is ignored, or what was lost from it.
        unit: one of `UNITS`. 45% is 0.45, a date is the days since 1 January 1970, and a duration
            is in seconds.
        whole: whether every value was a whole number.
        match_case: whether `AAA` and `Aaa` are different categories.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    limits: tuple[float, ...] = ()
    note: str = ""
    unit: str = PLAIN
    whole: bool = False
    match_case: bool = False

    def __post_init__(self) -> None:
        texts = all(isinstance(text, str) for text in (self.name, *self.categories))
        limited = len(self.limits) == 2 and self.limits[0] < self.limits[1]
        known = self.kind in KINDS and self.unit in UNITS
        if not texts or not known or not (limited == (self.kind == CONTINUOUS) or self.holds_years):
            raise InputError(f'column "{self.name}" is not described consistently.')

    @property
    def used(self) -> bool:
        return self.kind != IGNORED

    @property
    def size(self) -> int | None:
        return len(self.categories) if self.kind == CATEGORICAL else None

    @property
    def familiar_range(self) -> tuple[float, float]:
        """The numbers near enough to `limits` for a row to be automated."""
        low, high = self.limits
        # What happens later is no small step from what happened before.
        margin = 0 if self.holds_dates or self._within(*_YEARS) else _MARGIN * (high - low)
        # Among numbers that were never negative, -1 is a code and no measurement.
        return max(low - margin, 0) if low >= 0 else low - margin, high + margin

    @property
    def holds_years(self) -> bool:
        """Whether it looks like the calendar year of a case. Years of birth span more."""
        return self._within(*_YEARS) and self.limits[1] - self.limits[0] <= 20

    @property
    def holds_dates(self) -> bool:
        return self.unit == DATE or self._within(*_DATES_IN_DIGITS)

    def _within(self, low: int, high: int) -> bool:
        return self.whole and self.unit == PLAIN and low <= self.limits[0] <= self.limits[1] <= high

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.categories, bool(self.match_case))

    def read(self, values: pd.Series) -> Floats:
        """Returns numbers, with NaN for a missing value or an unknown category."""
        if self.limits:
            return as_numbers(self.name, values, self.unit)
        index, texts = _factorize(values)
        return np.array([*map(self._lookup.find, texts), None], dtype=float)[index]


class EncodedTable(NamedTuple):
    """A table as a network takes it.

    Attributes:
        rows: `[rows, variables]`: one for each column in use, then an empty one for the class.
        blank, unknown, far: `[rows, columns in use]`: the cells with no value, those of a category
            that the model lacks, and those outside their column's `familiar_range`.
        new_year: `[rows]`: those of a year that the model has not seen.
    """

    rows: Floats
    blank: Bools
    unknown: Bools
    far: Bools
    new_year: Bools

    def take(self, index: NDArray) -> "EncodedTable":
        return EncodedTable(*(part[index] for part in self))


def infer_columns(
    table: pd.DataFrame, types: Mapping[Hashable, str], match_case: bool = False
) -> list[Column]:
    """Describes each column: by its entry in `types`, or else by its values."""
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    declared = dict(zip(find_columns(table, types, "types names"), types.values(), strict=True))
    for name, kind in declared.items():
        if kind not in KINDS:
            raise InputError(f'column "{name}": type {kind!r} is not one of {", ".join(KINDS)}.')
    return [_infer(str(name), x, declared.get(name), match_case) for name, x in table.items()]


def find_columns(table: pd.DataFrame, names: Iterable[Hashable], who: str) -> list[Hashable]:
    """Returns the table's spellings of `names`. As in a file, letter case need not match."""
    exact = {str(name): name for name in table.columns}
    keys = collections.Counter(map(fold, exact))
    loose = {fold(text): name for text, name in exact.items() if keys[fold(text)] == 1}
    found = {text: exact.get(text, loose.get(fold(text))) for text in map(str, names)}
    if absent := [f'"{text}"' for text, name in found.items() if name is None]:
        raise InputError(f"the table lacks columns that {who}: {', '.join(absent)}.")
    return list(found.values())


def encode(columns: Sequence[Column], table: pd.DataFrame) -> EncodedTable:
    used, wanted = in_use(columns), needed(columns)
    names = find_columns(table, [column.name for column in wanted], "the model needs")
    cells = {column.name: table[name] for column, name in zip(wanted, names, strict=True)}
    rows = np.full((len(table), len(used) + 1), np.nan, order="F")
    blank, unknown, far = (np.zeros(rows[:, :-1].shape, dtype=bool, order="F") for _ in range(3))
    new_year = np.zeros(len(table), dtype=bool)
    for column in (column for column in wanted if column.holds_years):
        years = column.read(cells[column.name])
        new_year |= (years < column.limits[0]) | (years > column.limits[1])
    for variable, column in enumerate(used):
        numbers = column.read(cells[column.name])
        blank[:, variable] = cells[column.name].isna()
        unknown[:, variable] = np.isnan(numbers) & ~blank[:, variable]
        if column.kind == CONTINUOUS:
            low, high = column.familiar_range
            far[:, variable] = (numbers < low) | (numbers > high)
            numbers = numbers.clip(column.limits[0], column.limits[1])
        # A new year is summed out. Taken for the last one, it would inherit its quiet months.
        rows[:, variable] = np.where(new_year & column.holds_years, np.nan, numbers)
    return EncodedTable(rows, blank, unknown, far, new_year)


def needed(columns: Sequence[Column]) -> list[Column]:
    """The columns that a new row must have."""
    return [column for column in columns if column.used or column.holds_years]


def in_use(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.used]


def _infer(name: str, values: pd.Series, kind: str | None, match_case: bool) -> Column:
    present = values.dropna()
    if kind == IGNORED:
        return Column(name, IGNORED)
    if present.empty:
        return Column(name, IGNORED, note="is empty")
    unit = unit_of(present)
    if kind == CONTINUOUS or (kind is None and unit is not None):
        numbers = as_numbers(name, present, unit or PLAIN)
        limits, whole = (float(numbers.min()), float(numbers.max())), not (numbers % 1).any()
        if limits[0] < limits[1]:
            column = Column(name, CONTINUOUS, limits=limits, unit=unit or PLAIN, whole=whole)
            is_id = not kind and unit == PLAIN and whole and _are_ids(numbers, column.holds_dates)
            note = "looks like an id (give it in --continuous if it is a measurement)"
            return Column(name, IGNORED, note=note) if is_id else column
        if whole and unit == PLAIN and _YEARS[0] <= limits[0] <= _YEARS[1]:
            return Column(name, IGNORED, limits=limits, whole=True, note="has only one year")
    elif found := _categorical(name, present, match_case, declared=bool(kind)):
        return found
    gaps = " beside its gaps" * (len(present) < len(values))
    return Column(name, IGNORED, note=f"has only one value{gaps}")


def _are_ids(numbers: Floats, dates: bool) -> bool:
    """Whole numbers that never repeat are ids. Long ones are even if they do, as a card's does."""
    repeats, sizes = 1 - len(np.unique(numbers)) / len(numbers), abs(numbers[numbers != 0])
    size = np.median(sizes)
    money = size < 1e13 and (sizes % 10 == 0).mean() > 0.5  # Large sums are rounded.
    # Long references collide now and then, and a row with a serial number may be there twice.
    lenient = size >= 1e5 or np.ptp(numbers) < 3 * len(numbers)
    unique = len(numbers) > 100 and repeats <= 0.02 * lenient
    return bool(unique or (size >= 1e7 and not money and not dates))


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
    digits = 9 if len(counts) > 50 else 15  # A few price bands may have many, but not a card's.
    coded = sum(count for text, count in counts.items() if sum(map(str.isdigit, text)) >= digits)
    if not categories or (not declared and max(rare, coded) > len(values) / 2):
        ids = len(counts) > max(20, 0.9 * len(values)) or coded > len(values) / 2
        note = f"is mostly categories of under {MIN_CATEGORY_ROWS} rows, too rare to keep"
        return Column(name, IGNORED, note="looks like an id" if ids else note)
    note = f"has categories too rare to keep (training rows: {rare:,})" if rare else ""
    match_case = match_case or len(set(map(spelling_key, counts))) < len(counts)
    return Column(name, CATEGORICAL, tuple(categories), note=note, match_case=match_case)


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
