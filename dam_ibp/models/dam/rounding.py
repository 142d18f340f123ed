"""Worst-case bounds on float64 rounding, carried through the network as errors.

A sum of n products errs by at most `gamma * sum |product|` with `gamma = n * 2**-53`, in any order
of summation. An error e before a dense layer is at most `e |W|` after it. Softplus multiplies it by
its slope, which is below its value and below 1. Nothing assumes that errors cancel, and an overflow
gives an infinite or NaN error, which no verdict survives.
"""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.tail import Activations, AlignedPair, Dense, Tail, attention, softplus


def gamma(terms: int) -> float:
    """The 16 spare roundings cover a bias, second-order terms, and exp and log to 4 ulps."""
    return (terms + 16) * 2.0**-53


class Front(NamedTuple):
    """The layers before attention, which see each word by itself."""

    null: np.ndarray
    project: Dense
    attend_first: Dense
    attend_second: Dense
    compare_halves: tuple[Dense, Dense]

    def word_errors(self, vectors: np.ndarray) -> "WordErrors":
        """Takes word vectors `[words, size]` of length 1 at most, and puts NULL before them."""
        unit = gamma(len(self.attend_first.kernel))
        # By Cauchy and Schwarz, for any such vector. Rounded to float32, it may be a little longer.
        largest = np.linalg.norm(self.project.kernel, axis=0) * (1 + 1e-6)
        projected = gamma(len(self.project.kernel)) * largest
        keys, error = np.vstack([self.null, self.project(vectors.astype(float))]), projected
        for layer in (self.attend_first, self.attend_second):
            error = _through(layer, np.abs(keys) + 2 * error, error, unit)
            keys = softplus(layer(keys))
            error = _activated(keys, error, unit)
        size = np.maximum(largest, np.abs(self.null[0]))
        first = sum(_through(half, size, projected, unit) for half in self.compare_halves)
        return WordErrors(keys, error, np.asarray(first))


class WordErrors(NamedTuple):
    keys: np.ndarray  # F of each word, [words, units]
    key_errors: np.ndarray  # [words, units]
    first: np.ndarray  # of G's first layer on any two words, [units]

    def scores(self, staying: np.ndarray, reduced: np.ndarray) -> np.ndarray:
        """The errors of e_ij, `[rows, words]`, given each sentence's indices into `keys`."""
        errors, other_errors = self.key_errors[staying], self.key_errors[reduced]
        # These keys and the network's are each within one error of the true ones.
        keys, others = self.keys[staying] + 2 * errors, self.keys[reduced] + 2 * other_errors
        return (errors + gamma(keys.shape[1]) * keys) @ others.T + keys @ other_errors.T


class Rounding:
    """Bounds how far a computed confidence of one pair is from that of real arithmetic."""

    def __init__(
        self, tail: Tail, pair: AlignedPair, score_errors: np.ndarray, first_error: np.ndarray
    ) -> None:
        self._tail, self._score_errors = tail, score_errors
        self._unit = gamma(max(*pair.scores.shape, pair.values.shape[1]))
        self._worst = score_errors.max(1)
        # An error d in the score of a word with weight w moves w (1 - w) d of the attention, to
        # first order. The exponential covers the rest.
        self._growth = np.exp(4 * self._worst.max())

        ends = [(each.min(0), each.max(0)) for each in (pair.values, pair.staying)]
        size = 1 + sum(np.maximum(-lowest, highest) for lowest, highest in ends)
        ranges = [highest - lowest for lowest, highest in ends]
        carried = tail.compare.spread(np.array([first_error, size, *ranges]))
        self._first_error, size, self._value_range, staying_range = carried
        self._largest = size + np.abs(tail.compare.bias)

        # No deletion changes g_j, which attends over the other sentence.
        alpha = attention(pair.scores.T, np.ones((1, len(pair.scores)), bool))
        moved = self._moved(alpha, score_errors.T)
        total = pair.compared.sum(0, keepdims=True)
        error = self._summed(total, moved, staying_range, self._unit)
        self._terms_error, size = tail.reduced_half.spread(np.vstack([error, total]))
        self._terms_size = size + np.abs(tail.staying_half.bias)

    def of_reductions(self, weights: np.ndarray, activations: Activations) -> np.ndarray:
        """For `tail.forward`, or the Keras network, with these attention weights."""
        return self._error(activations, self._moved(weights, self._score_errors), self._unit)

    def of_bounds(self, peaks: Activations, attends: bool, steps: int) -> np.ndarray:
        """For a bound whose boxes end at `peaks`.

        Args:
            attends: whether it computes attention weights, which may then be any.
            steps: how many times one forward pass's own rounding its arithmetic may add.
        """
        moved = np.fmin(2 * self._worst * self._growth, 1) * attends
        return self._error(peaks, moved[None], self._unit * steps)

    def largest_compared(self) -> np.ndarray:
        """A crude bound `[1, units]` on the sum of G's outputs, and on any box around it."""
        return (self._largest[None] + 1) * len(self._worst)

    def _moved(self, weights: np.ndarray, score_errors: np.ndarray) -> np.ndarray:
        """How much attention the scores' errors can move: `[items, rows]`."""
        first_order = np.vecdot(weights * (1 - weights) + self._unit, score_errors)
        return np.fmin(first_order * self._growth, 1)

    def _summed(
        self, total: np.ndarray, moved: np.ndarray, ranges: np.ndarray, unit: float
    ) -> np.ndarray:
        """The error of `total` `[items, units]`, the sum of G's outputs over the rows."""
        rows = moved.shape[1]
        before = moved.max(1, keepdims=True) * ranges + (
            self._first_error + 3 * unit * self._largest
        )
        slopes = np.fmin((total + unit * rows) * np.exp(2 * before.max()), rows)
        return slopes * before + 3 * unit * (total + rows)

    def _error(self, activations: Activations, moved: np.ndarray, unit: float) -> np.ndarray:
        tail, (compared, hidden, features) = self._tail, activations
        error = tail.staying_half.spread(self._summed(compared, moved, self._value_range, unit))
        error += self._terms_error + unit * self._terms_size
        # A bound takes for 0 the units whose softplus is less than the rounding error of 1.
        dead = unit * np.exp(error.max()) * tail.aggregate.column_sums
        error = _through(tail.aggregate, hidden, _activated(hidden, error, unit), unit) + dead
        # The log-odds move by at most the errors of two logits.
        logits = _through(tail.classify, features, _activated(features, error, unit), unit)
        return 2 * logits.max(-1) + unit


def _through(layer: Dense, size: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after a dense layer, for inputs of at most `size`."""
    return layer.spread(error + unit * size) + unit * np.abs(layer.bias)


def _activated(outputs: np.ndarray, error: np.ndarray, unit: float) -> np.ndarray:
    """The error after softplus. Within e of x, its slope is at most `softplus(x) * exp(e)`."""
    return np.fmin((outputs + unit) * np.exp(2 * error.max()), 1) * error + unit * (outputs + 1)
