"""One text under a linear pipeline, whose reductions are scored and bounded without strings."""

import functools
import itertools
import math

import numpy as np

from dam_ibp.models.scikit import bound, graph, tree
from dam_ibp.models.scikit.linear import LinearPipeline
from dam_ibp.models.scikit.vocabulary import UnitReader, Vocabulary
from dam_ibp.verify.bounds import Bounds, Explored
from dam_ibp.verify.encoded import Confirmed, Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.perturbations.reductions import Reductions


class Encoder:
    """Gives bounds to those texts of a pipeline that can have them."""

    def __init__(self, linear: LinearPipeline, vocabulary: Vocabulary) -> None:
        self._linear, self._vocabulary = linear, vocabulary
        self._reader = UnitReader(linear.vectoriser, vocabulary)
        self._slots = np.zeros(len(linear.weights.idf), np.int32)

    def __call__(self, asked: Encoded) -> Encoded:
        """Returns `asked` itself, which asks the pipeline about strings, for any other text."""
        words = self._reader.words(asked.example.texts[0], asked.spans)
        if words is None:
            return asked
        flat = np.fromiter(itertools.chain.from_iterable(words), np.int64)
        starts = np.cumsum([0, *map(len, words)])
        trie, order = self._vocabulary.trie, int(self._vocabulary.orders[1])
        # No count passes the anchor's plus two new occurrences at each unit.
        text = graph.Text(flat, starts, trie, order, self._linear.tf(3 * len(flat)), self._slots)
        encoded = LinearEncoded(asked, self._linear, text)
        return encoded if encoded.agrees(np.ones(len(words), bool), asked.full) else asked


class LinearEncoded(Encoded):
    """The full text's logits are the pipeline's own, and it is asked about the witness too."""

    solver = "tree"

    def __init__(self, asked: Encoded, linear: LinearPipeline, text: graph.Text) -> None:
        super().__init__(asked.example, asked.tokens, asked.side, asked.labels, asked.full)
        self._asked, self._linear, self._text = asked, linear, text
        self._has_tokens = np.diff(text.starts) > 0
        # Of a difference of two logits, here or in the pipeline: a sum of so many terms, each of
        # which is at most `largest`.
        terms = text.order * len(text.words) + 8
        self._error = bound.EPSILON * terms * (len(text.words) + 1) * (1 + linear.largest)
        self._masks: dict[str, np.ndarray] = {}

    def logits(self, keep: np.ndarray) -> Logits:
        values = graph.logits(self._linear.weights, self._text, keep.astype(np.int8, order="C"))
        if self._linear.is_bayes:
            values -= np.logaddexp.reduce(values, 1, keepdims=True)
        return Logits(values, np.full(len(values), self._error))

    def agrees(self, keep: np.ndarray, theirs: Logits) -> bool:
        """Whether the pipeline's logits for one reduction are those that it has here."""
        difference = np.ptp(self.logits(keep[None]).values - theirs.values)
        return bool(difference <= self._error < 1)

    def split(self, text: str) -> list[str]:
        return self._asked.split(text)

    def text(self, keep: np.ndarray) -> str:
        self._masks[text := self._asked.text(keep)] = keep
        return text

    def confirm(self, witness: str | None, spare: float) -> Confirmed:
        holds = witness is None or self.agrees(self._masks[witness], self._asked.read([witness]))
        return Confirmed(holds, holds)

    def obstacle(self, goal: Goal) -> str | None:
        return self._asked.obstacle(goal)

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        if goal.rivals != (self.prediction,):
            return None
        return Bounds(goal, reductions, tree=functools.partial(self._explore, goal, reductions))

    def _explore(self, goal: Goal, reductions: Reductions, limit: float, work: float) -> Explored:
        # Deleting a unit without tokens changes nothing, and only makes up the number.
        idle = np.flatnonzero(reductions.free & ~self._has_tokens)
        fates = reductions.root.astype(np.int8)
        fates[reductions.free & self._has_tokens] = graph.FREE
        asked = tree.Question(
            np.array(goal.targets),
            self.prediction,
            limit - self._error / 2,
            -math.inf if goal.floor is None else float(goal.floor),
            reductions.min_deleted - len(idle),
            reductions.max_deleted,
        )
        end, fates, nodes, spent = tree.search(
            self._linear.weights, self._text, asked, fates, float(work)
        )
        if end != tree.BROKEN:
            return Explored(end == tree.CLOSED, None, nodes, spent)
        keep = fates != graph.GONE
        keep[idle[: max(reductions.min_deleted - (keep != reductions.root).sum(), 0)]] = False
        return Explored(False, keep, nodes, spent)
