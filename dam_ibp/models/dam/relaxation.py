"""Bounds the nodes of one pair with the compiled kernel, and allows for its rounding."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from dam_ibp.models.dam.merged import MergedPair
from dam_ibp.models.dam.rounding import error_of_bounds
from dam_ibp.models.dam.tail import Activations, Dense, Tail, with_null
from dam_ibp.verify.bounds import NodeBounds, Nodes

# Directions, one for each row and free word: so many take about 100 MB.
_MAX_DIRECTIONS = 50_000
# A bound does the work of this many forward passes, and of one more for each free word.
_ROUNDING_STEPS = 8


@dataclasses.dataclass(frozen=True)
class Relaxation:
    """A `NodeBounder` for the log-odds of `target` against `rivals`."""

    tail: Tail
    merged: Callable[[], MergedPair]  # called late, as it loads the kernel
    rows: int
    target: int
    rivals: tuple[int, ...]

    def cost(self, free: int) -> float:
        return 4 + free / 4 if free * self.rows <= _MAX_DIRECTIONS else math.inf

    def __call__(self, nodes: Nodes) -> NodeBounds:
        from dam_ibp.models.dam.kernel.bound import KernelBounds, bound_nodes

        keep, free = with_null(nodes.keep, True), with_null(nodes.free, False)
        tail, count, (pair, kinds, rounding) = self._with_margins, len(keep), self.merged()
        units, rivals = tail.classify.kernel.shape
        found = KernelBounds(
            margins=np.zeros((count, 3, rivals)),
            slack=np.zeros(count),
            gains=np.zeros((count, len(pair.values))),
            blame=np.zeros((count, len(pair.values))),
            peaks=np.zeros((3, count, units)),
        )
        sizes = nodes.min_deleted.astype(np.intp), nodes.max_deleted.astype(np.intp)
        bound_nodes(tail, pair, kinds, keep, free, *sizes, found)
        steps = _ROUNDING_STEPS + int(free.sum(1).max())
        gains, blame = (
            np.where(nodes.free, each[:, kinds[1:]], 0) for each in (found.gains, found.blame)
        )
        with np.errstate(all="ignore"):
            error = error_of_bounds(self.tail, rounding, Activations(*found.peaks), True, steps)
            anchor, _, upper = _log_odds(found.margins).T + error
            return NodeBounds(upper, anchor + found.slack, gains, blame)

    @functools.cached_property
    def _with_margins(self) -> Tail:
        (kernel, bias, _), target, rivals = self.tail.classify, [self.target], list(self.rivals)
        margins = Dense.of(kernel[:, target] - kernel[:, rivals], bias[target] - bias[rivals])
        return self.tail._replace(classify=margins)


def _log_odds(margins: np.ndarray) -> np.ndarray:
    finite = np.isfinite(margins).all(-1)
    return np.where(finite, -np.logaddexp.reduce(-margins, -1), np.nan)
