"""What a model offers to branch and bound."""

from typing import NamedTuple, Protocol

import numpy as np


class Nodes(NamedTuple):
    """Each node is a reduction, its anchor, with those that also delete some of its free words."""

    keep: np.ndarray  # the anchors, [nodes, words]
    free: np.ndarray  # [nodes, words]
    most: np.ndarray  # how many more words may go, [nodes]


class NodeBounds(NamedTuple):
    anchor: np.ndarray  # its confidence, [nodes]
    upper: np.ndarray  # a bound on the confidence of the reductions below it, [nodes]
    blame: np.ndarray  # each free word's share of the bound's slack, [nodes, words]


class NodeBounder(Protocol):
    @property
    def cells(self) -> int: ...

    def __call__(self, nodes: Nodes, affine: bool) -> NodeBounds: ...
