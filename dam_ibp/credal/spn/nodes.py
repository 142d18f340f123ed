"""The nodes of a sum-product network. Each checks its own validity when it is built.

A variable is a column index into the rows of evidence. Categories are numbered from 0.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.spn.credal_sets import CredalSet, as_set
from dam_ibp.credal.spn.signed_logs import log
from dam_ibp.files.errors import InputError

MAX_DEPTH = 200  # Inference recurses, and Python's stack holds 1,000 frames.


class SpnNode:
    """A distribution over the variables in `scope`."""

    scope: frozenset[int]
    children: tuple["SpnNode", ...] = ()
    depth = 1
    fixed = False  # Whether it is a leaf that no epsilon can move.


class Leaf(SpnNode):
    """A distribution over one variable."""

    def __init__(self, variable: int) -> None:
        self.variable = _index(variable, "a variable")
        self.scope = frozenset([self.variable])


class Indicator(Leaf):
    """1 where the variable equals `value`, else 0. It has no weights to contaminate."""

    fixed = True

    def __init__(self, variable: int, value: int) -> None:
        super().__init__(variable)
        self.value = _index(value, "a category")


class Tables(NamedTuple):
    """A leaf's values for each category or bin, then if missing, then if outside the bins.

    Contamination by epsilon raises `upper` by `epsilon * headroom`.
    """

    log_lower: Floats
    log_centre: Floats
    upper: Floats
    headroom: Floats


class DiscreteLeaf(Leaf):
    """A leaf with one weight for each category or bin."""

    def __init__(self, variable: int, weights: CredalSet, widths: Floats | float) -> None:
        super().__init__(variable)
        self.weights, self.fixed = weights, len(weights.centre) == 1
        lower, centre, upper, ceiling = (
            np.concatenate([mass / widths, [1, 0]])
            for mass in (weights.lower, weights.centre, weights.upper, np.ones_like(weights.upper))
        )
        self.tables = Tables(log(lower), log(centre), upper, ceiling - upper)


class Categorical(DiscreteLeaf):
    """One probability per category, as numbers or as a credal set."""

    def __init__(self, variable: int, weights: ArrayLike | CredalSet) -> None:
        super().__init__(variable, as_set(weights), 1.0)


class Histogram(DiscreteLeaf):
    """One probability per bin, spread evenly over it. The density is 0 outside the edges.

    A bin holds its left edge, and the last bin holds both.
    """

    def __init__(self, variable: int, edges: ArrayLike, weights: ArrayLike | CredalSet) -> None:
        self.edges, weights = np.array(edges, dtype=float), as_set(weights)
        bins = len(weights.centre)
        if self.edges.shape != (bins + 1,):
            raise InputError(f"{bins} bins need {bins + 1} edges, not {self.edges.size}.")
        widths = np.diff(self.edges)
        if not (np.isfinite(widths) & (widths >= np.finfo(float).tiny)).all():
            raise InputError(f"edges must be finite and increasing, not {self.edges.tolist()}.")
        super().__init__(variable, weights, widths)


class Gaussian(Leaf):
    """A normal density whose mean may shift by up to `radius`, in the variable's units."""

    def __init__(self, variable: int, mean: float, std: float, radius: float = 0.0) -> None:
        super().__init__(variable)
        if not (math.isfinite(mean) and 0 < std < math.inf and 0 <= radius < math.inf):
            raise InputError(
                "a Gaussian needs a finite mean, std > 0 and radius >= 0, "
                f"not {mean}, {std} and {radius}."
            )
        self.mean, self.std, self.radius = float(mean), float(std), float(radius)
        self.fixed = radius == 0


class _Inner(SpnNode):
    def __init__(self, children: Iterable[SpnNode]) -> None:
        self.children = tuple(children)
        if not self.children or not all(isinstance(child, SpnNode) for child in self.children):
            raise InputError(f"children must be one or more nodes, not {self.children}.")
        self.scope = frozenset().union(*(child.scope for child in self.children))
        self.depth = 1 + max(child.depth for child in self.children)
        if self.depth > MAX_DEPTH:
            raise InputError(f"a network may be at most {MAX_DEPTH} nodes deep.")


class Sum(_Inner):
    """A mixture of networks over the same variables."""

    def __init__(self, children: Iterable[SpnNode], weights: ArrayLike | CredalSet) -> None:
        super().__init__(children)
        self.weights = as_set(weights)
        if len(self.weights.centre) != len(self.children):
            raise InputError(
                f"a sum has {len(self.children)} children and {len(self.weights.centre)} weights."
            )
        for position, child in enumerate(self.children):
            if child.scope != self.scope:
                raise InputError(
                    "the children of a sum must cover the same variables: "
                    f"child {position} lacks {sorted(self.scope - child.scope)}."
                )


class Product(_Inner):
    """Independent networks over disjoint variables."""

    def __init__(self, children: Iterable[SpnNode]) -> None:
        super().__init__(children)
        seen: set[int] = set()
        for child in self.children:
            if seen & child.scope:
                raise InputError(
                    "the children of a product must cover disjoint variables: "
                    f"{sorted(seen & child.scope)} appear twice."
                )
            seen |= child.scope


def walk(root: SpnNode) -> list[SpnNode]:
    """Returns each node once, children before their parents."""
    seen: set[SpnNode] = set()

    def visit(node: SpnNode) -> Iterator[SpnNode]:
        if node not in seen:
            seen.add(node)
            for child in node.children:
                yield from visit(child)
            yield node

    return list(visit(root))


def _index(value: int, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise InputError(f"{name} is a whole number from 0, not {value!r}.")
    return int(value)
