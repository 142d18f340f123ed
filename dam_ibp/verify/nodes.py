"""What a model offers to branch and bound."""

from typing import NamedTuple, Protocol

import numpy as np


class Nodes(NamedTuple):
    """Each node holds the reductions that delete some of its free words from its anchor."""

    keep: np.ndarray  # the anchors, [nodes, words]
    free: np.ndarray  # [nodes, words]
    least: np.ndarray  # how many of them go, from 1, [nodes]
    most: np.ndarray


class NodeBounds(NamedTuple):
    """Two bounds on the confidence of the reductions below each node, rounding included.

    One is `upper`. The other is `constant` plus the `gains` of the free words that are deleted.
    """

    upper: np.ndarray  # [nodes]
    constant: np.ndarray  # [nodes]
    gains: np.ndarray  # [nodes, words]
    blame: np.ndarray  # each free word's share of the bounds' slack, [nodes, words]


class NodeBounder(Protocol):
    def __call__(self, nodes: Nodes) -> NodeBounds: ...

    def cost(self, free: int) -> float:
        """What bounding a node with so many free words is charged, in reductions scored."""
