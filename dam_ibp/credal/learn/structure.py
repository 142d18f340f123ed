"""Learns a classifier's network, which is a tree.

product of the columns that say nothing about the class, and a
  sum over the classes, each a
    product of its indicator, the columns that act alike in every region, and a
      sum over the regions of all the trees, each a
        product of the other columns, with weight 0 on the values outside the region
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from dam_ibp.credal.learn.additive import Additive, AdditiveLoss, Layout, Rows
from dam_ibp.credal.learn.leaves import Leaves
from dam_ibp.credal.learn.regions import Grower
from dam_ibp.credal.learn.settings import Settings
from dam_ibp.credal.spn.arrays import Floats, Ints
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.nodes import Indicator, Product, SpnNode, Sum
from dam_ibp.credal.spn.propagation import End, Pass

# Only so many columns may differ by region, which keeps the work linear in the columns.
_MAX_REGIONAL = 32


def learn(
    rows: Floats,
    labels: Ints,
    sizes: Sequence[int | None],
    settings: Settings,
    random: np.random.RandomState,
) -> SpnNode:
    """Returns a tree over the columns of `rows` and, as one more variable, the class.

    Args:
        rows: `[rows, columns]`, NaN where missing.
        labels: `[rows]`, from 0, with no class left out.
        sizes: each column's number of categories, or None if it is continuous.
    """
    leaves, shares = Leaves(rows, labels, sizes, settings), np.bincount(labels) / len(labels)
    tuned = leaves.discrete if settings.tuning_steps else leaves.discrete[:0]
    branches: list[list[SpnNode]] = []
    for label in range(len(shares)):
        members = np.flatnonzero(labels == label)
        plain = np.setdiff1d(np.arange(len(sizes)), tuned)
        branches.append([leaves.estimated(column, members) for column in plain])
    common: list[SpnNode] = []
    if len(tuned):
        upward = Pass(EvidenceRows(rows), np.zeros(len(rows)), shared=(), stacks={})
        offsets = np.column_stack([upward.log_product(branch, End.CENTRE) for branch in branches])
        forest = _Forest(leaves, labels, offsets, shares, settings, random)
        common, weights = forest.common(), np.empty(len(shares))
        for label, branch in enumerate(branches):
            factors, weights[label] = forest.branch(label)
            branch += factors
        shares = special.softmax(weights)
    products = [Product([Indicator(len(sizes), c), *branch]) for c, branch in enumerate(branches)]
    return Product([*common, Sum(products, shares)])


class _Forest:
    """One additive model for all rows, and the regions that refine it.

    A "place" numbers a column among those of `leaves.discrete`.
    """

    def __init__(
        self,
        leaves: Leaves,
        labels: Ints,
        offsets: Floats,
        shares: Floats,
        settings: Settings,
        random: np.random.RandomState,
    ) -> None:
        self.leaves, columns = leaves, leaves.discrete
        codes = leaves.codes[:, columns]
        layout = Layout(leaves.sizes[columns], np.isin(columns, list(leaves.edges)))
        rows = Rows(layout.one_hot(codes), labels, offsets)
        base = rows.seen.sum(axis=0) + (settings.smoothing / layout.sizes)[layout.column]
        base[layout.missing] = 0
        base /= layout.totals(base)[layout.column]
        bias = np.log(shares) - np.log(shares) @ shares
        start = Additive(layout, base, np.zeros((len(base), len(shares))), bias)
        objective = AdditiveLoss(start, rows, shares, settings.penalty, min_evidence=0)
        self.overall = overall = objective.minimise(settings.tuning_steps)

        regional = np.sort(np.argsort(-objective.evidence, kind="stable")[:_MAX_REGIONAL])
        inside = np.isin(layout.column, regional)
        part = Layout(layout.sizes[regional], layout.ordered[regional])
        offsets = offsets + rows.seen @ (overall.table() * ~inside[:, None])
        rows = Rows(part.one_hot(codes[:, regional]), labels, offsets)
        evidence = objective.evidence[regional]
        grower = Grower(rows, codes[:, regional], shares, evidence, settings, random)
        start = Additive(part, base[inside], overall.effects[inside], overall.bias)
        self.regions = [
            region
            for _ in range(settings.trees)
            for region in grower.grow(start, np.arange(len(labels)), settings.max_clusters)
        ]

        changed = np.zeros(len(start.base), dtype=bool)
        for region in self.regions:
            changed |= (region.base != start.base) | (region.effects != start.effects).any(axis=1)
        # The columns that differ by region: their number in the regions' layout, by their place.
        self.varying = {regional[own]: own for own in np.unique(part.column[changed])}
        steady = ~np.isin(np.arange(len(columns)), list(self.varying))
        self.steady = np.flatnonzero(steady & (objective.evidence > 0)).tolist()
        self.idle = np.flatnonzero(steady & (objective.evidence == 0)).tolist()
        self._masses = [model.masses() for model in (overall, *self.regions)]

    def common(self) -> list[SpnNode]:
        """Returns the leaves that all classes share."""
        base, layout = self.overall.base, self.overall.layout
        return [self._leaf(place, base[layout.values(place)]) for place in self.idle]

    def branch(self, label: int) -> tuple[list[SpnNode], float]:
        """Returns a class's factors, and the log of what normalising took out of them."""
        overall, *regional = (masses[:, label] for masses in self._masses)
        values = self.overall.layout.values
        factors, scale = self._factors({place: overall[values(place)] for place in self.steady})
        if not self.varying:
            return factors, scale + self.overall.bias[label]
        products, weights = [], []
        for region, masses in zip(self.regions, regional, strict=True):
            own, own_scale = self._factors(
                {place: masses[region.layout.values(own)] for place, own in self.varying.items()}
            )
            products.append(Product(own))
            weights.append(own_scale + region.bias[label])
        mixture = Sum(products, special.softmax(weights))
        return [*factors, mixture], scale + special.logsumexp(weights)

    def _factors(self, masses: dict[int, Floats]) -> tuple[list[SpnNode], float]:
        scale = sum(np.log(mass.sum()) for mass in masses.values())
        return [self._leaf(place, mass) for place, mass in masses.items()], scale

    def _leaf(self, place: int, masses: Floats) -> SpnNode:
        return self.leaves.weighted(self.leaves.discrete[place], masses)
