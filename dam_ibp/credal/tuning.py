"""Tunes a learnt network's weights to predict the class (after Gens and Domingos 2012).

LearnSPN models every column equally well, and counts the evidence of correlated columns twice.
Tuning maximises `sum log S(class | row)`, less a quadratic penalty on how far the log-weights
move. The result is still a normalised tree, so every bound applies to it as it did before.
"""

import numpy as np
from scipy import optimize

from dam_ibp.credal.evidence import Evidence, Ints
from dam_ibp.credal.nodes import (
    Categorical,
    DiscreteLeaf,
    Gaussian,
    Histogram,
    Node,
    Product,
    Sum,
    walk,
)
from dam_ibp.credal.propagation import End, Pass
from dam_ibp.credal.structure import one_hot
from dam_ibp.credal.weights import Floats

_BATCH = 4096


def tune(root: Sum, rows: Floats, labels: Ints, steps: int, penalty: float) -> Node:
    """Returns `root`, as `structure.learn` built it, after at most `steps` of L-BFGS."""
    objective = Objective(root, rows, labels, penalty)
    result = optimize.minimize(
        objective,
        np.zeros(objective.size),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "maxfun": 2 * steps},
    )
    return objective.network(result.x)


class Objective:
    """The loss and its gradient, as a function of `size` moves in the log-weights.

    A leaf's move has a part of its own, and a part in common with the leaves over the same
    variable in the same class. The common part lets small clusters learn from each other.
    Gaussians do not move. Bin widths are left out, as a column's leaves all have the same ones.
    """

    def __init__(self, root: Sum, rows: Floats, labels: Ints, penalty: float) -> None:
        self.root, self.penalty, self.count = root, penalty, len(rows)
        nodes = walk(root)
        self.inner = [node for node in nodes if node.children]
        products = [node for node in nodes if isinstance(node, Product)]
        self.products: dict[Node, int] = {node: index for index, node in enumerate(products)}
        weighted = [node for node in nodes if isinstance(node, Sum | DiscreteLeaf)]
        self.initial = np.log(np.concatenate([node.weights.centre for node in weighted]))
        self.lengths = np.array([len(node.weights.centre) for node in weighted])
        self.starts = self.lengths.cumsum() - self.lengths
        self.slots: dict[Node, slice] = {
            node: slice(start, start + length)
            for node, start, length in zip(weighted, self.starts, self.lengths, strict=True)
        }

        # The leaves under all the products form one matrix, [values, products], so that one
        # multiplication by the one-hot rows evaluates them all.
        examples = {node.variable: node for node in weighted if not isinstance(node, Sum)}
        sizes = np.array([len(leaf.weights.centre) for leaf in examples.values()], dtype=np.intp)
        offsets = dict(zip(examples, sizes.cumsum() - sizes, strict=True))
        self.shape = (int(sizes.sum()), len(products))
        cells = [
            (self.slots[leaf].start + code, offsets[leaf.variable] + code, self.products[node], k)
            for k, branch in enumerate(root.children)
            for node in walk(branch)
            for leaf in node.children
            if isinstance(leaf, DiscreteLeaf)
            for code in range(len(leaf.weights.centre))
        ]
        self.slot, self.value, self.product, label = np.array(cells, np.intp).reshape(-1, 4).T
        self.common = label * self.shape[0] + self.value
        self.size = len(self.initial) + len(root.children) * self.shape[0]

        self.batches = []
        for start in range(0, len(rows), _BATCH):
            evidence = Evidence(rows[start : start + _BATCH])
            codes = np.array([evidence.codes(leaf) for leaf in examples.values()], dtype=np.intp)
            seen = one_hot(codes.reshape(-1, len(evidence)).T, sizes)
            self.batches.append((seen, self._gaussians(evidence), labels[start : start + _BATCH]))

    def __call__(self, moves: Floats) -> tuple[float, Floats]:
        log_weights = self._log_weights(moves)
        matrix = np.zeros(self.shape)
        matrix[self.value, self.product] = log_weights[self.slot]
        loss, slope, matrix_slope = 0.0, np.zeros_like(log_weights), np.zeros(self.shape)
        for seen, gaussians, labels in self.batches:
            leaves = np.ascontiguousarray((seen @ matrix).T)
            for product, value in gaussians.items():
                leaves[product] += value
            batch_loss, flows = self._backpropagate(leaves, labels, log_weights, slope)
            loss += batch_loss
            matrix_slope += seen.T @ flows.T
        slope[self.slot] = matrix_slope[self.value, self.product]
        slope -= np.exp(log_weights) * np.add.reduceat(slope, self.starts).repeat(self.lengths)
        common = np.bincount(self.common, slope[self.slot], minlength=self.size - len(slope))
        gradient = np.concatenate([slope, common], dtype=float) + self.penalty * moves
        loss += self.penalty * float(moves @ moves) / 2
        return loss / self.count, gradient / self.count

    def network(self, moves: Floats) -> Node:
        weights = np.exp(self._log_weights(moves))

        def rebuild(node: Node) -> Node:
            if isinstance(node, Product):
                return Product(map(rebuild, node.children))
            if isinstance(node, Sum):
                return Sum(map(rebuild, node.children), weights[self.slots[node]])
            if isinstance(node, Histogram):
                return Histogram(node.variable, node.edges, weights[self.slots[node]])
            if isinstance(node, Categorical):
                return Categorical(node.variable, weights[self.slots[node]])
            return node

        return rebuild(self.root)

    def _log_weights(self, moves: Floats) -> Floats:
        own, common = np.split(moves, [len(self.initial)])
        logits = self.initial + own
        logits[self.slot] += common[self.common]
        return logits - np.logaddexp.reduceat(logits, self.starts).repeat(self.lengths)

    def _gaussians(self, evidence: Evidence) -> dict[int, Floats]:
        """Returns the log-value of the Gaussians under each product that has any."""
        upward = Pass(evidence, np.zeros(len(evidence)), shared=())
        return {
            index: upward.log_value(Product(leaves), End.CENTRE)
            for product, index in self.products.items()
            if (leaves := [leaf for leaf in product.children if isinstance(leaf, Gaussian)])
        }

    def _backpropagate(
        self, leaves: Floats, labels: Ints, log_weights: Floats, slope: Floats
    ) -> tuple[float, Floats]:
        """Returns the loss and its gradient in `leaves`. Adds the sums' gradients to `slope`."""
        values: dict[Node, Floats] = {}
        shares: dict[Node, Floats] = {}
        for node in self.inner:
            below = [values[child] for child in node.children if child.children]
            if isinstance(node, Sum):
                terms = np.stack(below) + log_weights[self.slots[node], None]
                top = terms.max(axis=0)
                scaled = np.exp(terms - top)
                total = scaled.sum(axis=0)
                values[node], shares[node] = top + np.log(total), scaled / total
            else:
                values[node] = sum(below, leaves[self.products[node]])
        # The root came last, so its terms are the classes.
        truth = labels == np.arange(len(terms))[:, None]
        loss = values[self.root].sum() - terms[truth].sum()

        flows = np.empty_like(leaves)

        def descend(node: Node, flow: Floats) -> None:
            slope[self.slots[node]] += flow.sum(axis=1)
            for product, part in zip(node.children, flow, strict=True):
                flows[self.products[product]] = part
                for child in product.children:
                    if isinstance(child, Sum):
                        descend(child, part * shares[child])

        descend(self.root, shares[self.root] - truth)
        return loss, flows
