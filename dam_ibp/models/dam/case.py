"""The cases of the decomposable attention model. They need no TensorFlow, so workers start fast."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.relaxation import Relaxation
from dam_ibp.models.dam.rounding import Rounding
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail, attention, forward, with_null
from dam_ibp.verify.case import Case
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options

# Rows of G in one piece of work: few enough to stay in a cache.
_CACHED_ROWS = 320
# The complete verifier's budget is work. A reduction counts once for so many rows.
_ROWS_A_UNIT = 24
# Interval arithmetic takes a centre and a radius, and two ends from them.
_INTERVAL_STEPS = 4


class IntervalBound(NamedTuple):
    """What the Keras layers found for all reductions of one pair."""

    upper: float
    hidden: np.ndarray  # the upper ends of H's outputs, [units]
    features: np.ndarray
    attends: bool  # whether the bound depends on the attention scores


class FirstPass(NamedTuple):
    """All that the Keras network tells about one example."""

    example: Example
    tokens: Sequence[list[str]]
    logits: np.ndarray
    pair: AlignedPair
    score_errors: np.ndarray
    first_error: np.ndarray
    bound: IntervalBound | None


class DamCase(Case):
    def __init__(
        self, first: FirstPass, tail: Tail, labels: Sequence[str], options: Options
    ) -> None:
        self._tail, self._pair = tail, first.pair
        rows, words = first.pair.scores.shape
        with np.errstate(all="ignore"):
            self._rounding = Rounding(tail, first.pair, first.score_errors, first.first_error)
            own = self.logits(np.ones((1, words - 1), bool))
            # A device that rounds worse than float64 should, or a fault in either copy, shows here.
            agree = np.abs(own.values - first.logits).max() <= own.error
            nominal = Logits(first.logits[None], np.where(agree, own.error, np.inf))
            super().__init__(first.example, first.tokens, labels, nominal, options)
            if first.bound:
                self.upper_bound = first.bound.upper + self._error_of(first.bound)
        self.bounder = Relaxation(tail, first.pair, self._rounding, self.target)
        if options.method.bound and options.budget:
            self.budget = self.budget * _ROWS_A_UNIT // max(rows, _ROWS_A_UNIT)

    def logits(self, keep: np.ndarray) -> Logits:
        keep, size = with_null(keep, True), max(_CACHED_ROWS // len(self._pair.scores), 1)
        with np.errstate(all="ignore"):
            parts = [self._piece(keep[at : at + size]) for at in range(0, len(keep), size)]
        return Logits(*map(np.concatenate, zip(*parts, strict=True)))

    def _piece(self, keep: np.ndarray) -> Logits:
        weights = attention(self._pair.scores, keep)
        activations = forward(self._tail, self._pair, keep, weights)
        error = self._rounding.of_reductions(weights, activations)
        return Logits(self._tail.classify(activations.features), error)

    def _error_of(self, bound: IntervalBound) -> float:
        compared = self._rounding.largest_compared()
        peaks = Activations(compared, bound.hidden[None], bound.features[None])
        return float(self._rounding.of_bounds(peaks, bound.attends, _INTERVAL_STEPS)[0])


@dataclasses.dataclass(frozen=True)
class Cases:
    """A batch whose cases are made when they are reached, by the process that decides them."""

    passes: Sequence[FirstPass]
    tail: Tail
    labels: Sequence[str]
    options: Options

    def __iter__(self) -> Iterator[Case]:
        return (DamCase(first, self.tail, self.labels, self.options) for first in self.passes)
