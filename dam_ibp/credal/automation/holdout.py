"""Divides the past rows into those to learn from and those to test the promises on."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dam_ibp.credal.automation.plan import Plan
from dam_ibp.credal.automation.thresholds import rows_needed
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
from dam_ibp.credal.tables.columns import unit_of
from dam_ibp.files.errors import InputError

Times: TypeAlias = pd.Series | None  # Each row's date or number, to hold out the latest rows.


class Split(NamedTuple):
    """Row numbers.

    Attributes:
        samples: the held-out rows, with copies counted once. If there are copies, also a sample
            of the rows as they stand: identical rows may be separate cases, and then a common row
            must weigh as much as it will in use.
        copies: how many rows repeat another.
    """

    training: Ints
    samples: list[Ints]
    copies: int


def latest_rows(times: pd.Series, share: float) -> Bools:
    """Marks about so many of the latest rows. Rows of the same time stay together."""
    if unit_of(times) is None or times.hasnans or times.nunique() < 2:
        raise InputError("times must be numbers or dates that differ, with none missing.")
    later = times.rank(method="max", ascending=False).to_numpy() / len(times)
    cuts = later[later < 1]
    return later <= (cuts[abs(cuts - share).argmin()] if share else 0)


def split(rows: Floats, labels: Ints, plan: Plan, times: Times = None) -> Split:
    """Holds out random rows, or the latest. Identical `rows` stay on one side.

    Stratifying by class would void the binomial test of a prediction's accuracy.
    """
    random, everyone = np.random.RandomState(plan.seed), np.arange(len(labels))
    order = random.permutation(everyone)
    drawn = np.isin(everyone, order[: round(plan.holdout * len(labels))])
    if times is not None:
        drawn = latest_rows(times, plan.holdout)
        order = order[np.argsort(-times.rank().to_numpy()[order], kind="stable")]
    precedence = random.permutation(everyone) if times is None else order[::-1]
    original = everyone if plan.count_copies else _originals(rows, precedence)
    held = drawn[original]
    for label in np.setdiff1d(labels, labels[~held]):
        held[original == original[order[labels[order] == label][-1]]] = False
    once, copies = np.flatnonzero(held & (original == everyone)), int((original != everyone).sum())
    if len(once) < rows_needed(plan.max_wrong, 1 - plan.confidence):
        held[:] = False  # No test can pass on so few, so the classifier may as well have them.
    samples = [once, np.flatnonzero(drawn)] if copies else [once]
    return Split(np.flatnonzero(~held), samples, copies)


def row_hashes(rows: Floats) -> NDArray[np.uint64]:
    return pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()


def _originals(rows: Floats, precedence: Ints) -> Ints:
    """Returns, for each row, the first in `precedence` that is identical to it."""
    hashes = row_hashes(rows)[precedence]
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    return precedence[first][group][precedence.argsort()]
