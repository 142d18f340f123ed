"""One example under the decomposable attention model.

The compiled kernel is imported when the first reduction is scored, so that a prediction or a proof
by the interval bound needs no Numba.
"""

import functools
from collections.abc import Sequence

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models.dam.first_pass import FirstPass
from dam_ibp.models.dam.intervals import IntervalBound
from dam_ibp.models.dam.merged import MergedPair, merge
from dam_ibp.models.dam.relaxation import NodeErrors, Relaxation
from dam_ibp.models.dam.tail import Tail
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.perturbations.reductions import Reductions

# The complete verifier's budget is work. A reduction counts once for so many rows.
_ROWS_A_UNIT = 24


def checked(first: Logits, second: np.ndarray) -> Logits:
    """Makes the error of one pair infinite, unless a second forward pass agrees within it.

    A fault in either pass shows here, and so does a device that rounds worse than float64 should.
    """
    with np.errstate(all="ignore"):
        agree = np.abs(first.values - second).max() <= first.error
    return Logits(first.values, np.where(agree, first.error, np.inf))


class DamEncoded(Encoded):
    unordered = True

    def __init__(
        self,
        example: Example,
        tokens: Sequence[list[str]],
        side: int,
        labels: Sequence[str],
        cased: bool,
        tail: Tail,
        first: FirstPass,
        bound: IntervalBound | None,
    ) -> None:
        super().__init__(example, tokens, side, labels, first.logits)
        self._tail, self._first, self._bound, self._cased = tail, first, bound, cased
        self._agrees: bool | None = None
        self._errors = NodeErrors(tail)

    def split(self, text: str) -> list[str]:
        return tokenize(text, self._cased)

    def affordable(self, budget: int) -> int:
        return budget * _ROWS_A_UNIT // max(len(self._first.pair.scores), _ROWS_A_UNIT)

    def logits(self, keep: np.ndarray) -> Logits:
        """The full pair goes with them. No error is finite unless the kernel gets that right."""
        from dam_ibp.models.dam.kernel import forward

        keep = np.concatenate([np.ones((1, len(self.units)), bool), keep])
        values, error = forward.score(self._tail, self._merged, keep)
        agrees = bool(np.isfinite(checked(self.full, values[:1]).error).all())
        self._agrees = agrees and self._agrees is not False
        return Logits(values[1:], error[1:] if self._agrees else error[1:] * np.nan)

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        if len(goal.targets) != 1:
            each = self.node_bounder(goal) if len(goal.rivals) == 1 else None
            return Bounds(goal, reductions, each_target=each)
        upper = None
        if self._bound and self._bound.reductions.covers(reductions):
            upper = self._bound.of_goal(goal, self._tail.classify)
        return Bounds(goal, reductions, upper, self.node_bounder(goal))

    def node_bounder(self, goal: Goal) -> Relaxation:
        return Relaxation(
            self._tail, self._checked, len(self._first.pair.scores), goal, self._errors
        )

    @functools.cached_property
    def _merged(self) -> MergedPair:
        return merge(self._first, self.units)

    def _checked(self) -> MergedPair:
        """The errors of the kernel's bounds are NaN too, unless it gets the full pair right."""
        if self._agrees is None:
            self.logits(np.ones((0, len(self.units)), bool))
        merged = self._merged
        if self._agrees:
            return merged
        return merged._replace(rounding=merged.rounding._replace(unit=np.nan))
