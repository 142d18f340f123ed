"""A model that is only a Python function. Its confidence is searched, and never proved."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.external import scores
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import ExternalClassifier, ExternalEncoded
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.options import Options

# From a list of strings, or of (premise, hypothesis), to a score for each class of each.
ScoreFunction: TypeAlias = Callable[[list[Any]], object]

_BATCH = 64
# Two identical calls may differ by this much, as sums on a GPU do.
_REPEATABLE = 1e-5


class FunctionClassifier(ExternalClassifier):
    """Without `labels`, the first call of the function settles them."""

    name = "the function"
    provable = False
    rounding = 1e-6

    def __init__(
        self,
        function: ScoreFunction,
        labels: Iterable[str] | Mapping[int, str] | None = None,
        probabilities: bool = False,
    ) -> None:
        super().__init__()
        self._function, self.probabilities = function, probabilities
        self.labels = scores.label_names(labels)
        self._called = False

    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.name, self.labels)).encode(errors="replace")).hexdigest()

    def logits(self, texts: list[Texts]) -> np.ndarray:
        order = np.argsort([sum(map(len, each)) for each in texts], kind="stable")
        batches = np.split(order, range(_BATCH, len(order), _BATCH))
        logits = np.concatenate([self._call([texts[at] for at in batch]) for batch in batches])
        return logits[np.argsort(order)]

    def _call(self, texts: list[Texts]) -> np.ndarray:
        output = self._function([each if len(each) > 1 else each[0] for each in texts])
        values, self.labels, are_probabilities = scores.read(
            output, len(texts), self.labels, self.probabilities
        )
        if are_probabilities:
            return np.log(np.maximum(values, np.finfo(float).tiny))
        if not self._called and scores.looks_like_probabilities(values) and (values % 1).any():
            warnings.warn(
                f"{self.name} seems to return probabilities, which are being read as logits. "
                "If so, give probabilities=True, or --probabilities.",
                stacklevel=1,
            )
        self._called = True
        return values

    def _encoded(self, examples: Sequence[Example], options: Options) -> Sequence[Encoded]:
        texts = [example.texts for example in examples]
        nominal = self.logits(texts)
        if options.scores:
            again = self.logits(texts)
            if not np.allclose(again, nominal, _REPEATABLE, _REPEATABLE, equal_nan=True):
                raise InputError(
                    f"{self.name} is not repeatable: two calls on the same input differ by "
                    f"{np.nanmax(np.abs(again - nominal)):.2g}. Turn dropout off, as with "
                    "model.eval() or training=False."
                )
        if options.asks_label:
            nominal = np.vstack([self.logits([each]) for each in texts])
        pairs = zip(examples, nominal, strict=True)
        return [_FunctionEncoded(self, example, logits, options) for example, logits in pairs]


class _FunctionEncoded(ExternalEncoded):
    """A function's answer may depend on the rest of its batch, as with padding that is not masked.

    So a witness is replayed alone. For a question about the label every string goes alone, and
    trying them all is then a proof.
    """

    overhead = 2  # the second call with the full text, and a replay

    def __init__(
        self, model: ExternalClassifier, example: Example, nominal: np.ndarray, options: Options
    ) -> None:
        super().__init__(model, example, nominal, options)
        self._singly, self.replays = options.asks_label, not options.asks_label

    def obstacle(self, goal: Goal) -> str | None:
        return None if self._singly and not self.is_confidence(goal) else "incomplete"

    def _ask(self, texts: list[str], alone: bool = False) -> np.ndarray:
        if not self._singly:
            return super()._ask(texts, alone)
        return np.vstack([ExternalEncoded._ask(self, [text], alone=True) for text in texts])
