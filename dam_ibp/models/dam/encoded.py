"""One example under the decomposable attention model, without TensorFlow: workers have none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models.dam.kernel.forward import score
from dam_ibp.models.dam.kernel.rounding import error_of_bounds, rounding_of
from dam_ibp.models.dam.relaxation import Relaxation
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail, with_null
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.reductions import Reductions

# Rows of G in one piece of work: few enough to stay in a cache.
_CACHED_ROWS = 320
# The complete verifier's budget is work. A reduction counts once for so many rows.
_ROWS_A_UNIT = 24
# Interval arithmetic takes a centre and a radius, and two ends from them.
_INTERVAL_STEPS = 4


class IntervalBound(NamedTuple):
    """The boxes that the Keras layers found for some reductions of one pair."""

    reductions: Reductions
    hidden: np.ndarray  # the upper ends of H's first outputs, [units]
    lower: np.ndarray  # the box of H's last outputs, [units]
    upper: np.ndarray
    attends: bool  # whether the boxes depend on the attention scores
    fold: bool  # whether to bound differences of logits, and not each by itself


class FirstPass(NamedTuple):
    """All that the Keras network tells about one example."""

    example: Example
    tokens: Sequence[list[str]]
    logits: np.ndarray
    pair: AlignedPair
    score_errors: np.ndarray
    first_error: np.ndarray
    bound: IntervalBound | None


class DamEncoded(Encoded):
    unordered = True

    def __init__(
        self, first: FirstPass, tail: Tail, labels: Sequence[str], side: int, cased: bool
    ) -> None:
        self._tail, self._pair, self._interval, self._cased = tail, first.pair, first.bound, cased
        self._rounding = rounding_of(tail, first.pair, first.score_errors, first.first_error)
        own = self.logits(np.ones((1, len(first.tokens[side])), bool))
        with np.errstate(all="ignore"):
            # A device that rounds worse than float64 should, or a fault in either copy, shows here.
            agree = np.abs(own.values - first.logits).max() <= own.error
        full = Logits(first.logits[None], np.where(agree, own.error, np.inf))
        super().__init__(first.example, first.tokens, side, labels, full)

    def split(self, text: str) -> list[str]:
        return tokenize(text, self._cased)

    def affordable(self, budget: int) -> int:
        return budget * _ROWS_A_UNIT // max(len(self._pair.scores), _ROWS_A_UNIT)

    def logits(self, keep: np.ndarray) -> Logits:
        keep, size = with_null(keep, True), max(_CACHED_ROWS // len(self._pair.scores), 1)
        pieces = (keep[at : at + size] for at in range(0, len(keep), size))
        parts = [score(self._tail, self._pair, self._rounding, piece) for piece in pieces]
        return Logits(*map(np.concatenate, zip(*parts, strict=True)))

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        if len(goal.targets) != 1:
            return None
        box, upper = self._interval, None
        if box and box.reductions.covers(reductions):
            with np.errstate(all="ignore"):
                upper = self._upper(box, goal)
        return Bounds(goal, reductions, upper, self.node_bounder(goal))

    def node_bounder(self, goal: Goal) -> Relaxation:
        [target] = goal.targets
        return Relaxation(self._tail, self._pair, self._rounding, target, goal.rivals)

    def _upper(self, box: IntervalBound, goal: Goal) -> float:
        """The log-odds rise with each margin `z_target - z_rival`, so bounds on those give one."""
        last, targets, rivals = self._tail.classify, list(goal.targets), list(goal.rivals)
        own, others = last.kernel[:, targets], last.kernel[:, rivals]
        widths = np.abs(own - others) if box.fold else np.abs(own) + np.abs(others)
        center = last((box.upper + box.lower) / 2)
        margins = center[targets] - center[rivals] + np.abs(box.upper - box.lower) / 2 @ widths
        peaks = Activations(self._rounding.largest_compared(), box.hidden[None], box.upper[None])
        error = error_of_bounds(self._tail, self._rounding, peaks, box.attends, _INTERVAL_STEPS)[0]
        upper = -np.logaddexp.reduce(-margins) + error
        return float(upper) if np.isfinite(margins).all() else np.nan
