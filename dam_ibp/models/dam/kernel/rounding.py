"""Worst-case bounds on float64 rounding, carried through the network as errors.

A sum of n products errs by at most `gamma * sum |product|` with `gamma = n * 2**-53`, in any order
of summation. An error e before a dense layer is at most `e |W|` after it. Softplus multiplies it by
its slope, which is below its value and below 1. Nothing assumes that errors cancel, and an overflow
gives an infinite or NaN error, which no verdict survives.
"""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.elementary import larger, smaller, softmax
from dam_ibp.models.dam.kernel.jit import entry, inner, quick_entry, scalar, shared
from dam_ibp.models.dam.tail import Activations, AlignedPair, Dense, Tail


@shared
def gamma(terms: int) -> float:
    """The 16 spare roundings cover a bias, second-order terms, and exp and log to 4 ulps."""
    return (terms + 16) * 2.0**-53


class Rounding(NamedTuple):
    """What the errors of one pair's reductions and bounds have in common."""

    unit: float
    score_errors: np.ndarray  # [rows, words]
    growth: float  # covers what is beyond the first order in those
    most_moved: float  # of a row's attention, whatever its weights are
    first_error: np.ndarray  # what G's first layer leaves in its second, [units]
    largest: np.ndarray  # that G's second layer can be, before softplus
    value_range: np.ndarray  # how far all attention, if moved, would move it
    terms_error: np.ndarray  # of what v2 and the bias add to H's first layer
    terms_size: np.ndarray

    def largest_compared(self) -> np.ndarray:
        """A crude bound `[1, units]` on the sum of G's outputs, and on any box around it."""
        return (self.largest[None] + 1) * len(self.score_errors)


@entry
def rounding_of(
    tail: Tail, pair: AlignedPair, score_errors: np.ndarray, first_error: np.ndarray
) -> Rounding:
    (rows, words), units = pair.scores.shape, len(first_error)
    before = np.ones((4, units))  # the error, the size, and each sentence's range
    _add_extent(pair.values, before[1], before[2])
    _add_extent(pair.staying, before[1], before[3])
    for at in range(units):
        before[0, at] = first_error[at]
    after, unit = _spread(tail.compare, before), gamma(max(rows, words, units))
    largest, unknown = after[1] + np.abs(tail.compare.bias), np.zeros(0)
    worst = _greatest(score_errors)
    growth = np.exp(4 * worst)
    known = unit, score_errors, growth, _capped(2 * worst * growth, 1), after[0], largest

    # No deletion changes g_j, which attends over the other sentence.
    alpha, total = np.zeros((1, words, rows)), np.zeros((1, units))
    for word in range(words):
        softmax(pair.scores[:, word], np.ones(rows, np.bool_), alpha[0, word])
        for at in range(units):
            total[0, at] += pair.compared[word, at]
    across = Rounding(*known, after[3], unknown, unknown)
    error = _summed(across, total, moved_attention(across, alpha, score_errors.T), words, unit)
    size = _spread(tail.reduced_half, total)[0] + np.abs(tail.staying_half.bias)
    return Rounding(*known, after[2], _spread(tail.reduced_half, error)[0], size)


def error_of_bounds(
    tail: Tail, rounding: Rounding, peaks: Activations, attends: bool, steps: int
) -> np.ndarray:
    """For bounds whose boxes end at `peaks`.

    Args:
        attends: whether they compute attention weights, which may then be any.
        steps: how many times one forward pass's own rounding their arithmetic may add.
    """
    moved = np.full(len(peaks.hidden), rounding.most_moved * attends)
    return error_of(tail, rounding, peaks, moved, rounding.unit * steps)


@inner
def moved_attention(
    rounding: Rounding, weights: np.ndarray, score_errors: np.ndarray
) -> np.ndarray:
    """The most attention that the scores' errors can move in any row, for each item.

    An error d in the score of a word with weight w moves w (1 - w) d of the attention, to first
    order.
    """
    items, rows, words = weights.shape
    moved = np.zeros(items)
    for item in range(items):
        for row in range(rows):
            first_order = 0.0
            for word in range(words):
                weight = weights[item, row, word]
                first_order += (weight * (1 - weight) + rounding.unit) * score_errors[row, word]
            moved[item] = larger(moved[item], _capped(first_order * rounding.growth, 1))
    return moved


@inner
def _summed(
    rounding: Rounding, total: np.ndarray, moved: np.ndarray, rows: int, unit: float
) -> np.ndarray:
    """The error of `total` `[items, units]`, the sum of G's outputs over the rows."""
    (items, units), error = total.shape, np.empty(total.shape)
    for item in range(items):
        for at in range(units):
            own = rounding.first_error[at] + 3 * unit * rounding.largest[at]
            error[item, at] = moved[item] * rounding.value_range[at] + own
    growth = np.exp(2 * _greatest(error))
    for item in range(items):
        for at in range(units):
            slope = _capped((total[item, at] + unit * rows) * growth, rows)
            error[item, at] = slope * error[item, at] + 3 * unit * (total[item, at] + rows)
    return error


@quick_entry
def error_of(
    tail: Tail, rounding: Rounding, activations: Activations, moved: np.ndarray, unit: float
) -> np.ndarray:
    """Bounds how far each item's log-odds, ours or Keras's, are from those of real arithmetic."""
    (compared, hidden, features), rows = activations, len(rounding.score_errors)
    error = _spread(tail.staying_half, _summed(rounding, compared, moved, rows, unit))
    for item in range(len(error)):
        for at in range(error.shape[1]):
            error[item, at] += rounding.terms_error[at] + unit * rounding.terms_size[at]
    # A bound takes for 0 the units whose softplus is less than the rounding error of 1.
    dead = unit * np.exp(_greatest(error))
    error = error_after(tail.aggregate, hidden, activated(hidden, error, unit) + dead, unit)
    error = error_after(tail.classify, features, activated(features, error, unit), unit)
    # The log-odds move by at most the errors of two logits.
    found = np.empty(len(error))
    for item in range(len(error)):
        found[item] = 2 * _greatest(error[item : item + 1]) + unit
    return found


@shared
def error_after(layer: Dense, size: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after a dense layer, for inputs of at most `size`."""
    return _spread(layer, error + unit * size) + unit * np.abs(layer.bias)


@shared
def activated(outputs: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after softplus. Within e of x, its slope is at most `softplus(x) * exp(e)`."""
    growth = np.exp(2 * error.max())
    return np.fmin((outputs + unit) * growth, 1) * error + unit * (outputs + 1)


@shared
def _spread(layer: Dense, radius: np.ndarray) -> np.ndarray:
    """At least `radius |W|`, for a radius of 0 or more.

    It is taken in float32, and rounded up by the worst case: a sum of terms of one sign errs by a
    share of itself, or by underflow.
    """
    product = np.dot((radius + 1e-25).astype(np.float32), layer.magnitudes)
    return product * np.float64(1 + (len(layer.kernel) + 4) * 2.0**-23) + 1e-30


@inner
def _add_extent(vectors: np.ndarray, size: np.ndarray, extent: np.ndarray) -> None:
    """Adds each unit's greatest magnitude to `size`, and puts its range in `extent`."""
    lowest, highest = vectors[0].copy(), vectors[0].copy()
    for row in range(len(vectors)):
        for at in range(len(size)):
            lowest[at] = smaller(lowest[at], vectors[row, at])
            highest[at] = larger(highest[at], vectors[row, at])
    for at in range(len(size)):
        size[at] += larger(-lowest[at], highest[at])
        extent[at] = highest[at] - lowest[at]


@inner
def _greatest(errors: np.ndarray) -> float:
    found = 0.0
    for row in range(len(errors)):
        for at in range(errors.shape[1]):
            found = larger(found, errors[row, at])
    return found


@scalar
def _capped(share: float, limit: float) -> float:
    """The limit holds whatever the share is, and so also for NaN."""
    return share if share < limit else limit
