"""A base model under a ceiling, as verification sees it."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.arithmetic import softmax
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import AskedEncoded, ExternalClassifier
from dam_ibp.models.guarded.ceiling import Ceiling
from dam_ibp.models.guarded.evidence import Evidence
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions

T = TypeVar("T")


class GuardedClassifier(Classifier):
    """Has the base model's labels and predictions, and the confidence that `Ceiling` gives.

    `max_words` limits each text of an example to about the lengths that the ceiling was fitted to.
    """

    inputs: tuple[str, ...]
    name = "a guarded model"
    costly = reads_strings = True
    chunk = 256

    def __init__(
        self,
        base: ExternalClassifier,
        evidence: Evidence,
        ceiling: Ceiling,
        training: Mapping[str, object] | None = None,
        max_words: Sequence[int] = (),
    ) -> None:
        self.base, self.evidence, self.ceiling = base, evidence, ceiling
        self.labels, self.inputs, self.training = base.labels, evidence.inputs, training or {}
        self.revision, self.files, self.device = base.revision, base.files, base.device
        self.max_words, self.hashed = max_words, base.hashed
        self.notice = (
            f"This is a guarded model. Its labels are those of {base.name}, but its confidence "
            "replaces that model's, and may be higher or lower. A proof is about the new "
            "confidence, and not about the base model's own."
        )

    def fingerprint(self) -> str:
        parts = [self.base.fingerprint(), self.evidence.fingerprint(), vars(self.ceiling)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def heights(self, texts: Sequence[Texts]) -> np.ndarray:
        """The ceiling of each class, `[texts, classes]`."""
        return self.ceiling.heights(*self.evidence(texts))

    def guard(self, base_logits: np.ndarray, heights: np.ndarray) -> Logits:
        return self.ceiling.guard(self.base.rounded(base_logits), heights)

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        guarded = self.inputs[self.evidence.side]
        if options.property == "label" and options.method.bound and not options.method.scores:
            raise InputError(
                f"verifier must be one that searches, as the ceiling of {self.name} says nothing "
                f"about the label. Received: {options.verifier!r}."
            )
        uses_ceiling = options.method.bound and (options.property, options.edit) == (
            "confidence",
            "delete",
        )
        if options.side_of(self.inputs) != self.evidence.side and uses_ceiling:
            raise InputError(
                f"side must be {guarded}, as the ceiling of {self.name} holds for that alone. "
                "The other can be searched, by the verifiers oracle, beam and random."
            )
        texts = [example.texts for example in examples]
        heights = self.heights(texts)
        calls = [[each] for each in texts] if self.base.asks_singly(options) else [texts]
        nominal = np.vstack([self.base.logits(call) for call in calls])
        yield [
            GuardedEncoded(self, example, nominal[at], heights[at], options)
            for at, example in enumerate(examples)
        ]

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        return self.base.map(decide, batches, threads)

    def split(self, text: str) -> list[str]:
        return self.base.split(text)

    def default_budget(self, options: Options) -> int | None:
        return self.base.default_budget(options)

    def problem(self, example: Example) -> str | None:
        if problem := self.base.problem(example):
            return problem
        for name, text, limit in zip(example.inputs, example.texts, self.max_words, strict=False):
            if len(text) > limit and (count := len(words.split(text))) > limit:
                return (
                    f"the {name} has {count:,} words, far more than the guard was fitted to: it "
                    f"takes {limit:,}. Fit a guard to a validation file of such texts."
                )
        return None

    def use_device(self, device: str) -> None:
        """Moves the base model. The evidence is too small to gain by it."""
        self.base.use_device(device)
        self.device = device


class GuardedEncoded(AskedEncoded):
    """Every reduction that is scored is a string, which both models read afresh.

    The bound is about the others. It needs each of their strings to split into exactly the words
    that were kept: `text` sees to that, if every word stands alone. If not, there is no bound.
    """

    def __init__(
        self,
        model: GuardedClassifier,
        example: Example,
        base_logits: np.ndarray,
        heights: np.ndarray,
        options: Options,
    ) -> None:
        tokens = [words.split(text) for text in example.texts]
        full = model.guard(base_logits[None], heights[None])
        super().__init__(example, tokens, options.side_of(example.inputs), model.labels, full)
        self._ask_through(model.base, options)
        self._heard[example.texts] = base_logits
        self._model, self._height, self._has_asked = model, heights[self.prediction], False
        with np.errstate(invalid="ignore", over="ignore"):
            self.base_probability = float(softmax(base_logits)[self.prediction])

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        """The ceiling is about the confidence in the prediction, and says nothing about a label."""
        count = np.array(len(self.units))
        if not (
            self.is_confidence(goal)
            and (reductions.min_deleted, reductions.gone) == (1, ())
            and self.side == self._model.evidence.side
            and all(map(_stands_alone, self.units))
        ):
            return None
        upper = float(self._model.ceiling.bound(self._height, count, count - 1))
        return Bounds(goal, reductions, upper, ceilings=self._ceilings)

    def obstacle(self, goal: Goal) -> str | None:
        """The bound holds for any base model, so what that is matters only once it is asked."""
        return super().obstacle(goal) if self._has_asked else Encoded.obstacle(self, goal)

    @functools.cached_property
    def _spans(self) -> words.Words:
        return words.Words(self.example.texts[self.side])

    def text(self, keep: np.ndarray) -> str:
        # A cut can leave an unusual space between two words, such as U+202F, which joins them.
        cut, kept = self._spans.cut(keep), np.array(self.units, object)[keep].tolist()
        return cut if words.split(cut) == kept else " ".join(kept)

    def _from_answers(self, inputs: list[Texts], answers: np.ndarray) -> Logits:
        self._has_asked = True
        return self._model.guard(answers, self._model.heights(inputs))

    def _ceilings(self, keep: np.ndarray) -> np.ndarray:
        heights = self._model.heights(self._inputs(map(self.text, keep)))[:, self.prediction]
        return self._model.ceiling.bound(heights, keep.sum(1), keep.sum(1))


@functools.lru_cache(maxsize=1 << 16)
def _stands_alone(word: str) -> bool:
    """Whether a word is itself at either end of a text, and after and before a space.

    No rule of Unicode's looks further than a space. An accent that starts a line fails this, as it
    would cling to one.
    """
    return words.split(f"{word} a {word} a {word}") == [word, "a", word, "a", word]
