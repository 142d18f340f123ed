"""Searches for witnesses in a model that is only a function."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from dam_ibp.data.batching import SIDES
from dam_ibp.data.pairs import Pair
from dam_ibp.data.tokenizer import protected, tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.model.confidence import confidence
from dam_ibp.verify.attacks import ATTACKS
from dam_ibp.verify.case import Case
from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result, kept_text, predicted
from dam_ibp.verify.search import Trail, beam_search

ScoreFunction: TypeAlias = Callable[[list[tuple[str, str]]], Any]

_BATCH = 256


def search(
    function: ScoreFunction,
    pairs: Iterable[Pair],
    options: Options,
    labels: Sequence[str] | None,
    probabilities: bool,
) -> Iterator[Result]:
    if options.verifier not in ATTACKS:
        wanted = ", ".join(ATTACKS)
        raise InputError(f"verifier must be one of {wanted}. Received: {options.verifier!r}.")

    def logits(texts: list[tuple[str, str]]) -> np.ndarray:
        scores = np.asarray(function(texts), np.float64)
        classes = scores.shape[-1] if scores.ndim and not labels else len(labels or ())
        if scores.shape != (len(texts), classes) or classes < 2:
            raise InputError(
                f"the function must return a score for each of {len(texts)} pairs and each of "
                f"{len(labels) if labels else 'two or more'} classes. Received: {scores.shape}."
            )
        return np.log(np.maximum(scores, np.finfo(float).tiny)) if probabilities else scores

    for pair in pairs:
        case = _FunctionCase(logits, pair, options)
        names = labels or [str(index) for index in range(len(case.logits))]
        fields = decide(case, case.sentence)
        result = predicted(pair, case.tokens, names, case.logits, case.nominal, **fields)
        if result.verdict == "proved":
            # Nothing is known of the function's precision, nor that it answers the same twice.
            result = dataclasses.replace(
                result, verdict="undecided", reason="incomplete", upper_bound=None
            )
        yield result


class _FunctionCase(Case):
    """The reduced sentence is always sent as its tokens joined by spaces, also when it is whole,
    so that only deletions can change the answer. Letter case is kept."""

    def __init__(self, function: ScoreFunction, pair: Pair, options: Options) -> None:
        self._function, self._pair, self._side = function, pair, options.side
        self.tokens = [tokenize(text, cased=True) for text in pair[:2]]
        self.sentence = self.tokens[SIDES.index(options.side)]
        marks = np.array([[False, *protected(self.sentence, options.protect)]])
        full = np.ones_like(marks)
        limit = options.max_deletions and min(options.max_deletions, full.size)
        deletable, most = allowed_deletions(full, marks, limit)
        logits = self._logits(full)
        nominal = float(confidence(tf.constant(logits), logits.argmax(1))[0])
        super().__init__(options, logits[0], nominal, deletable[0].numpy(), int(most[0]))

    def _logits(self, keep: np.ndarray) -> np.ndarray:
        pairs = [self._pair._replace(**{self._side: kept_text(self.sentence, k)}) for k in keep]  # type: ignore[arg-type]
        texts = [pair[:2] for pair in pairs]
        starts = range(0, len(texts), _BATCH)
        return np.concatenate([self._function(texts[at : at + _BATCH]) for at in starts])

    def confidences(self, keep: np.ndarray) -> np.ndarray:
        return confidence(tf.constant(self._logits(keep)[None]), [self.target])[0].numpy()

    def beam(self, width: int, stop_above: float) -> Trail:
        trail = beam_search(
            lambda keep: tf.constant(self._logits(keep[0].numpy())[None]),
            tf.constant(self.full[None]),
            Deletions(tf.constant(self.deletable[None]), tf.constant([self.most])),
            tf.constant([self.target]),
            width,
            tf.constant([stop_above], tf.float64),
        )
        return Trail(*(field[0].numpy() for field in trail))
