"""Learns a classifier's network: LearnSPN (Gens and Domingos 2013), once for each class.

The root sums over the classes. Below each, columns that look independent are split by a product,
and where none do, the rows are split in two by a sum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.tree import DecisionTreeClassifier

from dam_ibp.credal.evidence import Ints, bin_of
from dam_ibp.credal.nodes import Categorical, Gaussian, Histogram, Indicator, Node, Product, Sum
from dam_ibp.credal.weights import Floats

_SIGNIFICANCE = 0.001
_SAMPLE = 2000  # Rows enough to test and cluster on, so that neither grows with the table.
_EM_STEPS = 15


class Settings(NamedTuple):
    """See `CredalClassifier`, whose parameters these are."""

    leaves: str
    max_bins: int
    min_rows: int
    max_clusters: int
    smoothing: float
    gaussian_radius: float


def learn(
    rows: Floats,
    labels: Ints,
    sizes: Sequence[int | None],
    settings: Settings,
    random: np.random.RandomState,
) -> Sum:
    """Returns a tree over the columns of `rows` and, as one more variable, the class.

    Args:
        rows: `[rows, columns]`, NaN where missing. Every column has two or more values.
        labels: `[rows]`, from 0, with no class left out.
        sizes: each column's number of categories, or None if it is continuous.
    """
    learner = _Learner(rows, labels, sizes, settings, random)
    columns = np.arange(len(sizes))
    counts = np.bincount(labels)
    branches = []
    for label, count in enumerate(counts):
        # A floor that grows with the class bounds the network's size, and so keeps time linear.
        floor = max(settings.min_rows, count / settings.max_clusters)
        factors = learner.factors(np.flatnonzero(labels == label), columns, floor)
        branches.append(Product([Indicator(len(sizes), label), *factors]))
    return Sum(branches, counts / counts.sum())


def one_hot(codes: Ints, sizes: Sequence[int] | Ints) -> sparse.csr_array:
    """Returns `[rows, sum(sizes)]`. A code equal to its column's size is missing, and sets none."""
    present = codes < sizes
    positions = (codes + np.cumsum(sizes) - sizes)[present]
    starts = np.concatenate([[0], present.sum(axis=1).cumsum()])
    return sparse.csr_array(
        (np.ones(len(positions)), positions, starts), shape=(len(codes), np.sum(sizes))
    )


class _Learner:
    def __init__(
        self,
        rows: Floats,
        labels: Ints,
        sizes: Sequence[int | None],
        settings: Settings,
        random: np.random.RandomState,
    ) -> None:
        self.rows, self.settings, self.random = rows, settings, random
        self.edges: dict[int, Floats] = {}
        self.sizes = np.empty(len(sizes), dtype=np.intp)
        self.codes = np.empty(rows.shape, dtype=np.intp)
        self.priors = []
        for column, size in enumerate(sizes):
            values = rows[:, column]
            if size is None:
                edges = self.edges[column] = choose_edges(values, labels, settings.max_bins)
                size, codes = len(edges) - 1, bin_of(values, edges)
            else:
                codes = np.nan_to_num(values, nan=size).astype(np.intp)
            self.sizes[column], self.codes[:, column] = size, codes
            counts = np.bincount(codes, minlength=size)[:size] + 1
            self.priors.append(counts / counts.sum())

    def factors(self, members: Ints, columns: Ints, floor: float) -> list[Node]:
        """Returns networks over disjoint columns, whose product models the rows `members`."""
        if len(members) < 2 * floor or len(columns) < 2:
            return [self._leaf(members, column) for column in columns]
        sample = self.random.permutation(members)[:_SAMPLE]
        groups = _dependent_groups(self.codes[np.ix_(sample, columns)], self.sizes[columns])
        factors: list[Node] = []
        for group in (columns[groups == index] for index in range(groups.max() + 1)):
            halves = self._halves(members, sample, group) if len(group) > 1 else []
            if halves and min(map(len, halves)) >= floor / 4:
                children = [Product(self.factors(half, group, floor)) for half in halves]
                factors.append(Sum(children, [len(half) / len(members) for half in halves]))
            else:
                factors += [self._leaf(members, column) for column in group]
        return factors

    def _halves(self, members: Ints, sample: Ints, columns: Ints) -> list[Ints]:
        """Splits rows by EM on a mixture of two products of categoricals."""
        sizes = self.sizes[columns]
        seen = one_hot(self.codes[np.ix_(sample, columns)], sizes)
        share = self.random.uniform(size=len(sample))
        for _ in range(_EM_STEPS):
            shares = np.column_stack([share, 1 - share])
            counts = seen.T @ shares + 0.1
            totals = np.add.reduceat(counts, sizes.cumsum() - sizes).repeat(sizes, axis=0)
            slope = np.log(counts / totals) @ [1, -1]
            offset = np.log(shares.sum(axis=0) + 1) @ [1, -1]
            share = special.expit(seen @ slope + offset)
        first = one_hot(self.codes[np.ix_(members, columns)], sizes) @ slope + offset > 0
        return [members[first], members[~first]]

    def _leaf(self, members: Ints, column: int) -> Node:
        if column in self.edges and self.settings.leaves == "gaussian":
            return self._gaussian(members, column)
        # Smoothing pulls towards the whole table, so a thin cluster says little about the class.
        smoothing = self.settings.smoothing
        size = self.sizes[column]
        counts = np.bincount(self.codes[members, column], minlength=size)[:size]
        weights = (counts + smoothing * self.priors[column]) / (counts.sum() + smoothing)
        if column in self.edges:
            return Histogram(column, self.edges[column], weights)
        return Categorical(column, weights)

    def _gaussian(self, members: Ints, column: int) -> Gaussian:
        everyone = self.rows[:, column]
        centre, scale = np.nanmean(everyone), np.nanstd(everyone) or 1.0
        values = (everyone[members] - centre) / scale
        values = values[~np.isnan(values)]
        # One more row, spread like the whole table, keeps the variance above 0.
        mean = values.sum() / (len(values) + 1)
        variance = (np.square(values - mean).sum() + 1) / (len(values) + 1)
        radius = self.settings.gaussian_radius * scale
        return Gaussian(column, centre + mean * scale, np.sqrt(variance) * scale, radius)


def choose_edges(values: Floats, labels: Ints, max_bins: int) -> Floats:
    """Returns bin edges: cuts where the classes' shares change, and at the quartiles.

    Quantiles alone would put all of a mostly-zero column in one bin. The class's cuts alone would
    hide a column that matters only together with another.
    """
    present = ~np.isnan(values)
    distinct, ranks = np.unique(values[present], return_inverse=True)
    quantiles = min(4, max_bins)
    cuts = np.quantile(ranks, np.arange(1, quantiles) / quantiles, method="lower")
    if max_bins > quantiles:
        # Ranks, as the tree works in float32. A cut must pay for its place, as in MDL.
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=max_bins - quantiles + 1,
            min_samples_leaf=5,
            min_impurity_decrease=np.log2(len(distinct) * 2) / len(ranks),
            random_state=0,
        )
        splits = tree.fit(ranks[:, None], labels[present]).tree_
        cuts = np.concatenate([cuts, splits.threshold[splits.feature >= 0]])
    below = np.minimum(cuts.astype(np.intp), len(distinct) - 2)
    return np.unique([distinct[0], *(distinct[below] / 2 + distinct[below + 1] / 2), distinct[-1]])


def _dependent_groups(codes: Ints, sizes: Ints) -> Ints:
    """Numbers the groups of columns that chains of G-tests link."""
    # Divided among a column's partners, or chance alone would link all of a wide table.
    level = _SIGNIFICANCE / (len(sizes) - 1)
    groups = np.full(len(sizes), -1)
    for first in range(len(sizes)):
        if groups[first] >= 0:
            continue
        groups[first], frontier = groups.max() + 1, [first]
        while frontier and len(others := np.flatnonzero(groups < 0)):
            column = frontier.pop()
            chances = g_test(codes[:, column], sizes[column], codes[:, others], sizes[others])
            groups[others[chances < level]] = groups[first]
            frontier += others[chances < level].tolist()
    return groups


def g_test(codes: Ints, size: int, others: Ints, sizes: Ints) -> Floats:
    """Returns the p-value that one column is independent of each other, where both are present."""
    ends = (sizes + 1).cumsum()
    starts = ends - sizes - 1
    cells = codes[:, None] * ends[-1] + starts + others
    joint = np.bincount(cells.ravel(), minlength=(size + 1) * ends[-1]).reshape(size + 1, -1)[:-1]
    joint[:, ends - 1] = 0
    own, other = np.add.reduceat(joint, starts, axis=1), joint.sum(axis=0)
    g = 2 * (
        np.add.reduceat(_xlogx(joint).sum(axis=0) - _xlogx(other), starts)
        - _xlogx(own).sum(axis=0)
        + _xlogx(own.sum(axis=0))
    )
    freedom = ((own > 0).sum(axis=0) - 1) * (np.add.reduceat(other > 0, starts) - 1)
    return special.chdtrc(np.maximum(freedom, 1), np.maximum(g, 0))


def _xlogx(counts: Ints) -> Floats:
    return special.xlogy(counts, counts)
