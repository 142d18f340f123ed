"""Lets the searches of many texts share each call of a model."""

import concurrent.futures
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

# The texts of one example: one, or two.
Texts: TypeAlias = tuple[str, ...]
# What is asked, and of which input: its logits "together" with others or "alone", or its "slopes".
_Key: TypeAlias = tuple[str, Any]
_Answer: TypeAlias = concurrent.futures.Future[list[np.ndarray]]
Item = TypeVar("Item")
Value = TypeVar("Value")


class Slope(NamedTuple):
    """Asks how `weights @ logits` depends on each character of the text `side`."""

    texts: Texts
    side: int
    weights: tuple[float, ...]


class _Question(NamedTuple):
    worker: int
    keys: list[_Key]
    answer: _Answer


class Batcher:
    """Runs each search in a thread, until all of them wait for the model, and then asks it once.

    The model is only ever called from the caller's thread, and with the same texts in the same
    order in every run. The threads only spare the searches from being written as coroutines.

    The searches share its answers: those of one example's labels ask much the same, and deleting
    either "very" of "very very good" leaves the same string.
    """

    def __init__(
        self,
        model: Callable[[list[Texts]], np.ndarray],
        slopes: Callable[[list[Slope]], list[np.ndarray]],
    ) -> None:
        self._calls: dict[str, Callable] = {"together": model, "alone": model, "slopes": slopes}
        self._local = threading.local()

    def ask(self, texts: list[Texts], alone: bool = False) -> np.ndarray:
        """Returns a row of logits for each of `texts`. With `alone`, each has its own call."""
        return np.array(self._ask([("alone" if alone else "together", each) for each in texts]))

    def ask_slopes(self, asked: Slope) -> np.ndarray:
        return self._ask([("slopes", asked)])[0]

    def _ask(self, keys: list[_Key]) -> list[np.ndarray]:
        if not hasattr(self._local, "post"):
            return self._answers([keys], {})[0]
        return self._local.post(keys).result()

    def map(self, search: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
        """Yields the values of the searches that end in each round."""
        events: queue.SimpleQueue[_Question | concurrent.futures.Future[Value]]
        events = queue.SimpleQueue()
        abandoned: concurrent.futures.Future[None] = concurrent.futures.Future()

        known: dict[_Key, np.ndarray] = {}

        def work(worker: int, item: Item) -> Value:
            def post(keys: list[_Key]) -> _Answer:
                question = _Question(worker, keys, concurrent.futures.Future())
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
                    answers = self._answers([each.keys for each in questions], known)
                    for question, rows in zip(questions, answers, strict=True):
                        question.answer.set_result(rows)
                    running = len(questions)
            finally:
                abandoned.set_result(None)

    def _answers(
        self, asked: list[list[_Key]], known: dict[_Key, np.ndarray]
    ) -> list[list[np.ndarray]]:
        new = dict.fromkeys(key for keys in asked for key in keys if key not in known)
        for kind, model in self._calls.items():
            keys = [key for key in new if key[0] == kind]
            for call in filter(None, [[key] for key in keys] if kind == "alone" else [keys]):
                known.update(zip(call, model([each for _, each in call]), strict=True))
        return [[known[key] for key in keys] for keys in asked]
