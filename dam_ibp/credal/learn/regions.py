"""Splits the rows into regions, where columns act differently on the class.

As in a generative forest (Correia, Peharz and de Campos 2020), the splits are chosen for the label.
Each region has an additive model, which starts from that of the region around it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dam_ibp.credal.learn.additive import Additive, AdditiveLoss, Rows, weigh_columns
from dam_ibp.credal.learn.settings import Settings
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints

_CANDIDATES = 32
_MIN_EVIDENCE = 1.0  # A region's column keeps the effects that it had, unless it shows more.
_ROWS_A_CLASS = 10


class _Split(NamedTuple):
    """`left` marks some values of `column`, and `sides` the rows on the left and on the right."""

    column: int
    left: Bools
    sides: tuple[Bools, Bools]


class Grower:
    """Grows trees of regions.

    Args:
        codes: `[rows, columns]`, the values that `rows` holds one-hot.
        shares: `[classes]`.
        evidence: `[columns]`. Columns with more of it are tried more often.
    """

    def __init__(
        self,
        rows: Rows,
        codes: Ints,
        shares: Floats,
        evidence: Floats,
        settings: Settings,
        random: np.random.RandomState,
    ) -> None:
        self.rows, self.codes, self.shares = rows, codes, shares
        self.settings, self.random = settings, random
        self.chances = np.sqrt(evidence + 1) / np.sqrt(evidence + 1).sum()
        self.min_rows = max(settings.min_rows, _ROWS_A_CLASS * len(shares))

    def grow(self, model: Additive, members: Ints, max_regions: int) -> list[Additive]:
        """Returns models whose regions divide that of `model`, which holds the rows `members`."""
        if max_regions < 2 or not (split := self._best_split(model, members)):
            return [model]
        regions, settings = [], self.settings
        for values, side in zip((split.left, ~split.left), split.sides, strict=True):
            base = model.base.copy()
            base[model.layout.values(split.column)] *= values
            start, rows = model._replace(base=base), self.rows.take(members[side])
            objective = AdditiveLoss(start, rows, self.shares, settings.penalty, _MIN_EVIDENCE)
            fitted = objective.minimise(settings.tuning_steps)
            regions += self.grow(fitted, members[side], max_regions // 2)
        return regions

    def _best_split(self, model: Additive, members: Ints) -> _Split | None:
        """The split whose sides have most evidence against `model`, if any has some."""
        if len(members) < 2 * self.min_rows:
            return None
        rows = self.rows.take(members)
        derivatives, by_slot = model.derivatives(rows), rows.seen.T
        total = by_slot @ derivatives
        best, best_evidence = None, 0.0
        for split in self._candidates(model, members):
            left = by_slot @ (derivatives * split.sides[0][:, None])
            evidence = sum(
                weigh_columns(model.layout, sums, self.settings.penalty, _MIN_EVIDENCE)[0].sum()
                for sums in (left, total - left)
            )
            if evidence > best_evidence:
                best, best_evidence = split, evidence
        return best

    def _candidates(self, model: Additive, members: Ints) -> Iterator[_Split]:
        """Yields random cuts: of bins in their order, and of categories in order of effect."""
        layout, random = model.layout, self.random
        for column in random.choice(len(layout.sizes), _CANDIDATES, p=self.chances):
            slots, size = layout.values(column), layout.sizes[column]
            values = np.flatnonzero(model.base[slots])
            if len(values) < 2:
                continue
            if not layout.ordered[column]:
                values = random.permutation(values)
                effects = model.effects[slots][values, random.randint(len(self.shares))]
                values = values[effects.argsort(kind="stable")]
            left = np.zeros(size + 1, dtype=bool)
            left[values[: random.randint(1, len(values))]] = True
            # A row that lacks the column is on neither side. The network sums over both.
            codes = self.codes[members, column]
            sides = left[codes], ~left[codes] & (codes < size)
            if min(side.sum() for side in sides) >= self.min_rows:
                yield _Split(column, left[:-1], sides)
