"""The pass from the leaves to the root, for precise values and for their extremes.

Everything is in logs, as a product of 500 columns underflows. Each set of weights K is widened to
`(1 - epsilon) K + epsilon simplex`, and each node takes its extreme on its own. That is exact on a
tree. A node with two parents may take other weights for each, which can only widen the bounds.
"""

import enum
import math
from collections.abc import Container, Iterable, Mapping

import numpy as np

from dam_ibp.credal.spn import nodes
from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.spn.credal_sets import CredalSet
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.nodes import DiscreteLeaf, Product, SpnNode, Sum
from dam_ibp.credal.spn.signed_logs import Signed, log
from dam_ibp.credal.spn.stacked_sums import MIN_EPSILON, Stack


class End(enum.Enum):
    """Which value of a node is wanted."""

    LOWER = "lower"
    CENTRE = "centre"
    UPPER = "upper"


class Pass:
    """One pass over some evidence, which computes only the values that are asked for.

    Args:
        epsilon: `[rows]`.
        shared: the nodes with several parents, whose values are worth keeping.
        stacks: a quicker way to the children of some sums.
    """

    def __init__(
        self,
        evidence: EvidenceRows,
        epsilon: Floats,
        shared: Container[SpnNode],
        stacks: Mapping[SpnNode, Stack],
    ) -> None:
        self._evidence, self._shared, self._stacks = evidence, shared, stacks
        self._epsilon, self._log_epsilon, self._log_kept = epsilon, log(epsilon), log(1 - epsilon)
        self._values: dict[tuple[SpnNode, End], Floats] = {}
        self._factors: dict[tuple[SpnNode, SpnNode, End], Floats] = {}

    def log_value(self, node: SpnNode, end: End) -> Floats:
        """Returns the log of the node's least, precise or greatest value, `[rows]`."""
        if (node, end) in self._values:
            return self._values[node, end]
        if isinstance(node, DiscreteLeaf):
            value = self._discrete(node, end)
        elif isinstance(node, Product):
            value = self.log_product(node.children, end)
        elif isinstance(node, Sum):
            value = self._sum(node.weights, self._children(node, end), end)
        elif isinstance(node, nodes.Gaussian):
            value = self._gaussian(node, end)
        else:
            assert isinstance(node, nodes.Indicator)
            values = self._evidence.rows[:, node.variable]
            value = np.where(np.isnan(values) | (values == node.value), 0.0, -np.inf)
        if node in self._shared:
            self._values[node, end] = value
        return value

    def minimum(self, root: SpnNode, variable: int, utility: Floats) -> Signed:
        """Returns the least `sum_x utility[x] S(x, evidence)`, `[queries, rows]`.

        The maximum is minus the minimum for `-utility`.

        Args:
            utility: `[categories of variable, queries, rows]`. The last axis may be 1.
        """
        shape = (*utility.shape[:2], len(self._evidence))
        utilities = Signed(*(np.broadcast_to(part, shape) for part in Signed.of(utility)))
        done: dict[SpnNode, Signed] = {}

        def visit(node: SpnNode) -> Signed:
            if node in done:
                return done[node]
            if isinstance(node, Product):
                holder = _holder(node, variable)
                value = self._signed_product(node, holder, visit(holder))
            elif isinstance(node, Sum):
                parts = zip(*[visit(child) for child in node.children], strict=True)
                value = self._signed_sum(node.weights, Signed(*map(np.stack, parts)))
            elif isinstance(node, nodes.Categorical):
                value = self._signed_sum(node.weights, utilities)
            else:
                assert isinstance(node, nodes.Indicator)
                value = Signed(utilities.gain[node.value], utilities.loss[node.value])
            if node in self._shared:
                done[node] = value
            return value

        return visit(root)

    def _children(self, node: Sum, end: End) -> Floats:
        if stack := self._stacks.get(node):
            if end is End.CENTRE or not self._epsilon.any():
                return stack.centre(self._evidence)
            if ((self._epsilon >= MIN_EPSILON) & (self._epsilon < 1)).all():
                bound = stack.lower if end is End.LOWER else stack.upper
                return bound(self._evidence, self._epsilon)
        return np.stack([self.log_value(child, end) for child in node.children])

    def _discrete(self, leaf: DiscreteLeaf, end: End) -> Floats:
        codes = self._evidence.codes(leaf)
        if end is End.CENTRE or len(leaf.weights.centre) == 1:
            return leaf.tables.log_centre[codes]
        # The contaminating mass goes all to another value, or all to the one observed.
        if end is End.LOWER:
            missing = np.isnan(self._evidence.rows[:, leaf.variable])
            return leaf.tables.log_lower[codes] + np.where(missing, 0.0, self._log_kept)
        return log(leaf.tables.upper[codes] + self._epsilon * leaf.tables.headroom[codes])

    def _gaussian(self, leaf: nodes.Gaussian, end: End) -> Floats:
        shift = {End.LOWER: leaf.radius, End.CENTRE: 0.0, End.UPPER: -leaf.radius}[end]
        distance = np.maximum(abs(self._evidence.rows[:, leaf.variable] - leaf.mean) + shift, 0)
        with np.errstate(over="ignore"):
            value = -np.square(distance / leaf.std) / 2 - math.log(leaf.std * math.tau**0.5)
        return np.where(np.isnan(distance), 0.0, value)

    def log_product(self, factors: Iterable[SpnNode], end: End) -> Floats:
        """Returns the sum of the factors' `log_value`, `[rows]`."""
        total = np.zeros(len(self._evidence))
        for factor in factors:
            total += self.log_value(factor, end)
        return total

    def _sum(self, weights: CredalSet, children: Floats, end: End) -> Floats:
        if end is End.CENTRE:
            return _log_total(log(weights.centre)[:, None] + children, axis=0)
        extreme = np.min if end is End.LOWER else np.max
        candidates = weights.candidates(children if end is End.LOWER else -children)
        own = extreme(_log_total(log(candidates) + children, axis=1), axis=0)
        return self._contaminate(own, extreme(children, axis=0))

    def _signed_product(self, node: Product, holder: SpnNode, value: Signed) -> Signed:
        """Scales a positive value by the other factors' lower end, a negative by their upper."""
        negative = value.gain < value.loss
        scale = np.zeros(negative.shape)
        # With one branch per class the sign is the same in every row, and one end is never needed.
        for end, rows in ((End.UPPER, negative), (End.LOWER, ~negative & (value.gain > -np.inf))):
            if rows.any():
                np.copyto(scale, self._other_factors(node, holder, end), where=rows)
        return Signed(value.gain + scale, value.loss + scale)

    def _signed_sum(self, weights: CredalSet, children: Signed) -> Signed:
        rank = children.rank()
        candidates = log(weights.candidates(rank))
        own = Signed(*(np.logaddexp.reduce(candidates + part, axis=1) for part in children))
        best = own.rank().argmin(axis=0) if len(candidates) > 1 else np.zeros(rank.shape[1:], int)
        return Signed(*map(self._contaminate, own.pick(best), children.pick(rank.argmin(axis=0))))

    def _contaminate(self, own: Floats, child: Floats) -> Floats:
        return np.logaddexp(self._log_kept + own, self._log_epsilon + child)

    def _other_factors(self, node: Product, holder: SpnNode, end: End) -> Floats:
        """The factors without the queried variable, which are the same for every utility."""
        if (node, holder, end) not in self._factors:
            others = [child for child in node.children if child is not holder]
            self._factors[node, holder, end] = self.log_product(others, end)
        return self._factors[node, holder, end]


def _log_total(logs: Floats, axis: int) -> Floats:
    """`np.logaddexp.reduce`, with one logarithm for all the terms."""
    top = logs.max(axis=axis, keepdims=True)
    top[top == -np.inf] = 0
    return log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)


def _holder(node: Product, variable: int) -> SpnNode:
    return next(child for child in node.children if variable in child.scope)
