"""One goal on one set of perturbations, and what is known about it so far."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.encoded import NOT_WORDS, Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.perturbations.base import Edited, Perturbations
from dam_ibp.verify.perturbations.edits import EditedTexts
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions
from dam_ibp.verify.rule import verified

# Within this of the limit, rounding included, the reason is `tie`, otherwise `numerical`.
_NEAR = 0.005


class Found(NamedTuple):
    """One perturbation, which is a mask or an `Edited` text, and its logits."""

    item: Any
    logits: np.ndarray

    @property
    def deleted(self) -> list[int]:
        return [] if isinstance(self.item, Edited) else np.flatnonzero(~self.item).tolist()

    @property
    def size(self) -> int:
        """How many edits it has."""
        return self.item.size if isinstance(self.item, Edited) else len(self.deleted)

    def text(self, encoded: Encoded) -> str:
        return self.item.text if isinstance(self.item, Edited) else encoded.text(self.item)


class Outcome(NamedTuple):
    """`covered` says that every reduction was scored or bounded, and that none is a witness."""

    verdict: str | None = None
    reason: str | None = None
    upper_bound: float | None = None
    witness: Found | None = None
    covered: bool = False


class Search:
    """The one place that says `proved`.

    A verifier passes reductions to `score`, which holds it to the budget, and forgets neither the
    worst reduction nor a value that is not a number. It ends with `finished` or `unfinished`.

    Attributes:
        worst: the reduction that is surest to have the highest value.
        cut_short: whether the budget has refused a reduction.
        cleared: the units whose deletion alone a bound has ruled out as a witness.
    """

    def __init__(
        self, ledger: Ledger, goal: Goal, perturbations: Perturbations, seed: int = 0
    ) -> None:
        self.ledger, self.encoded = ledger, ledger.encoded
        self.goal, self.perturbations, self.seed = goal, perturbations, seed
        self.finite = math.isfinite(self.encoded.confidence + self.encoded.full.error[0])
        self.worst: Found | None = None
        self.cleared = np.zeros(len(self.encoded.units), bool)
        self._proof_below, self._witness_above = goal.proof_below, goal.witness_above
        # The highest value of any reduction so far is between these, whatever the rounding.
        self._at_least = self._at_most = -math.inf
        self.cut_short = False

    @property
    def reductions(self) -> Reductions:
        """The set, for a solver that knows only deletions."""
        if not isinstance(self.perturbations, Reductions):
            raise TypeError(
                f"a solver for deletions was given {type(self.perturbations).__name__}."
            )
        return self.perturbations

    @functools.cached_property
    def bounds(self) -> Bounds:
        """The model's bounds. One that was made for anything else could give a false proof."""
        goal, wanted = self.goal, self.perturbations
        if isinstance(wanted, EditedTexts):
            bounds = self.encoded.edit_bounds(goal, wanted)
        else:
            bounds = self.encoded.bounds(goal, self.reductions)
        if bounds and bounds[:2] != (goal, wanted):
            raise ValueError(f"bounds for {bounds[:2]} were given to a search of {goal, wanted}.")
        return bounds or Bounds(goal, wanted)

    def score(self, batch: np.ndarray) -> np.ndarray:
        """Returns the goal's value on a batch: -inf for NaN, and beyond the budget.

        A perturbation from outside the set may guide a verifier, and counts for nothing.
        """
        logits, paid = self.ledger.logits(batch)
        values, inside = self.goal.values(logits.values), self.perturbations.contains(batch)
        finite = np.isfinite(values) & np.isfinite(logits.error)
        self.cut_short |= bool((inside & ~paid).any())
        self.finite &= not (inside & paid & ~finite).any()
        if len(counted := np.flatnonzero(inside & finite)):
            found, error = values[counted], logits.error[counted]
            self._at_most = max(self._at_most, float((found + error).max()))
            top = int(np.argmax(found - error))
            if found[top] - error[top] > self._at_least:
                self._at_least = float(found[top] - error[top])
                self.worst = Found(batch[counted[top]], logits.values[counted[top]])
        return np.where(finite, values, -math.inf)

    def score_single_deletions(self) -> np.ndarray:
        """Returns the value without each deletable unit that is not `cleared`."""
        reductions = self.reductions
        return self.score(single_deletions(reductions.root, reductions.free & ~self.cleared))

    @property
    def violated(self) -> bool:
        return self._at_least > self._witness_above

    @property
    def tied(self) -> bool:
        """Whether some reduction rules out a proof, and none is a witness."""
        return self._at_most > self._proof_below and not self.violated

    def is_tie(self, value: float, within: float = 1e-9) -> bool:
        return abs(value - self.goal.limit) <= self.goal.tolerance + within

    def unfinished(self, reason: str = "incomplete") -> Outcome:
        """The outcome if reductions may be left unexamined."""
        if self.violated and self.worst:
            return Outcome("violated", witness=self.worst)
        if not self.finite:
            reason = "numerical"
        elif self.tied and reason == "incomplete":
            highest = self._at_most + self.goal.error
            reason = "tie" if self.is_tie(highest, _NEAR) else "numerical"
        return Outcome("undecided", reason)

    def finished(self, reason: str, bound: float = -math.inf) -> Outcome:
        """The outcome once every reduction is either scored or at most `bound`."""
        self.finite &= not math.isnan(bound)
        if self.cut_short:
            return self.unfinished("budget")
        upper = max(bound, self._at_most)
        obstacle = self.encoded.obstacle(self.goal)
        if not (self.finite and verified(upper, self._proof_below)):
            found = self.unfinished()
            return found._replace(covered=found.reason == "tie" and obstacle not in NOT_WORDS)
        if obstacle:
            return Outcome("undecided", obstacle, covered=obstacle not in NOT_WORDS)
        return Outcome("proved", reason, upper if math.isfinite(upper) else None, covered=True)

    def replayed(self, outcome: Outcome) -> Outcome:
        """Runs a witness again, if the model asks for that. Any difference counts against it."""
        if not ((witness := outcome.witness) and self.encoded.replays):
            return outcome
        if not self.ledger.pay_for_replay():
            return Outcome("undecided", "budget")
        logits = self.encoded.replay(witness.text(self.encoded))
        first, again = self.goal.values(np.array([witness.logits, logits.values[0]]))
        if again - abs(again - first) - logits.error[0] > self._witness_above:
            return outcome._replace(witness=Found(witness.item, logits.values[0]))
        return Outcome("undecided", "numerical")
