"""Bounds the nodes of one pair with the compiled kernel, and allows for its rounding."""

import dataclasses
import functools
import math

import numpy as np

from dam_ibp.models.dam.kernel.arrays import Layer, Layers
from dam_ibp.models.dam.kernel.bound import Found, bound_nodes
from dam_ibp.models.dam.rounding import Rounding
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail, with_null
from dam_ibp.verify.bounds import NodeBounds, Nodes

# Directions, one for each row and free word: so many take about 100 MB.
_MAX_DIRECTIONS = 50_000
# A bound does the work of this many forward passes, and of one more for each free word.
_ROUNDING_STEPS = 8


@dataclasses.dataclass(frozen=True)
class Relaxation:
    """A `NodeBounder` for the log-odds of `target` against `rivals`."""

    tail: Tail
    pair: AlignedPair
    rounding: Rounding
    target: int
    rivals: tuple[int, ...]

    def cost(self, free: int) -> float:
        return 4 + free / 4 if free * len(self.pair.scores) <= _MAX_DIRECTIONS else math.inf

    def __call__(self, nodes: Nodes) -> NodeBounds:
        keep, free = with_null(nodes.keep, True), with_null(nodes.free, False)
        layers, count = self._layers, len(keep)
        units, rivals = layers.margins.kernel.shape
        found = Found(
            margins=np.zeros((count, 3, rivals)),
            slack=np.zeros(count),
            gains=np.zeros(keep.shape),
            blame=np.zeros(keep.shape),
            peaks=np.zeros((3, count, units)),
        )
        sizes = nodes.min_deleted.astype(np.intp), nodes.max_deleted.astype(np.intp)
        bound_nodes(layers, self.pair, keep, free, *sizes, found)
        with np.errstate(all="ignore"):
            steps = _ROUNDING_STEPS + int(free.sum(1).max())
            error = self.rounding.of_bounds(Activations(*found.peaks), True, steps)
            anchor, _, upper = _log_odds(found.margins).T + error
            return NodeBounds(upper, anchor + found.slack, found.gains[:, 1:], found.blame[:, 1:])

    @functools.cached_property
    def _layers(self) -> Layers:
        compare, staying_half, _, aggregate, last = self.tail
        rivals = list(self.rivals)
        margins = last.kernel[:, [self.target]] - last.kernel[:, rivals]
        return Layers(
            Layer(compare.kernel, compare.bias),
            Layer(staying_half.kernel, staying_half.bias),
            Layer(aggregate.kernel, aggregate.bias),
            Layer(np.ascontiguousarray(margins), last.bias[self.target] - last.bias[rivals]),
            compare.float32_kernel,
            compare.magnitudes,
            staying_half.transposed,
        )


def _log_odds(margins: np.ndarray) -> np.ndarray:
    finite = np.isfinite(margins).all(-1)
    return np.where(finite, -np.logaddexp.reduce(-margins, -1), np.nan)
