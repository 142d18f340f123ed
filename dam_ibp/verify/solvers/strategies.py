"""How the complete verifier spends its budget on each sort of model. A model names its solver."""

import math
from collections.abc import Mapping

import numpy as np

from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.edits import SiteEdits
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.perturbations.truncations import Truncations
from dam_ibp.verify.perturbations.typos import Typos
from dam_ibp.verify.search import Found, Outcome, Search
from dam_ibp.verify.solvers import (
    audit,
    black_box,
    branch_and_bound,
    ceilings,
    edit_search,
    gradients,
)

_RUNGS = 12
_DEAR_BATCH = 256


class Solver:
    """For a model that scores a text quickly, and may have bounds.

    Attributes:
        allowances: the work that each unit of an explanation gets, in its first turn and later.
        reports_shortest: whether every result has the shortest reductions that were met.
    """

    allowances: tuple[float, ...] = (1000, 8000, math.inf)
    reports_shortest = False

    def decide(self, search: Search) -> Outcome:
        """Decides a search that the model's one bound on the whole set has left open."""
        if search.bounds.nodes:
            return branch_and_bound.branch_and_bound(search, search.bounds.nodes)
        if search.bounds.ceilings:
            return ceilings.enumerate_open(search, search.bounds.ceilings)
        if isinstance(search.perturbations, Reductions):
            return self._search_reductions(search)
        if search.ledger.can_list(edits := search.perturbations):
            return self._list_edits(search)
        if not isinstance(edits, SiteEdits):
            return black_box.oracle(search)
        edit_search.search_edits(search, edits, self._importance(search))
        return search.unfinished("budget")

    def is_apart(self, perturbations: Perturbations) -> bool:
        """Whether each target has its own search, as a tree of deletions is about one."""
        return isinstance(perturbations, Reductions)

    def step(self, perturbations: Perturbations, fewest: int) -> int:
        """Up to how many edits to prove the label next, once it is proved below `fewest`."""
        if isinstance(perturbations, Truncations):  # each is one text, and a call costs many
            return 4 * fewest + 8
        return max(fewest, 2 * fewest - 2) if isinstance(perturbations, Reductions) else fewest

    def can_settle(self, ledger: Ledger, perturbations: Perturbations, spare: int = 0) -> bool:
        """Whether a proof may be within the budget, with `spare` to spare."""
        return isinstance(perturbations, Reductions) or ledger.can_list(perturbations, spare)

    def can_prove_step(self, ledger: Ledger, step: Reductions, to_come: int, exact: bool) -> bool:
        """Whether to try a proof of an explanation's step. `exact`: all before it were proved."""
        return True

    def spare(self, units: int) -> int:
        """What an explanation must have left, if it is to try each single deletion first."""
        return 0

    def to_shorten(self, ledger: Ledger) -> float:
        """The budget for a smaller witness, once the radius can grow no more."""
        return math.inf

    def for_shortest(self, ledger: Ledger) -> float:
        """The budget of the beam that `--shortest` adds."""
        return math.inf

    def gains(self, search: Search, keep: np.ndarray) -> np.ndarray:
        """How much the goal is expected to gain if each unit of `keep` goes."""
        return gradients.gains(search, keep, estimate=False)

    def guess(self, search: Search) -> Outcome:
        """Deletes ever more of the units that hurt the label most by themselves."""
        if not (isinstance(search.perturbations, Reductions) and search.reductions.sizes):
            return search.unfinished()
        reductions, harm = search.reductions, search.score_single_deletions()
        rank = np.full(reductions.units, reductions.units)
        rank[reductions.free] = np.argsort(np.argsort(-harm, kind="stable"))
        ends = reductions.min_deleted, reductions.max_deleted
        sizes = np.unique(np.geomspace(*ends, _RUNGS).round())
        # Never at the price of an exact radius.
        pairs, ledger = reductions.sized(2, 2), search.ledger
        if self.can_settle(ledger, pairs) == self.can_settle(ledger, pairs, len(sizes)):
            for rungs in np.array_split(sizes, 3):
                if not search.violated:
                    search.score(rank >= rungs[:, None])
        return search.replayed(search.unfinished())

    def sample(self, search: Search, draws: int) -> Outcome:
        """Tries so many reductions, for a step of an explanation that is past the budget."""
        return black_box.random(search, 0 if search.violated else draws)

    def shrunk(self, search: Search, witness: Found) -> Found:
        """A witness with as few of these edits as a short search finds."""
        if isinstance(edits := search.perturbations, SiteEdits):
            return edit_search.shrunk(search, edits, witness)
        if isinstance(edits, Reductions):
            return gradients.shrunk(search, witness, self.gains)
        return witness

    def _search_reductions(self, search: Search) -> Outcome:
        if search.ledger.can_list(search.reductions):
            return black_box.oracle(search)
        black_box.beam(search)
        return search.unfinished("budget")

    def _list_edits(self, search: Search) -> Outcome:
        """Goes on past the first witness, to show the worst."""
        for batch in search.perturbations.listed():
            search.score(batch)
        return search.finished("exhaustive")

    def _importance(self, search: Search) -> list[tuple[int, float]]:
        """Each word's start and gain. Single deletions tell, if they take a third of the budget."""
        encoded, ledger = search.encoded, search.ledger
        words = Search(ledger, search.goal, Reductions.allowed([False] * len(encoded.units), 1))
        if words.reductions.sizes and self._deletes_first(len(encoded.units), ledger):
            words.score_single_deletions()
        gains = self.gains(words, words.reductions.root)
        return [(start, gain) for (start, _), gain in zip(encoded.spans, gains, strict=True)]

    def _deletes_first(self, words: int, ledger: Ledger) -> bool:
        return 3 * words <= ledger.left


class Listing(Solver):
    """For a model that has no bounds: it lists one deletion, then two, while the budget lasts."""

    allowances: tuple[float, ...] = (math.inf,)

    def is_apart(self, perturbations: Perturbations) -> bool:
        return False

    def step(self, perturbations: Perturbations, fewest: int) -> int:
        return fewest

    def can_settle(self, ledger: Ledger, perturbations: Perturbations, spare: int = 0) -> bool:
        return ledger.can_list(perturbations, spare)

    def can_prove_step(self, ledger: Ledger, step: Reductions, to_come: int, exact: bool) -> bool:
        return exact and ledger.can_list(step, spare=to_come)

    def spare(self, units: int) -> int:
        return units

    def _search_reductions(self, search: Search) -> Outcome:
        return audit.audit(search)


class Audit(Listing):
    """For a model whose every answer is dear, as a transformer's is."""

    reports_shortest = True

    def for_shortest(self, ledger: Ledger) -> float:
        return ledger.budget

    def _list_edits(self, search: Search) -> Outcome:
        """Stops at the first witness, which spares the rest."""
        return black_box.oracle(search, _DEAR_BATCH)


class Gradients(Audit):
    """For such a model that also has `slopes`, which say what to try."""

    def to_shorten(self, ledger: Ledger) -> float:
        return ledger.left / 5

    def gains(self, search: Search, keep: np.ndarray) -> np.ndarray:
        return gradients.gains(search, keep)

    def guess(self, search: Search) -> Outcome:
        return search.unfinished()

    def sample(self, search: Search, draws: int) -> Outcome:
        return gradients.among(search, draws)

    def _search_reductions(self, search: Search) -> Outcome:
        return audit.audit(search, guided=True)

    def _deletes_first(self, words: int, ledger: Ledger) -> bool:
        return False


class Tree(Listing):
    """For a model whose own `tree` bounds the label, for all rivals. The confidence is listed."""

    allowances = Solver.allowances

    def decide(self, search: Search) -> Outcome:
        if not (tree := search.bounds.tree):
            return super().decide(search)
        ledger, goal = search.ledger, search.goal
        # After a tie there can be no proof, and only a witness is worth looking for.
        for limit in goal.proof_below, goal.witness_above + search.encoded.full.error[0]:
            found = tree(float(limit), ledger.left)
            ledger.spent += found.work
            if found.closed and limit == goal.proof_below and not search.tied:
                return search.finished("branching" if found.nodes else "bound", limit)
            if found.above is not None:
                search.score(found.above[None])
            if found.above is None or not search.tied:
                break
        # To name every word that changes the label, which takes the square of the length.
        is_single = search.reductions.max_deleted == 1 and search.reductions.units <= MAX_TOKENS
        if search.violated and is_single:
            search.score_single_deletions()
        has_ended = found.closed or (found.above is not None and not search.cut_short)
        return search.unfinished("incomplete" if has_ended else "budget")

    def step(self, perturbations: Perturbations, fewest: int) -> int:
        return 1 if fewest == 1 else 4 * fewest

    def can_settle(self, ledger: Ledger, perturbations: Perturbations, spare: int = 0) -> bool:
        return True

    def can_prove_step(self, ledger: Ledger, step: Reductions, to_come: int, exact: bool) -> bool:
        return True

    def guess(self, search: Search) -> Outcome:
        """Secures a witness first, as a later proof may use up the budget."""
        if not search.reductions.sizes:
            return search.unfinished()
        with search.ledger.limited(search.ledger.left / 20):
            return self.decide(search)


class Exact(Solver):
    """For a model whose one bound is its true worst case, for all rivals, and brings a witness."""

    def is_apart(self, perturbations: Perturbations) -> bool:
        return False

    def step(self, perturbations: Perturbations, fewest: int) -> int:
        """Each further typo costs many times the work, and any other edit only a little more."""
        return fewest if isinstance(perturbations, Typos) else max(fewest, 2 * fewest - 2)

    def can_settle(self, ledger: Ledger, perturbations: Perturbations, spare: int = 0) -> bool:
        return True

    def guess(self, search: Search) -> Outcome:
        return search.unfinished()

    def shrunk(self, search: Search, witness: Found) -> Found:
        return witness


SOLVERS: Mapping[str, Solver] = {
    "bounds": Solver(),
    "listing": Listing(),
    "audit": Audit(),
    "gradients": Gradients(),
    "tree": Tree(),
    "exact": Exact(),
}
