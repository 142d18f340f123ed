"""Turns a table's columns into a network's variables."""

import collections
import dataclasses
import functools
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from dam_ibp.credal.weights import Floats
from dam_ibp.files.errors import InputError
from dam_ibp.files.grid import as_cell

CATEGORICAL, CONTINUOUS, IGNORED = KINDS = ("categorical", "continuous", "ignored")
PLAIN, PERCENT, DATE = UNITS = ("", "percent", "date")

MAX_COLUMNS = 2000  # Testing columns for independence takes time in the square of their number.
MAX_CATEGORIES = 255
MAX_NUMBER = 1e100  # Sums of squares must stay finite.

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_DAY_SECONDS = 86_400
_WHOLE = re.compile(r"([+-]?\d+)[.,]00?")


@dataclasses.dataclass(frozen=True)
class Column:
    """How one column of the training table is read.

    Attributes:
        kind: one of `KINDS`.
        categories: a categorical column's values as text, commonest first.
        limits: a continuous column's least and greatest value. Others are moved to the nearer.
        note: why the column is ignored, or what was lost from it.
        unit: one of `UNITS`. 45% is 0.45, and a date is the days since 1 January 1970.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    limits: tuple[float, ...] = ()
    note: str = ""
    unit: str = PLAIN

    def __post_init__(self) -> None:
        texts = all(isinstance(text, str) for text in (self.name, *self.categories))
        limited = len(self.limits) == 2 and self.limits[0] < self.limits[1]
        known = self.kind in KINDS and self.unit in UNITS
        if not texts or not known or limited != (self.kind == CONTINUOUS):
            raise InputError(f'column "{self.name}" is not described consistently.')

    @property
    def size(self) -> int | None:
        return len(self.categories) if self.kind == CATEGORICAL else None

    @functools.cached_property
    def _codes(self) -> dict[str, int]:
        exact = {text: code for code, text in enumerate(self.categories)}
        return {spelling_key(text): code for text, code in reversed(exact.items())} | exact

    def encode(self, values: pd.Series) -> Floats:
        """Returns numbers, with NaN for a missing value or an unknown category."""
        if self.kind == CONTINUOUS:
            return _numbers(self.name, values, self.unit).clip(self.limits[0], self.limits[1])
        index, texts = _factorize(values)
        known = self._codes
        codes = [known.get(text, known.get(spelling_key(text), np.nan)) for text in texts]
        return np.array([*codes, np.nan], dtype=float)[index]


def spelling_key(text: str) -> str:
    """Returns a key that ignores letter case, runs of spaces and the `.0` of a whole number."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


def infer_columns(table: pd.DataFrame, types: Mapping[Hashable, str]) -> list[Column]:
    """Describes each column: by its entry in `types`, or else by its values."""
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, kind in types.items():
        if name not in table.columns:
            raise InputError(f'types names the column "{name}", which the table lacks.')
        if kind not in KINDS:
            raise InputError(f'column "{name}": type {kind!r} is not one of {", ".join(KINDS)}.')
    return [_infer(str(name), values, types.get(name)) for name, values in table.items()]


def encode(
    columns: Sequence[Column], table: pd.DataFrame
) -> tuple[Floats, collections.Counter[str]]:
    """Returns the rows of evidence, and how many values of each column were unknown categories.

    The rows have a variable for each column that is not ignored, then an empty one for the class.
    """
    used = in_use(columns)
    names = {str(name): name for name in table.columns}
    if absent := [f'"{column.name}"' for column in used if column.name not in names]:
        raise InputError(f"the table lacks columns that the model needs: {', '.join(absent)}.")
    rows = np.full((len(table), len(used) + 1), np.nan, order="F")
    unknown: collections.Counter[str] = collections.Counter()
    for variable, column in enumerate(used):
        values = table[names[column.name]]
        rows[:, variable] = column.encode(values)
        if count := int(np.isnan(rows[:, variable]).sum() - values.isna().sum()):
            unknown[column.name] = count
    return rows, unknown


def in_use(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.kind != IGNORED]


def _infer(name: str, values: pd.Series, kind: str | None) -> Column:
    present = values.dropna()
    if kind == IGNORED:
        return Column(name, IGNORED)
    if present.empty:
        return Column(name, IGNORED, note="is empty")
    constant = "has only one value" + " beside its gaps" * (len(present) < len(values))
    numeric = pd.api.types.infer_dtype(present) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
    )
    if kind == CONTINUOUS or (kind is None and (numeric or _holds_dates(present))):
        unit = DATE if _holds_dates(present) else PLAIN
        numbers = _numbers(name, present, unit)
        low, high = float(numbers.min()), float(numbers.max())
        if low == high:
            return Column(name, IGNORED, note=constant)
        if kind is None and unit == PLAIN and _is_serial(numbers):
            return Column(name, IGNORED, note="looks like an id: no number in it repeats")
        return Column(name, CONTINUOUS, limits=(low, high), unit=unit)
    index, texts = _factorize(present)
    counts: collections.Counter[str] = collections.Counter()
    for text, count in zip(texts, np.bincount(index).tolist(), strict=True):
        counts[text] += count
    if len(counts) == 1:
        return Column(name, IGNORED, note=constant)
    if kind is None and len(counts) > max(20, 0.9 * len(present)):
        return Column(name, IGNORED, note="looks like an id: its values hardly repeat")
    categories = sorted(counts, key=lambda text: (-counts[text], text))[:MAX_CATEGORIES]
    note = f"has {len(counts):,} categories, and keeps the {MAX_CATEGORIES} commonest"
    return Column(name, CATEGORICAL, tuple(categories), note=note * (len(counts) > MAX_CATEGORIES))


def _is_serial(numbers: Floats) -> bool:
    """Whether whole numbers all differ, where measurements would share ten birthdays."""
    count = len(numbers)
    crowded = count > 100 and count**2 / 2 > 10 * np.ptp(numbers)
    return bool(crowded and (numbers % 1 == 0).all() and len(np.unique(numbers)) == count)


def _factorize(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    # As text, 1 and 1.0 are one category: pandas makes floats of a column with a gap in it.
    try:
        index, distinct = pd.factorize(values)
    except TypeError:
        index, distinct = pd.factorize(values.map(as_cell, na_action="ignore"))
    return index, [as_cell(value) for value in distinct.tolist()]


def _holds_dates(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("datetime64", "datetime", "date")


def as_dates(days: pd.Series) -> pd.Series:
    """The inverse of what a column of dates is encoded as, to the second."""
    return pd.to_datetime((days * _DAY_SECONDS).round().astype("Int64"), unit="s")


def _numbers(name: str, values: pd.Series, unit: str) -> Floats:
    if unit == DATE:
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
