"""Keeps a model from learning the calendar, which says nothing of what comes later."""

import dataclasses
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from dam_ibp.credal.automation.drift import Spread
from dam_ibp.credal.spn.arrays import Bools, Floats
from dam_ibp.credal.tables.columns import IGNORED, Column, in_use
from dam_ibp.files.errors import InputError

_UNSHARED = 0.15


def check_order(columns: Sequence[Column], rows: Floats, declared: Container[str]) -> None:
    """Stops at a date that the rows are more or less sorted by, as it is that of the case."""
    for column, values in zip(in_use(columns), rows.T, strict=False):
        if column.holds_dates and column.name not in declared and len(values) > 20:
            dates = pd.Series(values).dropna().rank()
            if abs(np.corrcoef(dates, dates.index)[0, 1]) > 0.7:
                raise InputError(
                    f'the rows are in the order of the dates in column "{column.name}". Give it as '
                    "--time_column, so that the promises are tested on the latest rows. If time "
                    "does not matter, give it in --drop, or in --continuous to learn from it. In "
                    "Python, those are `times` and the classifier's `types`."
                )


def without_calendar(
    columns: Sequence[Column], rows: Floats, latest: Bools, declared: Container[str]
) -> list[Column]:
    """Ignores each column, such as a month, whose values the `latest` rows cannot test.

    Over `_UNSHARED` of the rows on one side then have values that the other side all but lacks.
    """
    counts = np.stack([Spread.of(rows, side).counts for side in (latest, ~latest)])
    sizes = counts.sum(axis=2, keepdims=True)
    expected = counts / sizes * sizes[::-1]  # On the other side, if the two were alike.
    lacking = (expected >= 10) & (counts[::-1] < expected / 10)
    unshared = (counts / sizes * lacking).sum(axis=2).max(axis=0)
    names = {c.name for c, x in zip(in_use(columns), unshared, strict=True) if x > _UNSHARED}
    return [_ignore(c) if c.name in names and c.name not in declared else c for c in columns]


def _ignore(column: Column) -> Column:
    kept = column if column.holds_years else Column(column.name, IGNORED)
    note = "follows the calendar: the latest rows and the earlier ones have different values"
    return dataclasses.replace(kept, kind=IGNORED, note=note)
