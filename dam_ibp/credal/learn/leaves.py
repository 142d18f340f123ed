"""The leaves of a learnt network: bins for the continuous columns, and plain estimates."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from dam_ibp.credal.learn.settings import Settings
from dam_ibp.credal.spn.arrays import Floats, Ints
from dam_ibp.credal.spn.evidence import bin_of
from dam_ibp.credal.spn.nodes import Categorical, Gaussian, Histogram, SpnNode


class Leaves:
    """Makes leaves over the columns of some training rows.

    Attributes:
        discrete: the columns with categories or bins, which is all but the Gaussian ones.
        sizes: `[columns]`, how many categories or bins each has.
        codes: `[rows, columns]`. A code equal to its column's size is missing.
    """

    def __init__(
        self, rows: Floats, labels: Ints, sizes: Sequence[int | None], settings: Settings
    ) -> None:
        self.rows, self.settings = rows, settings
        self.edges: dict[int, Floats] = {}
        self.sizes = np.zeros(len(sizes), dtype=np.intp)
        self.codes = np.zeros((len(rows), len(sizes)), dtype=np.intp, order="F")
        for column, size in enumerate(sizes):
            values = rows[:, column]
            if size is not None:
                self.sizes[column], self.codes[:, column] = size, np.nan_to_num(values, nan=size)
            elif settings.leaves == "histogram":
                edges = self.edges[column] = choose_edges(values, labels, settings.max_bins)
                self.sizes[column], self.codes[:, column] = len(edges) - 1, bin_of(values, edges)
        self.discrete = np.flatnonzero(self.sizes)

    def weighted(self, column: int, masses: Floats) -> SpnNode:
        """Returns a leaf whose weights are in proportion to `masses`."""
        if column in self.edges:
            return Histogram(column, self.edges[column], masses / masses.sum())
        return Categorical(column, masses / masses.sum())

    def estimated(self, column: int, members: Ints) -> SpnNode:
        """Returns a leaf for the rows `members`, smoothed towards the whole table."""
        if not self.sizes[column]:
            return self._gaussian(column, members)
        size, codes = self.sizes[column], self.codes[:, column]
        everyone, own = (np.bincount(x, minlength=size)[:size] for x in (codes, codes[members]))
        added = self.settings.smoothing * (everyone + 1) / (everyone + 1).sum()
        return self.weighted(column, own + added)

    def _gaussian(self, column: int, members: Ints) -> Gaussian:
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
    """Returns bin edges: cuts where the classes' shares change, and at evenly spaced quantiles.

    Quantiles alone would put all of a mostly-zero column in one bin. The class's cuts alone would
    hide a column that matters only together with another.
    """
    present = ~np.isnan(values)
    distinct, ranks = np.unique(values[present], return_inverse=True)
    quantiles = max(2, max_bins // 2)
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
