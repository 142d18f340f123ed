"""Lets the searches of many texts share each call of a model."""

import concurrent.futures
import itertools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

# The texts of one example: one, or two.
Texts: TypeAlias = tuple[str, ...]
Item = TypeVar("Item")
Value = TypeVar("Value")


class _Question(NamedTuple):
    worker: int
    texts: list[Texts]
    alone: bool
    answer: concurrent.futures.Future[np.ndarray]


class Batcher:
    """Runs each search in a thread, until all of them wait for the model, and then asks it once.

    The model is only ever called from the caller's thread, and with the same texts in the same
    order in every run. The threads only spare the searches from being written as coroutines.
    """

    def __init__(self, model: Callable[[list[Texts]], np.ndarray]) -> None:
        self._model = model
        self._local = threading.local()

    def ask(self, texts: list[Texts], alone: bool = False) -> np.ndarray:
        """Returns a row of logits for each of `texts`. With `alone`, no others join the call."""
        if not hasattr(self._local, "post"):
            return self._model(texts)
        return self._local.post(texts, alone).result()

    def map(self, search: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
        """Yields the values of the searches that end in each round."""
        events: queue.SimpleQueue[_Question | concurrent.futures.Future[Value]]
        events = queue.SimpleQueue()
        abandoned: concurrent.futures.Future[None] = concurrent.futures.Future()

        def work(worker: int, item: Item) -> Value:
            def post(texts: list[Texts], alone: bool) -> concurrent.futures.Future[np.ndarray]:
                question = _Question(worker, texts, alone, concurrent.futures.Future())
                # After an error or Ctrl-C nobody answers, and the thread must still end.
                abandoned.add_done_callback(lambda _: question.answer.cancel())
                events.put(question)
                return question.answer

            self._local.post = post
            return search(item)

        with concurrent.futures.ThreadPoolExecutor(max(len(items), 1)) as pool:
            try:
                for worker, item in enumerate(items):
                    pool.submit(work, worker, item).add_done_callback(events.put)
                running = len(items)
                while running:
                    arrived = [events.get() for _ in range(running)]
                    questions = [each for each in arrived if isinstance(each, _Question)]
                    yield [each.result() for each in arrived if not isinstance(each, _Question)]
                    self._answer(sorted(questions, key=lambda question: question.worker))
                    running = len(questions)
            finally:
                abandoned.set_result(None)

    def _answer(self, questions: list[_Question]) -> None:
        together = [question for question in questions if not question.alone]
        for call in filter(None, [together, *([each] for each in questions if each.alone)]):
            logits = self._model([texts for question in call for texts in question.texts])
            ends = list(itertools.accumulate(len(question.texts) for question in call))
            for question, rows in zip(call, np.split(logits, ends[:-1]), strict=True):
                question.answer.set_result(rows)
