"""Logits, and the confidence that they give."""

from typing import NamedTuple

import numpy as np


class Logits(NamedTuple):
    """A model's output on some texts, and how far rounding may have moved each confidence."""

    values: np.ndarray  # [texts, classes]
    error: np.ndarray  # [texts]

    def row(self, index: int) -> "Logits":
        return Logits(self.values[index : index + 1], self.error[index : index + 1])


def confidence(logits: np.ndarray, target: int) -> np.ndarray:
    """The log-odds `z_y - logsumexp(other z)` of the class y, for logits `[..., classes]`.

    It is NaN if any logit is not finite.

    >>> confidence(np.log([[0.6, 0.3, 0.1]]), 0).round(3)
    array([0.405])
    """
    with np.errstate(invalid="ignore", over="ignore"):
        # Differences first: a logarithm would be lost beside huge logits.
        rivals = logits[..., np.arange(logits.shape[-1]) != target] - logits[..., target, None]
        return np.where(np.isfinite(rivals).all(-1), -np.logaddexp.reduce(rivals, -1), np.nan)
