"""Lets the searches of many texts share each call of a model."""

import concurrent.futures
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

# The texts of one example: one, or two.
Texts: TypeAlias = tuple[str, ...]
# The logits of each input, by whether it was asked alone.
_Known: TypeAlias = dict[tuple[Texts, bool], np.ndarray]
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

    The searches share its answers: those of one example's labels ask much the same, and deleting
    either "very" of "very very good" leaves the same string.
    """

    def __init__(self, model: Callable[[list[Texts]], np.ndarray]) -> None:
        self._model = model
        self._local = threading.local()

    def ask(self, texts: list[Texts], alone: bool = False) -> np.ndarray:
        """Returns a row of logits for each of `texts`. With `alone`, each has its own call."""
        if not hasattr(self._local, "post"):
            return self._answers([(texts, alone)], {})[0]
        return self._local.post(texts, alone).result()

    def map(self, search: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
        """Yields the values of the searches that end in each round."""
        events: queue.SimpleQueue[_Question | concurrent.futures.Future[Value]]
        events = queue.SimpleQueue()
        abandoned: concurrent.futures.Future[None] = concurrent.futures.Future()

        known: _Known = {}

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
                    questions.sort(key=lambda question: question.worker)
                    answers = self._answers([(each.texts, each.alone) for each in questions], known)
                    for question, rows in zip(questions, answers, strict=True):
                        question.answer.set_result(rows)
                    running = len(questions)
            finally:
                abandoned.set_result(None)

    def _answers(self, asked: list[tuple[list[Texts], bool]], known: _Known) -> list[np.ndarray]:
        keys = [[(each, alone) for each in texts] for texts, alone in asked]
        new = dict.fromkeys(key for some in keys for key in some if key not in known)
        together = [key for key in new if not key[1]]
        for call in filter(None, [together, *([key] for key in new if key[1])]):
            known.update(zip(call, self._model([texts for texts, _ in call]), strict=True))
        return [np.array([known[key] for key in some]) for some in keys]
