"""Verifies a stream of pairs on all cores, in bounded memory."""

import concurrent.futures
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from dam_ibp.data.batching import SIDES, EncodedPairs
from dam_ibp.data.pairs import Pair
from dam_ibp.data.tokenizer import protected, tokenize
from dam_ibp.model.storage import Classifier
from dam_ibp.verify.decide import decide
from dam_ibp.verify.kernels import Kernels, NetworkCase
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result, predicted

# Pairs that are read, sorted by length and finished together.
CHUNK = 2048
_BATCH = 48
_BATCH_CELLS = 20_000


class Verifier:
    def __init__(
        self, classifier: Classifier, options: Options, threads: int | None = None
    ) -> None:
        self._classifier, self._options = classifier, options
        self._kernels = Kernels(classifier.network, options)
        self._threads = threads or _cores()

    def compile(self) -> None:
        """Does now the start-up work that the first pairs would otherwise do."""
        list(self([Pair("a b c d e f g h", "a b c d e f g h")]))

    def __call__(
        self, pairs: Iterable[Pair], on_progress: Callable[[int], object] = lambda pairs: None
    ) -> Iterator[Result]:
        """Yields a result for each pair, in their order. No sentence is cut short."""
        remaining = iter(pairs)
        pool, abandoned = concurrent.futures.ThreadPoolExecutor(self._threads), threading.Event()
        try:
            while chunk := list(itertools.islice(remaining, CHUNK)):
                yield from self._chunk(chunk, pool, abandoned, on_progress)
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _chunk(
        self,
        pairs: list[Pair],
        pool: concurrent.futures.Executor,
        abandoned: threading.Event,
        on_progress: Callable[[int], object],
    ) -> list[Result]:
        vectors, labels = self._classifier.vectors, self._classifier.labels
        tokens = [[tokenize(text, vectors.cased) for text in pair[:2]] for pair in pairs]
        encoded = EncodedPairs(
            ((premise, hypothesis, 0) for premise, hypothesis in tokens), vectors
        )
        side = SIDES.index(self._options.side)

        def verify(group: np.ndarray) -> dict[int, Result]:
            sentences = [tokens[index][side] for index in group]
            first = self._kernels.first_pass(encoded.batch(group), self._protected(sentences))
            results = {}
            for place, (index, sentence) in enumerate(zip(group, sentences, strict=True)):
                if abandoned.is_set():  # as after Ctrl-C, which cannot reach a thread
                    break
                case = NetworkCase(self._kernels, first, place, len(sentence))
                fields = decide(case, sentence)
                results[index] = predicted(
                    pairs[index], tokens[index], labels, case.logits, case.nominal, **fields
                )
            on_progress(len(group))
            return results

        # The longest go first, so that no thread is left with a hard batch at the end.
        groups = list(encoded.groups(_BATCH, _BATCH_CELLS))[::-1]
        done = {k: result for part in pool.map(verify, groups) for k, result in part.items()}
        return [done[index] for index in range(len(pairs))]

    def _protected(self, sentences: list[list[str]]) -> np.ndarray:
        marks = np.zeros((len(sentences), 1 + max(map(len, sentences))), bool)
        if self._options.protect:
            for row, sentence in zip(marks, sentences, strict=True):
                row[1 : 1 + len(sentence)] = protected(sentence, self._options.protect)
        return marks


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
