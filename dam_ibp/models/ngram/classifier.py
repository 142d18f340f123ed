"""The n-gram model, as verification sees it."""

import functools
import hashlib
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.examples import SINGLE, Example, text_problem
from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.edit_graphs import graph_of
from dam_ibp.models.ngram.weights import Weights
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.edits import EditedTexts
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions

if TYPE_CHECKING:  # They need Numba, which a prediction does not.
    from dam_ibp.models.ngram.paths import Walker
    from dam_ibp.models.ngram.solver import WorstCase

_ROUNDING = 1e-13
# A budget counts texts scored. A longer text than this counts for more than one.
_WORDS_A_UNIT = 512
# For each unit of the budget, a pass of the solver may do about the work of scoring such a text.
_WORK_A_UNIT = 100_000
_EXAMPLES_A_BATCH = 64


class NgramClassifier(Classifier):
    inputs = SINGLE
    name = "an n-gram model"
    reads_strings = True
    usual_property = "label"
    any_length = True

    def __init__(self, weights: Weights, labels: Sequence[str]) -> None:
        self.weights, self.labels = weights, tuple(labels)

    def fingerprint(self) -> str:
        weights = self.weights
        described = [self.labels, weights.patterns.strings, weights.bias.tolist(), weights.unit]
        digest = hashlib.sha256(json.dumps(described).encode())
        digest.update(weights.table.astype("<i2").tobytes())
        return digest.hexdigest()

    def read(self, texts: Iterable[str]) -> Logits:
        values = self.weights.logits(texts)
        return Logits(values, _ROUNDING * (1 + np.abs(values).max(1)))

    def logits_of(self, examples: Sequence[Example]) -> Logits:
        return self.read(example.texts[0] for example in examples)

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        options.side_of(SINGLE)
        for start in range(0, len(examples), _EXAMPLES_A_BATCH):
            some = examples[start : start + _EXAMPLES_A_BATCH]
            yield (NgramEncoded(self, example, options.budget) for example in some)

    def split(self, text: str) -> list[str]:
        return words.split(text)

    def problem(self, example: Example) -> str | None:
        return text_problem(example, self.split, sys.maxsize)

    @functools.cached_property
    def walker(self) -> "Walker":
        from dam_ibp.models.ngram.paths import Walker

        automaton = Automaton.of(self.weights.patterns.strings)
        return Walker.of(automaton, self.weights.table.astype(np.float32))


class NgramEncoded(Encoded):
    """Texts are scored by the model's plain definition, which so checks each of the solver's."""

    solver = "exact"

    def __init__(self, model: NgramClassifier, example: Example, budget: int | None) -> None:
        self._model, self._words = model, words.Words(example.texts[0])
        self._allowance = budget * _WORK_A_UNIT if budget else math.inf
        self._latest: tuple[Perturbations, WorstCase | None] | None = None
        super().__init__(example, [self._words.tokens], 0, model.labels, model.read(example.texts))

    def logits(self, keep: np.ndarray) -> Logits:
        return self._model.read(map(self.text, keep))

    def read(self, texts: Sequence[str]) -> Logits:
        return self._model.read(texts)

    def split(self, text: str) -> list[str]:
        return words.split(text)

    def text(self, keep: np.ndarray) -> str:
        return self._words.cut(keep)

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        """A witness comes with all the single deletions, so a result names each that is one."""
        found = self._bounds(goal, reductions)
        has_singles = 1 in reductions.sizes and not reductions.gone
        if found and found.worst is not None and has_singles and len(self.units) <= _WORDS_A_UNIT:
            singles = single_deletions(reductions.root, reductions.free)
            return found._replace(worst=np.concatenate([found.worst, singles]))
        return found

    def edit_bounds(self, goal: Goal, edits: EditedTexts) -> Bounds | None:
        return self._bounds(goal, edits)

    def affordable(self, budget: int) -> int:
        return budget * _WORDS_A_UNIT // max(len(self.units), _WORDS_A_UNIT)

    def _bounds(self, goal: Goal, edits: Perturbations) -> Bounds | None:
        """A radius asks about the same edits again and again, in other numbers."""
        from dam_ibp.models.ngram.solver import WorstCase

        family, model = edits.sized(1, 1), self._model
        if not (self._latest and self._latest[0] == family):
            graph = graph_of(edits, self._words, model.walker.automaton)
            solver = graph and WorstCase(self, model.weights, model.walker, graph, self._allowance)
            self._latest = family, solver
        return self._latest[1].bounds(goal, edits) if self._latest[1] else None
