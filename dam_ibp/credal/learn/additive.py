"""Additive models of the class: each column's value adds an effect to each class's logit.

Such a model is a product of leaves. With `base` a column's own distribution, the leaf for class c
is `base[v] exp(effect[v, c])`, normalised. The effects are fitted to predict the class (after Gens
and Domingos 2012), so correlated columns do not count their evidence twice.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from dam_ibp.credal.spn.arrays import Bools, Floats, Ints

# The penalties that a column chooses from, as multiples of the classifier's `penalty`.
_PENALTIES = 4.0 ** np.arange(-2, 3)
# The variance of a bin's own effect, beside that of the slowest wave across the bins.
_ROUGHNESS = 0.1


class Layout:
    """Gives each value of each column a slot, and each column a last slot for "missing".

    Args:
        sizes, ordered: `[columns]`, how many values each has, and whether they are bins.

    Attributes:
        patterns: `[slots, slots]`. Effects are fitted as sums of its rows.
    """

    def __init__(self, sizes: Ints, ordered: Bools) -> None:
        self.sizes, self.ordered = sizes, ordered
        self.missing = (sizes + 1).cumsum() - 1
        self.starts = self.missing - sizes
        self.column = np.arange(len(sizes)).repeat(sizes + 1)
        self.patterns = sparse.block_diag(list(map(_patterns, sizes, ordered)), format="csr")
        self.squared_patterns = self.patterns.power(2)

    def values(self, column: int) -> slice:
        return slice(self.starts[column], self.missing[column])

    def totals(self, slots: Floats) -> Floats:
        """Sums `[slots, ...]` to `[columns, ...]`."""
        return np.add.reduceat(slots, self.starts)

    def one_hot(self, codes: Ints) -> sparse.csr_array:
        """Returns `[rows, slots]`. A code equal to its column's size is missing."""
        starts = np.arange(len(codes) + 1) * codes.shape[1]
        return sparse.csr_array(
            (np.ones(codes.size), (codes + self.starts).ravel(), starts),
            shape=(len(codes), len(self.column)),
        )


class Rows(NamedTuple):
    """Training rows.

    Attributes:
        seen: `[rows, slots]`, one-hot.
        offsets: `[rows, classes]`, the logits from columns that are not being fitted.
    """

    seen: sparse.csr_array
    labels: Ints
    offsets: Floats

    def take(self, index: Ints) -> "Rows":
        return Rows(self.seen[index], self.labels[index], self.offsets[index])


class Additive(NamedTuple):
    """The logit of class c is `bias[c]` plus the effects of the row's values.

    Attributes:
        base: `[slots]`, each value's share of its column. It is 0 for "missing", and for the
            values outside the model's region.
        effects: `[slots, classes]`.
    """

    layout: Layout
    base: Floats
    effects: Floats
    bias: Floats

    def masses(self) -> Floats:
        """Returns the leaves before they are normalised, `[slots, classes]`."""
        return self.base[:, None] * np.exp(self.effects.clip(-300, 300))

    def table(self) -> Floats:
        """Returns `effects`, with a missing value summed out as the network sums it out."""
        table, totals = self.effects.copy(), self.layout.totals
        table[self.layout.missing] = np.log(totals(self.masses()) / totals(self.base)[:, None])
        return table

    def probabilities(self, rows: Rows) -> Floats:
        """Returns `[classes, rows]`: NumPy is slow to reduce a short last axis."""
        logits = np.ascontiguousarray((rows.seen @ self.table() + rows.offsets).T)
        logits += self.bias[:, None]
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -700))
        return odds / odds.sum(axis=0)

    def derivatives(self, rows: Rows) -> Floats:
        """Returns the loss's slope and then its curvature in the logits, `[rows, 2 classes]`."""
        probabilities = self.probabilities(rows)
        truth = rows.labels == np.arange(len(self.bias))[:, None]
        return np.vstack([probabilities - truth, probabilities * (1 - probabilities)]).T.copy()


def weigh_columns(
    layout: Layout, sums: Floats, penalty: float, min_evidence: float
) -> tuple[Floats, Floats]:
    """Returns how much each column has still to say about the class, and the penalty that suits it.

    The evidence is the log Bayes factor of normal effects against none, in a quadratic
    approximation of the loss. What exceeds `min_evidence` is returned.

    Args:
        sums: `[slots, 2 classes]`, the `derivatives` summed over the rows that have each value.
    """
    slope, curvature = np.hsplit(sums, 2)
    # What all the values have in common belongs to the bias.
    common = layout.totals(slope) / (layout.totals(curvature) + 1e-9)
    slope = layout.patterns @ (slope - curvature * common[layout.column])
    penalties = _PENALTIES * penalty
    stiffness = np.maximum(layout.squared_patterns @ curvature, 0)[:, :, None] + penalties
    terms = (slope[:, :, None] ** 2 / stiffness - np.log(stiffness / penalties)).sum(axis=1)
    # One class's logit is fixed by the others'.
    evidence = layout.totals(terms) / 2 * (1 - 1 / slope.shape[1])
    return np.maximum(evidence.max(axis=1) - min_evidence, 0), penalties[evidence.argmax(axis=1)]


class AdditiveLoss:
    """The penalised loss and its gradient, as a function of `size` moves away from `start`.

    Only the bias, and the columns with more than `min_evidence`, move.

    Args:
        shares: `[classes]`. Effects keep a mean of 0 under these. That changes no probability of
            a complete row, and keeps the network's own distribution near the table's.
    """

    def __init__(
        self, start: Additive, rows: Rows, shares: Floats, penalty: float, min_evidence: float
    ) -> None:
        self.start, self.rows, self.shares, layout = start, rows, shares, start.layout
        self.by_slot = rows.seen.T
        derivatives = start.derivatives(rows)
        sums = self.by_slot @ derivatives
        self.evidence, penalties = weigh_columns(layout, sums, penalty, min_evidence)
        free = np.flatnonzero(self.evidence[layout.column])
        self.patterns = layout.patterns[free]
        self.penalties = np.append(penalties[layout.column[free]], 1)[:, None]
        both = np.vstack([layout.squared_patterns[free] @ sums, derivatives.sum(axis=0)])
        # In these units the loss curves about equally in every direction, so L-BFGS is quick.
        self.units = 1 / np.sqrt(both[:, len(shares) :] + self.penalties)
        self.size = self.units.size

    def model(self, moves: Floats) -> Additive:
        change = moves.reshape(self.units.shape) * self.units
        change -= (change @ self.shares)[:, None]
        effects = self.start.effects + self.patterns.T @ change[:-1]
        return self.start._replace(effects=effects, bias=self.start.bias + change[-1])

    def __call__(self, moves: Floats) -> tuple[float, Floats]:
        model, layout = self.model(moves), self.start.layout
        errors = model.probabilities(self.rows)
        truth = self.rows.labels, np.arange(errors.shape[1])
        loss = -np.log(errors[truth]).sum()
        errors[truth] -= 1
        slope, masses = self.by_slot @ errors.T, model.masses()
        slope += masses * (slope[layout.missing] / layout.totals(masses))[layout.column]
        slope = np.vstack([self.patterns @ slope, errors.sum(axis=1)])
        slope -= slope.sum(axis=1, keepdims=True) * self.shares
        change = moves.reshape(self.units.shape) * self.units
        loss += (self.penalties * change**2).sum() / 2
        return loss, ((slope + self.penalties * change) * self.units).ravel()

    def minimise(self, steps: int) -> Additive:
        options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5}
        start = np.zeros(self.size)
        result = optimize.minimize(self, start, jac=True, method="L-BFGS-B", options=options)
        return self.model(result.x)


def _patterns(size: int, ordered: bool) -> sparse.coo_array:
    """A category has an effect of its own. Bins share waves, the slower the freer."""
    patterns = np.zeros((size + 1, size + 1))
    if ordered:
        waves = np.arange(1, size)[:, None]
        heights = np.sqrt(1 / waves**2 + _ROUGHNESS / size)
        patterns[1:size, :size] = heights * np.cos(np.pi * waves * (np.arange(size) + 0.5) / size)
    else:
        patterns[:size, :size] = np.eye(size)
    return sparse.coo_array(patterns)
