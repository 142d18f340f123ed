"""A model that is only a function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.verify.case import Case
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options

ScoreFunction: TypeAlias = Callable[[list[Any]], Any]

_BATCH = 256


class FunctionClassifier(Classifier):
    def __init__(
        self, function: ScoreFunction, labels: Sequence[str] | None, probabilities: bool
    ) -> None:
        self._function, self._probabilities = function, probabilities
        self.labels, self.inputs, self.name = tuple(labels or ()), None, "a function"

    def fingerprint(self) -> str:
        raise InputError("a function has no fingerprint.")

    def cases(self, examples: Sequence[Example], options: Options) -> Iterator[Sequence[Case]]:
        if options.method.bound or not options.method.scores:
            raise InputError(
                f"verifier must be one of random, beam, oracle. Received: {options.verifier!r}."
            )
        return ([_FunctionCase(self, example, options)] for example in examples)

    def logits(self, texts: list[tuple[str, ...]]) -> np.ndarray:
        scores, labels = np.asarray(self._function(texts), np.float64), self.labels
        classes = scores.shape[-1] if scores.ndim and not labels else len(labels)
        if scores.shape != (len(texts), classes) or classes < 2:
            raise InputError(
                f"the function must return a score for each of {len(texts)} pairs and each of "
                f"{len(labels) if labels else 'two or more'} classes. Received: {scores.shape}."
            )
        return np.log(np.maximum(scores, np.finfo(float).tiny)) if self._probabilities else scores


class _FunctionCase(Case):
    provable = False

    def __init__(self, model: FunctionClassifier, example: Example, options: Options) -> None:
        self._model, self.example, self.side = model, example, options.side_of(example.inputs)
        tokens = [tokenize(text, cased=True) for text in example.texts]
        self.words = tokens[self.side]
        nominal = self.logits(np.ones((1, len(self.words)), bool))
        labels = model.labels or [str(index) for index in range(nominal.values.shape[1])]
        super().__init__(example, tokens, labels, nominal, options)

    def logits(self, keep: np.ndarray) -> Logits:
        texts = [self.example.with_text(self.side, self.text(row)).texts for row in keep]
        starts = range(0, len(texts), _BATCH)
        values = np.concatenate([self._model.logits(texts[at : at + _BATCH]) for at in starts])
        return Logits(values, 1e-10 * (1 + np.abs(values).max(1)))
