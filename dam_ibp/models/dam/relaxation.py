"""Bounds the nodes of one pair with the compiled kernel, and allows for its rounding."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from dam_ibp.models.dam.merged import MergedPair
from dam_ibp.models.dam.rounding import Rounding, error_of_bounds
from dam_ibp.models.dam.tail import Activations, Dense, Tail
from dam_ibp.verify.bounds import NodeBounds, Nodes
from dam_ibp.verify.goal import Goal

# Directions, one for each row and free word: so many take about 100 MB.
_MAX_DIRECTIONS = 50_000
# A bound does the work of this many forward passes, and of one more for each free word.
_ROUNDING_STEPS = 8
# The kernel carries the scores' errors in its boxes, as the worst case of each layer would make
# whole nats of them. That leaves its own differences of scores, which matter only up to 750.
_MOVED_WITHIN = np.array([2.0**-42])
# The kernel stops once a bound is this far below the limit, which is far more than rounding adds.
_SPARE = 0.01
# An error below this may stand in for a smaller one, as it seldom keeps a node open.
_SMALL_ERROR = _SPARE / 5


class NodeErrors:
    """The errors of one pair's nodes. An error rises with each peak, so one can serve for many."""

    def __init__(self, tail: Tail) -> None:
        self._tail, self._peaks, self._error = tail, np.array(-np.inf), np.zeros(1)

    def __call__(self, rounding: Rounding, peaks: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Takes the kernel's `peaks`, and the marks `[nodes, units]` of the free units."""
        if self._error < _SMALL_ERROR and not (peaks <= self._peaks).all():
            self._peaks = np.maximum(self._peaks, 2 * peaks.max(1, keepdims=True) + 0.01)
            self._error = self._at(rounding, self._peaks, free.shape[1])
        if self._error < _SMALL_ERROR and math.isfinite(rounding.unit):
            return self._error
        return self._at(rounding, peaks, int(free.sum(1).max()))

    def _at(self, rounding: Rounding, peaks: np.ndarray, free: int) -> np.ndarray:
        steps = _ROUNDING_STEPS + free
        return error_of_bounds(self._tail, rounding, Activations(*peaks), _MOVED_WITHIN, steps)


@dataclasses.dataclass(frozen=True)
class Relaxation:
    """A `NodeBounder` for a goal with one target. `each_target` is for one with a single rival."""

    tail: Tail
    merged: Callable[[], MergedPair]  # called late, as it loads the kernel
    rows: int
    goal: Goal
    errors: NodeErrors

    def cost(self, free: int) -> float:
        return 4 + free / 4 if free * self.rows <= _MAX_DIRECTIONS else math.inf

    def __call__(self, nodes: Nodes) -> NodeBounds:
        upper, constant, gains, blame = self.each_target(nodes)
        return NodeBounds(upper[:, 0], constant[:, 0], gains[:, 0], blame)

    def each_target(self, nodes: Nodes) -> NodeBounds:
        """All but the blame have the goal's targets for their second axis."""
        from dam_ibp.models.dam.kernel.bound import KernelBounds, bound_nodes

        tail, merged, count = self._with_margins, self.merged(), len(nodes.keep)
        (units, margins), targets = tail.classify.kernel.shape, len(self.goal.targets)
        keep, free = merged.counts(nodes.keep), merged.counts(nodes.free, null=0)
        found = KernelBounds(
            margins=np.zeros((count, 3, margins)),
            slack=np.zeros((count, targets)),
            gains=np.zeros((count, targets, keep.shape[1])),
            blame=np.zeros(keep.shape),
            peaks=np.zeros((3, count, units)),
        )
        counts = keep.astype(float), free.astype(float)
        sizes = nodes.min_deleted.astype(np.intp), nodes.max_deleted.astype(np.intp)
        moved, enough = merged.rounding.most_moved.item(), self.goal.proof_below - _SPARE
        bound_nodes(tail, merged.pair, *counts, *sizes, moved, enough, found)
        gains = np.where(nodes.free[:, None], found.gains[..., merged.kinds], 0)
        blame = np.where(nodes.free, found.blame[:, merged.kinds], 0)
        with np.errstate(all="ignore"):
            error = self.errors(merged.rounding, found.peaks, nodes.free)[:, None]
            odds = _log_odds(found.margins.reshape(count, 3, targets, -1))
            return NodeBounds(odds[:, 2] + error, odds[:, 0] + error + found.slack, gains, blame)

    @functools.cached_property
    def _with_margins(self) -> Tail:
        kernel, bias, _ = self.tail.classify
        targets, rivals = list(self.goal.targets), list(self.goal.rivals)
        margins = Dense.of(kernel[:, targets] - kernel[:, rivals], bias[targets] - bias[rivals])
        return self.tail._replace(classify=margins)


def _log_odds(margins: np.ndarray) -> np.ndarray:
    finite = np.isfinite(margins).all(-1)
    return np.where(finite, -np.logaddexp.reduce(-margins, -1), np.nan)
