"""Worst-case bounds on float64 rounding, carried through the network as errors.

A sum of n products errs by at most `gamma * sum |product|` with `gamma = n * 2**-53`, in any order
of summation. An error e before a dense layer is at most `e |W|` after it. Softplus multiplies it by
its slope, which is below its value and below 1. Nothing assumes that errors cancel, and an overflow
gives an infinite or NaN error, which no verdict survives. So callers silence NumPy's warnings.

An item is one pair of a group, or one reduction or node of a pair.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.arithmetic import product
from dam_ibp.models.dam.tail import Activations, AlignedPair, Dense, Tail


def gamma(terms: int) -> float:
    """The 16 spare roundings cover a bias, second-order terms, and exp and log to 4 ulps."""
    return (terms + 16) * 2.0**-53


class Rounding(NamedTuple):
    """What the errors of one pair's reductions and bounds have in common.

    For a group of pairs, each array has one more axis in front.
    """

    unit: float
    rows: np.ndarray  # how many the pair has, [1]
    growth: np.ndarray  # covers what is beyond the first order in the errors of its scores, [1]
    most_moved: np.ndarray  # of a row's attention, whatever its weights are, [1]
    first_error: np.ndarray  # what G's first layer leaves in its second, [units]
    largest: np.ndarray  # that G's second layer can be, before softplus
    value_range: np.ndarray  # how far all attention, if moved, would move it
    terms_error: np.ndarray  # of what v2 and the bias add to H's first layer
    terms_size: np.ndarray

    def of_pair(self, at: int) -> "Rounding":
        return Rounding(self.unit, *(each[at] for each in self[1:]))

    @classmethod
    def of_group(cls, pairs: Sequence["Rounding"]) -> "Rounding":
        units, *arrays = zip(*pairs, strict=True)
        return cls(max(units), *map(np.array, arrays))

    def largest_compared(self) -> np.ndarray:
        """A crude bound on the sum of G's outputs, and on any box around it."""
        return (self.largest + 1) * self.rows


def rounding_of(
    tail: Tail,
    pairs: AlignedPair,
    alpha: np.ndarray,
    score_errors: np.ndarray,
    first_error: np.ndarray,
) -> Rounding:
    """For a group. `alpha` is each word's attention over the rows, `[pairs, words, rows]`."""
    (count, rows, words), units = pairs.scores.shape, len(first_error)
    size, ranges = np.ones((count, units)), []
    for vectors in (pairs.values, pairs.staying):
        lowest, highest = vectors.min(1), vectors.max(1)
        size += np.maximum(-lowest, highest)
        ranges.append(highest - lowest)
    before = np.stack([np.broadcast_to(first_error, size.shape), size, *ranges])
    first_error, largest, value_range, staying_range = _spread(tail.compare, before)
    largest += np.abs(tail.compare.bias)
    unit, worst = gamma(max(rows, words, units)), score_errors.max((1, 2))[:, None]
    growth, unknown = np.exp(4 * worst), np.zeros(0)
    most_moved = np.fmin(2 * worst * growth, 1)
    known = unit, np.full((count, 1), rows), growth, most_moved, first_error, largest

    # No deletion changes g_j, which attends over the other sentence.
    across, total = Rounding(*known, staying_range, unknown, unknown), pairs.compared.sum(1)
    error = _summed(across, total, moved_attention(across, alpha, score_errors.mT), words, unit)
    size = _spread(tail.reduced_half, total) + np.abs(tail.staying_half.bias)
    return Rounding(*known, value_range, _spread(tail.reduced_half, error), size)


def moved_attention(
    rounding: Rounding, weights: np.ndarray, score_errors: np.ndarray
) -> np.ndarray:
    """The most attention that the scores' errors can move in any row, `[items, 1]`.

    An error d in the score of a word with weight w moves w (1 - w) d of the attention, to first
    order. `weights` is `[items, rows, words]`.
    """
    first_order = np.vecdot(weights * (1 - weights) + rounding.unit, score_errors)
    # The limit holds whatever the share is, and so also for NaN.
    return np.fmin(_greatest(first_order) * rounding.growth, 1)


def error_of(
    tail: Tail, rounding: Rounding, activations: Activations, moved: np.ndarray, unit: float
) -> np.ndarray:
    """Bounds how far each item's log-odds, by any of our passes, are from real arithmetic's."""
    compared, hidden, features = activations
    error = _spread(tail.staying_half, _summed(rounding, compared, moved, rounding.rows, unit))
    error += rounding.terms_error + unit * rounding.terms_size
    # A bound takes for 0 the units whose softplus is less than the rounding error of 1.
    dead = unit * np.exp(_greatest(error))
    error = error_after(tail.aggregate, hidden, activated(hidden, error, unit) + dead, unit)
    error = error_after(tail.classify, features, activated(features, error, unit), unit)
    # The log-odds move by at most the errors of two logits.
    return 2 * error.max(-1) + unit


def error_of_bounds(
    tail: Tail, rounding: Rounding, peaks: Activations, moved: np.ndarray, steps: int
) -> np.ndarray:
    """For bounds whose boxes end at `peaks`.

    Args:
        moved: the share of a row's attention that they may have put on the wrong words.
        steps: how many times one forward pass's own rounding their arithmetic may add.
    """
    return error_of(tail, rounding, peaks, moved, rounding.unit * steps)


def error_after(layer: Dense, size: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after a dense layer, for inputs of at most `size`."""
    return _spread(layer, error + unit * size) + unit * np.abs(layer.bias)


def activated(outputs: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after softplus. Within e of x, its slope is at most `softplus(x) * exp(e)`."""
    growth = np.exp(2 * _greatest(error))
    return np.fmin((outputs + unit) * growth, 1) * error + unit * (outputs + 1)


def _summed(
    rounding: Rounding, total: np.ndarray, moved: np.ndarray, rows: np.ndarray | int, unit: float
) -> np.ndarray:
    """The error of `total` `[items, units]`, the sum of G's outputs over the rows."""
    # The kernel's forward pass takes six sums in turn, from the scores to G's second layer.
    error = moved * rounding.value_range + (rounding.first_error + 6 * unit * rounding.largest)
    slope = np.fmin((total + unit * rows) * np.exp(2 * _greatest(error)), rows)
    return slope * error + 3 * unit * (total + rows)


def _spread(layer: Dense, radius: np.ndarray) -> np.ndarray:
    """At least `radius |W|`, for a radius of 0 or more.

    It is taken in float32, and rounded up by the worst case: a sum of terms of one sign errs by a
    share of itself, or by underflow.
    """
    rough = product((radius + 1e-25).astype(np.float32), layer.magnitudes)
    return rough * np.float64(1 + (len(layer.kernel) + 4) * 2.0**-23) + 1e-30


def _greatest(errors: np.ndarray) -> np.ndarray:
    """Of each item, `[items, 1]`. NaN if one of its errors is."""
    return errors.max(-1, keepdims=True)
