"""The words that the nodes of branch and bound may still delete."""

import numpy as np

from dam_ibp.models.dam.tail import attention
from dam_ibp.verify.nodes import Nodes

# Beyond these log-odds against the fixed words, sums of odds could overflow.
_MOST_LOG_ODDS = 600.0


class FreeWords:
    """The free words of some nodes, padded to one number, and the attention that they can get.

    Attributes:
        columns: their indices, `[nodes, free]`. Padding repeats the first.
        real: marks those that are no padding, `[nodes, free]`.
        weights: their attention at the anchor, `[nodes, rows, free]`.
        odds: their attention over that of all fixed words, `[nodes, rows, free]`.
        alone: the most that each can get, which is with the fixed words alone.
        together: the most that they can get between them, `[nodes, rows, 1]`.
        overflows: marks the rows whose `odds` are cut off, `[nodes, rows, 1]`.
    """

    def __init__(self, scores: np.ndarray, nodes: Nodes) -> None:
        """The masks of `nodes` have NULL's column."""
        self.keep, self.free, self._least, self._most = keep, free, least, most = nodes
        self.fixed, counts = keep & ~free, free.sum(1)
        self.limited = bool((most < counts).any() or (least > 1).any())
        self.real = np.arange(counts.max()) < counts[:, None]
        columns = np.argsort(~free, axis=1, kind="stable")[:, : counts.max()]
        self.columns = np.where(self.real, columns, columns[:, :1])
        self.anchor_attention = attention(scores, keep)
        self.fixed_attention = attention(scores, self.fixed)
        real = self.real[:, None]
        self.weights = np.take_along_axis(self.anchor_attention, self.columns[:, None], 2) * real

        top = np.where(self.fixed[:, None], scores, -np.inf).max(-1, keepdims=True)
        above = scores.T[self.columns].transpose(0, 2, 1) - top
        self.overflows = above.max(-1, keepdims=True) > _MOST_LOG_ODDS
        self.odds = np.exp(np.minimum(above, _MOST_LOG_ODDS))
        self.odds *= self.fixed_attention.max(-1, keepdims=True) * real
        total = self.odds.sum(-1, keepdims=True)
        self.alone, self.together = self.odds / (1 + self.odds), total / (1 + total)

    def largest_sum(self, terms: np.ndarray) -> np.ndarray:
        """Bounds the sum of `[nodes, any, free]` over any deletion: `[nodes, any, 1]`."""
        if not self.limited:
            return np.maximum(terms, 0).sum(-1, keepdims=True)
        ranked = np.sort(np.where(self.real[:, None], terms, -np.inf))[..., ::-1]
        least, most = (n[:, None, None] for n in (self._least, self._most))
        taken = np.arange(terms.shape[-1]) < np.where(ranked > 0, most, least)
        # NaN sorts to the front, so it is always taken.
        return ranked.sum(-1, keepdims=True, where=taken)
