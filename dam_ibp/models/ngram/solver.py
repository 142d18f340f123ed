"""The worst case of a goal over a set of edits, with the edit that reaches it.

One class's lead over another is a longest path, and so is found exactly. Its log-odds against
several classes are not a sum along the text. But for any probabilities q over those classes,

    z_target - logsumexp(z) <= z_target - q . z - entropy(q),

and the right side is such a sum.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.ngram.edit_graphs import EditGraph
from dam_ibp.models.ngram.lattice import SOURCE, TARGET
from dam_ibp.models.ngram.paths import Longest, TooMuchWork, Walker
from dam_ibp.models.ngram.weights import Weights
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import log_odds, others
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.typos import Typos

_FEW_EDITS = 2
_ROUNDS = 6
_MIXTURES = np.linspace(0, 1, 17)[:, None]
# Sums are exact. Only turning one into a logit rounds, by far less than this share.
_ROUNDING = 1e-10


class _Levels(NamedTuple):
    """The numbers of edits that are asked about. If `unlimited`, the last stands for any more."""

    sizes: range
    unlimited: bool = False


class _Worst(NamedTuple):
    upper: float
    batch: np.ndarray | None = None


class WorstCase:
    """Bounds any goal on the paths of one graph.

    Args:
        allowance: how many times one pass may follow an arc.
    """

    def __init__(
        self, encoded: Encoded, weights: Weights, walker: Walker, graph: EditGraph, allowance: float
    ) -> None:
        self._encoded, self._weights, self._walker = encoded, weights, walker
        self._graph, self._allowance = graph, allowance
        self._known: dict[tuple, Longest] = {}

    def bounds(self, goal: Goal, edits: Perturbations) -> Bounds | None:
        """None if that would take more than the allowance."""
        if not (sizes := edits.sizes) or (len(goal.rivals) > 1 and goal.floor is not None):
            return None
        try:
            if sizes[-1] > _FEW_EDITS and not isinstance(edits, Typos):
                # Not counting the edits is far quicker, and often gives the same answer.
                fewest = min(sizes[0], 1)
                worst = self._worst(goal, _Levels(range(fewest, fewest + 1), unlimited=True))
                if worst.batch is None or edits.contains(worst.batch)[0]:
                    return Bounds(goal, edits, worst.upper, worst=worst.batch)
            worst = self._worst(goal, _Levels(sizes))
        except TooMuchWork:
            return None
        return Bounds(goal, edits, worst.upper, worst=worst.batch)

    def _worst(self, goal: Goal, levels: _Levels) -> _Worst:
        """It has a text unless it proves the goal."""
        if len(goal.rivals) > 1:
            start = self._encoded.full.values[0]
            each = [self._odds(goal, levels, c, goal.rivals, 0, start) for c in goal.targets]
            return max(each, key=lambda worst: worst.upper)
        [label], classes = goal.rivals, len(self._weights.bias)
        leads = self._leads(goal, levels) - max(goal.floor or 0, 0)
        uppers = leads.max(0)
        if uppers.max() <= goal.proof_below:
            return _Worst(float(np.nan_to_num(uppers.max())))  # -inf if no edit is possible

        def witness(target: int) -> np.ndarray:
            level = levels.sizes[_shown(leads[:, target], goal)]
            return self._text(self._longest(levels, label, target, 1), level)

        if goal.floor is None or classes == 2:
            target = int(leads[_shown(leads.max(1), goal)].argmax())
            return _Worst(float(uppers.max()), witness(target))
        # A lead is not enough: the class must also reach the floor against all the others.
        doubt = None
        for target in np.argsort(-uppers)[: (uppers > goal.proof_below).sum()].tolist():
            worst = _Worst(uppers[target], batch := witness(target))
            if goal.values(logits := self._logits(batch)) <= goal.witness_above:
                worst = self._odds(
                    goal, levels, target, others(target, classes), goal.floor, logits
                )
                uppers[target] = min(uppers[target], worst.upper)
            if worst.batch is not None:
                doubt = worst.batch
                if goal.values(self._logits(doubt)) > goal.witness_above:
                    break
        return _Worst(float(uppers.max()), doubt)

    def _leads(self, goal: Goal, levels: _Levels) -> np.ndarray:
        """Bounds each target's lead over the one rival, `[sizes, classes]`. Others have -inf."""
        [label], targets, bias = goal.rivals, np.array(goal.targets), self._weights.bias
        first, stop = int(targets.min()), int(targets.max()) + 1
        sums = self._longest(levels, label, first, stop - first).leads[0, levels.sizes[0] :]
        leads = np.full((len(sums), len(bias)), -math.inf)
        leads[:, targets] = self._logit(sums[:, targets - first] + bias[targets] - bias[label])
        return leads

    def _odds(
        self,
        goal: Goal,
        levels: _Levels,
        target: int,
        rivals: Sequence[int],
        floor: float,
        logits: np.ndarray,
    ) -> _Worst:
        """Bounds a class's log-odds against several, less `floor`. `logits` give the first q.

        Each later q is that of the worst mixture of the texts found so far, as in Frank-Wolfe.
        """
        upper = math.inf
        for _ in range(_ROUNDS):
            logs = logits[list(rivals)] - np.logaddexp.reduce(logits[list(rivals)])
            direction = np.zeros(len(logits))
            direction[target], direction[list(rivals)] = 1, -np.exp(logs)
            longest = self._pass(self._walker.along(direction), levels, 0, 1, 1)
            sums = longest.leads[0, levels.sizes[0] :, 0] + direction @ self._weights.bias
            upper = min(upper, float(self._logit(sums.max()) + np.exp(logs) @ logs - floor))
            if upper <= goal.proof_below:
                return _Worst(upper)
            found = self._logits(batch := self._text(longest, levels.sizes[int(sums.argmax())]))
            if goal.values(found) > goal.witness_above:
                break
            mixtures = logits + _MIXTURES * (found - logits)
            logits = mixtures[log_odds(mixtures, target, rivals).argmax()]
        return _Worst(upper, batch)

    def _longest(self, levels: _Levels, label: int, first: int, rivals: int) -> Longest:
        key = levels.sizes.stop, levels.unlimited, label, first, rivals
        if key not in self._known:
            self._known[key] = self._pass(self._walker, levels, label, first, rivals)
        return self._known[key]

    def _pass(
        self, walker: Walker, levels: _Levels, label: int, first: int, rivals: int
    ) -> Longest:
        lattice = self._graph.lattice
        job, allowance = np.array([[0, lattice.end, label, first]]), self._allowance / (3 + rivals)
        return walker.longest(lattice, job, rivals, levels.sizes.stop, levels.unlimited, allowance)

    def _text(self, longest: Longest, level: int) -> np.ndarray:
        lattice = self._graph.lattice
        arcs, strings = longest.edits(np.array([0]), np.array([level]))[::-1].T
        starts, ends = (lattice.arcs[arcs, column] // lattice.modes for column in (SOURCE, TARGET))
        return self._graph.made(
            [*zip(starts.tolist(), ends.tolist(), strings.tolist(), strict=True)]
        )

    def _logits(self, batch: np.ndarray) -> np.ndarray:
        return self._encoded.score(batch).values[0]

    def _logit(self, sums: np.ndarray) -> np.ndarray:
        """Rounds up."""
        logits = sums * self._weights.unit
        return logits * (1 + _ROUNDING * np.sign(logits)) + _ROUNDING


def _shown(leads: np.ndarray, goal: Goal) -> int:
    """Of a lead for each number of edits: the first that is a violation, or else the largest."""
    violates = leads > goal.witness_above
    return int(violates.argmax() if violates.any() else leads.argmax())
