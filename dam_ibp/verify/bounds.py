"""What a model may know about many reductions without scoring them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from dam_ibp.verify.goal import Goal
from dam_ibp.verify.perturbations.base import Perturbations


class Nodes(NamedTuple):
    """Each node holds the reductions that delete some of its free units from its anchor."""

    keep: np.ndarray  # the anchors, [nodes, units]
    free: np.ndarray  # [nodes, units]
    min_deleted: np.ndarray  # how many of them go, from 1, [nodes]
    max_deleted: np.ndarray


class NodeBounds(NamedTuple):
    """Two bounds on the goal's value on the reductions below each node, rounding included.

    One is `upper`. The other is `constant` plus the `gains` of the free units that are deleted.
    Either may be infinite.
    """

    upper: np.ndarray  # [nodes]
    constant: np.ndarray  # [nodes]
    gains: np.ndarray  # [nodes, units]
    blame: np.ndarray  # each free unit's share of the slack, which guides splits, [nodes, units]


class NodeBounder(Protocol):
    def __call__(self, nodes: Nodes) -> NodeBounds: ...

    def cost(self, free: int) -> float:
        """What bounding a node with so many free units is charged, in reductions scored."""


class TargetBounder(Protocol):
    def each_target(self, nodes: Nodes) -> NodeBounds:
        """Bounds the goal on each of its targets alone: arrays `[nodes, targets, ...]`."""

    def cost(self, free: int) -> float:
        """What a node with so many free units is charged, and each target adds 1."""


class Explored(NamedTuple):
    """How a model's own tree ended. Unless it `closed` or has a reduction, its work ran out."""

    closed: bool  # whether every reduction is at most the limit
    above: np.ndarray | None  # a reduction that is not, [units]
    nodes: int  # below the root
    work: float  # in reductions scored


class Bounds(NamedTuple):
    """Upper bounds on the value of one goal, which hold for one set of perturbations and no other.

    Attributes:
        upper: bounds them all at once, rounding included.
        nodes: bounds the nodes of branch and bound.
        each_target: does so for all the targets of a goal in one pass.
        ceilings: bounds each of `[reductions, units]` together with all that is below it.
        worst: a batch of those that come closest to `upper`. Each is scored as any other is.
        tree: holds them all to a limit by branching of its own, given the work that it may do.
    """

    goal: Goal
    perturbations: Perturbations
    upper: float | None = None
    nodes: NodeBounder | None = None
    ceilings: Callable[[np.ndarray], np.ndarray] | None = None
    worst: np.ndarray | None = None
    tree: Callable[[float, float], Explored] | None = None
    each_target: TargetBounder | None = None
