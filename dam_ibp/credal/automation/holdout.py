"""Divides the past rows into those to learn from and those to test the promises on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.automation.plan import Plan
from dam_ibp.credal.automation.thresholds import rows_needed
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.evidence import Ints

_FEW_DIFFERENT_ROWS = 250
_FEW_CONFLICTS = 0.05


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


def split(rows: Floats, labels: Ints, plan: Plan, times: Floats | None = None) -> Split:
    """Holds out random rows, or the latest. Identical `rows` stay on one side.

    Stratifying by class would void the binomial test of a prediction's accuracy.
    """
    random, everyone = np.random.RandomState(plan.seed), np.arange(len(labels))
    order = random.permutation(everyone)
    if times is not None:
        order = order[np.argsort(-times[order], kind="stable")]
    drawn = np.isin(everyone, order[: round(plan.holdout * len(labels))])
    precedence = random.permutation(everyone) if times is None else order[::-1]
    original = everyone if plan.count_copies else originals(rows, precedence)
    held = drawn[original]
    for label in np.setdiff1d(labels, labels[~held]):
        held[original == original[order[labels[order] == label][-1]]] = False
    once, copies = np.flatnonzero(held & (original == everyone)), int((original != everyone).sum())
    if len(once) < rows_needed(plan.max_wrong, 1 - plan.confidence):
        held[:] = False  # No test can pass on so few, so the classifier may as well have them.
    samples = [once, np.flatnonzero(drawn)] if copies else [once]
    return Split(np.flatnonzero(~held & _worth_learning(original, labels)), samples, copies)


def originals(rows: Floats, precedence: Ints) -> Ints:
    """Returns, for each row, the first in `precedence` that is identical to it."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()
    _, first, group = np.unique(hashes[precedence], return_index=True, return_inverse=True)
    return precedence[first][group][precedence.argsort()]


def _worth_learning(original: Ints, labels: Ints) -> np.ndarray:
    """Leaves out copies, unless the table looks as if its rows repeat by chance.

    Then it has few different rows, or identical ones differ in class, and how often a row occurs
    is what there is to learn. No promise rests on this guess.
    """
    first = ~pd.DataFrame({"original": original, "label": labels}).duplicated().to_numpy()
    sizes = np.bincount(original)
    different = np.count_nonzero(sizes)
    conflicts = first.sum() - different
    return first | (different < _FEW_DIFFERENT_ROWS or conflicts > _FEW_CONFLICTS * sum(sizes > 1))
