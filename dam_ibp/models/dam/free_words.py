"""The words that the nodes of branch and bound may still delete."""

import numpy as np

from dam_ibp.models.dam.tail import attention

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

    def __init__(
        self, scores: np.ndarray, keep: np.ndarray, free: np.ndarray, most: np.ndarray
    ) -> None:
        self.keep, self.free, self.fixed, self.most = keep, free, keep & ~free, most
        counts = free.sum(1)
        self.limited = bool((most < counts).any())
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
        """Of `[nodes, any, free]`, over the words that may go at once: `[nodes, any, 1]`."""
        terms = np.maximum(terms, 0)
        if self.limited:
            last = np.arange(terms.shape[-1])[::-1] < self.most[:, None]
            terms = np.sort(terms) * last[:, None]
        return terms.sum(-1, keepdims=True)
