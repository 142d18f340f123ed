"""What every model shares that can only be asked about texts."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.files.errors import InputError
from dam_ibp.models.external.batcher import Batcher, Texts
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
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

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        if options.method.bound and not options.method.scores:
            raise InputError(
                f"verifier must be one that searches, as {self.name} has no interval bounds. "
                f"Received: {options.verifier!r}."
            )
        yield self._encoded(examples, options)

    def _encoded(self, examples: Sequence[Example], options: Options) -> Sequence[Encoded]:
        nominal = self.logits([example.texts for example in examples])
        pairs = zip(examples, nominal, strict=True)
        return [ExternalEncoded(self, example, logits, options) for example, logits in pairs]

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        for batch in batches:
            yield from self.batcher.map(decide, list(batch))

    def default_budget(self, options: Options) -> int | None:
        # Every single deletion of the longest text, and the checks.
        budget = MAX_TOKENS + 8 if options.max_deletions == 1 else DEFAULT_BUDGET
        return options.default_budget(budget, budget)

    def split(self, text: str) -> list[str]:
        return words.split(text)


class ExternalEncoded(Encoded):
    costly = True

    def __init__(
        self, model: ExternalClassifier, example: Example, nominal: np.ndarray, options: Options
    ) -> None:
        self._model = model
        texts, side = [words.Words(text) for text in example.texts], options.side_of(example.inputs)
        tokens = [text.tokens for text in texts]
        super().__init__(example, tokens, side, model.labels, model.rounded(nominal[None]))
        self._words = texts[side]
        # Deleting either "very" of "very very good" leaves the same string.
        self._answers: dict[str, np.ndarray] = {}

    def split(self, text: str) -> list[str]:
        return words.split(text)

    def text(self, keep: np.ndarray) -> str:
        return self._words.cut(keep)

    def logits(self, keep: np.ndarray) -> Logits:
        return self.read([self.text(row) for row in keep])

    def read(self, texts: Sequence[str]) -> Logits:
        if new := list(dict.fromkeys(text for text in texts if text not in self._answers)):
            self._answers.update(zip(new, self._ask(new), strict=True))
        return self._model.rounded(np.array([self._answers[text] for text in texts]))

    def replay(self, text: str) -> Logits:
        return self._model.rounded(self._ask([text], alone=True))

    def _ask(self, texts: list[str], alone: bool = False) -> np.ndarray:
        inputs = [self.example.with_text(self.side, text).texts for text in texts]
        return self._model.batcher.ask(inputs, alone)
