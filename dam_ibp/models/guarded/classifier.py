"""A base model under a ceiling, as verification sees it."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.external import words
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.guarded.ceiling import Ceiling
from dam_ibp.models.guarded.evidence import Evidence
from dam_ibp.verify.case import Case, Reduction
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options

T = TypeVar("T")


class GuardedClassifier(Classifier):
    """Has the base model's labels and predictions, and the confidence that `Ceiling` gives."""

    inputs: tuple[str, ...]
    name = "a guarded model"
    costly = True
    chunk = 256

    def __init__(
        self,
        base: ExternalClassifier,
        evidence: Evidence,
        ceiling: Ceiling,
        training: Mapping[str, object] | None = None,
    ) -> None:
        self.base, self.evidence, self.ceiling = base, evidence, ceiling
        self.labels, self.inputs, self.training = base.labels, evidence.inputs, training or {}
        self.revision, self.files, self.device = base.revision, base.files, base.device

    def fingerprint(self) -> str:
        parts = [self.base.fingerprint(), self.evidence.fingerprint(), vars(self.ceiling)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def heights(self, texts: Sequence[Texts]) -> np.ndarray:
        """The ceiling of each class, `[texts, classes]`."""
        return self.ceiling.heights(*self.evidence(texts))

    def guard(self, base_logits: np.ndarray, heights: np.ndarray) -> Logits:
        return self.ceiling.guard(self.base.rounded(base_logits), heights)

    def cases(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Case]]:
        guarded = self.inputs[self.evidence.side]
        if options.side_of(self.inputs) != self.evidence.side and options.method.bound:
            raise InputError(
                f"side must be {guarded}, as the ceiling of {self.name} holds for that alone. "
                "The other can be searched, by the verifiers oracle, beam and random."
            )
        texts = [example.texts for example in examples]
        heights = self.heights(texts)
        nominal = self.guard(self.base.logits(texts), heights)
        yield [
            GuardedCase(self, example, nominal.row(at), heights[at], options)
            for at, example in enumerate(examples)
        ]

    def map(
        self, decide: Callable[[Case], T], batches: Iterable[Iterable[Case]], threads: int | None
    ) -> Iterator[list[T]]:
        for batch in map(list, batches):
            yield [decide(case) for case in batch if not _may_search(case)]
            yield from self.base.map(decide, [list(filter(_may_search, batch))], threads)

    def default_budget(self, options: Options) -> int | None:
        return self.base.default_budget(options)

    def problem(self, example: Example) -> str | None:
        return self.base.problem(example)

    def use_device(self, device: str) -> None:
        """Moves the base model. The evidence is too small to gain by it."""
        self.base.use_device(device)
        self.device = device


def _may_search(case: Case) -> bool:
    """Only such cases need a thread of their own, to share the base model's calls."""
    method, proved = case.options.method, case.upper_bound <= case.proof_below
    return case.options.shortest or (method.scores and not (method.bound and proved))


class GuardedCase(Case):
    """Every reduction that is scored is a string, which both models read afresh.

    The bound is about the others. It needs each of their strings to split into exactly the words
    that were kept: `text` sees to that, if every word stands alone. If not, there is no bound.
    """

    costly = True
    split = staticmethod(words.split)

    def __init__(
        self,
        model: GuardedClassifier,
        example: Example,
        nominal: Logits,
        heights: np.ndarray,
        options: Options,
    ) -> None:
        tokens = [words.split(text) for text in example.texts]
        super().__init__(example, tokens, model.labels, nominal, options)
        self._model = model
        if self.side == model.evidence.side and all(map(_stands_alone, self.words)):
            count = np.array(len(self.words))
            self.upper_bound = float(model.ceiling.bound(heights[self.target], count, count - 1))
            self.ceilings = self._ceilings

    @functools.cached_property
    def _spans(self) -> words.Words:
        return words.Words(self.example.texts[self.side])

    def text(self, keep: np.ndarray) -> str:
        # A cut can leave an unusual space between two words, such as U+202F, which joins them.
        cut, kept = self._spans.cut(keep), np.array(self.words, object)[keep].tolist()
        return cut if words.split(cut) == kept else " ".join(kept)

    def logits(self, keep: np.ndarray) -> Logits:
        # The bound holds for any base model, and its answers count only if they are repeatable.
        self.provable = self._model.base.provable
        return self._ask(keep)

    def witness(self) -> Reduction | None:
        """A function's witness is replayed alone, as its batch may have had a hand in it."""
        if self._model.base.provable:
            return self.best
        return self.replayed(self._ask(self.best.keep[None], alone=True))

    def _ask(self, keep: np.ndarray, alone: bool = False) -> Logits:
        model, texts = self._model, self._texts(keep)
        return model.guard(model.base.batcher.ask(texts, alone), model.heights(texts))

    def _ceilings(self, keep: np.ndarray) -> np.ndarray:
        heights = self._model.heights(self._texts(keep))[:, self.target]
        return self._model.ceiling.bound(heights, keep.sum(1), keep.sum(1))

    def _texts(self, keep: np.ndarray) -> list[Texts]:
        return [self.example.with_text(self.side, self.text(row)).texts for row in keep]


@functools.lru_cache(maxsize=1 << 16)
def _stands_alone(word: str) -> bool:
    """Whether a word is itself at either end of a text, and after and before a space.

    No rule of Unicode's looks further than a space. An accent that starts a line fails this, as it
    would cling to one.
    """
    return words.split(f"{word} a {word} a {word}") == [word, "a", word, "a", word]
