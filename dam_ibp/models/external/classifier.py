"""What every model shares that can only be asked about texts."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.external import words
from dam_ibp.models.external.batcher import Batcher, Texts
from dam_ibp.verify.case import Case
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options

T = TypeVar("T")

# A few seconds for a sentence, with a small transformer on a CPU.
DEFAULT_BUDGET = 200


class ExternalClassifier(Classifier):
    """A model that is given the user's own strings, with words cut out of them.

    Attributes:
        rounding: the error allowed for in a confidence, for each unit of `1 + max |logit|`.
    """

    inputs = None
    chunk = 64
    costly = True
    rounding: float

    def __init__(self) -> None:
        self.batcher = Batcher(self.logits)

    @abc.abstractmethod
    def logits(self, texts: list[Texts]) -> np.ndarray:
        """Returns float64 `[texts, classes]`, for any number of texts."""

    def rounded(self, logits: np.ndarray) -> Logits:
        return Logits(logits, self.rounding * (1 + np.abs(logits).max(1)))

    def cases(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Case]]:
        if options.method.bound and not options.method.scores:
            raise InputError(
                f"verifier must be one that searches, as {self.name} has no interval bounds. "
                f"Received: {options.verifier!r}."
            )
        yield self._cases(examples, options)

    def _cases(self, examples: Sequence[Example], options: Options) -> Sequence[Case]:
        nominal = self.logits([example.texts for example in examples])
        pairs = zip(examples, nominal, strict=True)
        return [ExternalCase(self, example, logits, options) for example, logits in pairs]

    def map(
        self, decide: Callable[[Case], T], batches: Iterable[Iterable[Case]], threads: int | None
    ) -> Iterator[list[T]]:
        for batch in batches:
            yield from self.batcher.map(decide, list(batch))

    def default_budget(self, options: Options) -> int | None:
        return DEFAULT_BUDGET


class ExternalCase(Case):
    costly = True
    split = staticmethod(words.split)

    def __init__(
        self, model: ExternalClassifier, example: Example, nominal: np.ndarray, options: Options
    ) -> None:
        self._model = model
        texts = [words.Words(text) for text in example.texts]
        tokens = [text.tokens for text in texts]
        super().__init__(example, tokens, model.labels, self._model.rounded(nominal[None]), options)
        self._words = texts[self.side]
        # Deleting either "very" of "very very good" leaves the same string.
        self._answers: dict[str, np.ndarray] = {}

    def text(self, keep: np.ndarray) -> str:
        return self._words.cut(keep)

    def logits(self, keep: np.ndarray) -> Logits:
        texts = [self.text(row) for row in keep]
        if new := list(dict.fromkeys(text for text in texts if text not in self._answers)):
            self._answers.update(zip(new, self._ask(new), strict=True))
        return self._model.rounded(np.array([self._answers[text] for text in texts]))

    def _ask(self, texts: list[str], alone: bool = False) -> np.ndarray:
        inputs = [self.example.with_text(self.side, text).texts for text in texts]
        return self._model.batcher.ask(inputs, alone)
