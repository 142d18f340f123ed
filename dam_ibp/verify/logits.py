"""Logits, and the log-odds that they give."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Logits(NamedTuple):
    """A model's output on some texts, and how far rounding may have moved any log-odds."""

    values: np.ndarray  # [texts, classes]
    error: np.ndarray  # [texts]

    def row(self, index: int) -> "Logits":
        return Logits(self.values[index : index + 1], self.error[index : index + 1])


def log_odds(logits: np.ndarray, target: int, rivals: Sequence[int]) -> np.ndarray:
    """`z_target - logsumexp(z_rivals)`, for logits `[..., classes]`. NaN unless all are finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        # Subtract first: a logarithm would be lost beside huge logits.
        leads = logits - logits[..., target, None]
        odds = -np.logaddexp.reduce(leads[..., list(rivals)], -1)
        return np.where(np.isfinite(leads).all(-1), odds, np.nan)


def confidence(logits: np.ndarray, target: int) -> np.ndarray:
    """The log-odds of a class against all the others.

    >>> confidence(np.log([[0.6, 0.3, 0.1]]), 0).round(3)
    array([0.405])
    """
    return log_odds(logits, target, others(target, logits.shape[-1]))


def probability(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


def top_probability(logits: np.ndarray) -> np.ndarray:
    """That of the predicted class, for finite logits `[..., classes]`."""
    return 1 / np.exp(logits - logits.max(-1, keepdims=True)).sum(-1)


def others(target: int, classes: int) -> tuple[int, ...]:
    return (*range(target), *range(target + 1, classes))
