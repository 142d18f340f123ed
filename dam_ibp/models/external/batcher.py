"""Lets the searches of many texts share each call of a model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import greenlet
import numpy as np

# The texts of one example: one, or two.
Texts: TypeAlias = tuple[str, ...]
# What is asked, and of which input: its logits "together" with others or "alone", or its "slopes".
_Key: TypeAlias = tuple[str, Any]
Item = TypeVar("Item")
Value = TypeVar("Value")


class Slope(NamedTuple):
    """Asks how `weights @ logits` depends on each character of the text `side`."""

    texts: Texts
    side: int
    weights: tuple[float, ...]


class _Search(greenlet.greenlet):
    """Pauses to ask a question, from however deep a call, and takes no thread for that."""


class Batcher:
    """Runs each search until it needs the model, and then asks the model for all of them at once.

    The searches share its answers: those of one example's labels ask much the same, and deleting
    either "very" of "very very good" leaves the same string.
    """

    def __init__(
        self,
        model: Callable[[list[Texts]], np.ndarray],
        slopes: Callable[[list[Slope]], list[np.ndarray]],
    ) -> None:
        self._calls: dict[str, Callable] = {"together": model, "alone": model, "slopes": slopes}

    def ask(self, texts: list[Texts], alone: bool = False) -> np.ndarray:
        """Returns a row of logits for each of `texts`. With `alone`, each has its own call."""
        return np.array(self._ask([("alone" if alone else "together", each) for each in texts]))

    def ask_slopes(self, asked: Slope) -> np.ndarray:
        return self._ask([("slopes", asked)])[0]

    def _ask(self, keys: list[_Key]) -> list[np.ndarray]:
        search = greenlet.getcurrent()
        if isinstance(search, _Search) and search.parent is not None:
            return search.parent.switch(keys)
        return self._answers([keys], {})[0]

    def map(self, search: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Value]]:
        """Yields the values of the searches that end in each round."""
        known: dict[_Key, np.ndarray] = {}
        running: list[tuple[_Search, Any]] = [(_Search(search), item) for item in items]
        while running:
            paused = [(each, each.switch(given)) for each, given in running]
            yield [value for each, value in paused if each.dead]
            asking = {each: keys for each, keys in paused if not each.dead}
            running = list(zip(asking, self._answers([*asking.values()], known), strict=True))

    def _answers(
        self, asked: list[list[_Key]], known: dict[_Key, np.ndarray]
    ) -> list[list[np.ndarray]]:
        new = dict.fromkeys(key for keys in asked for key in keys if key not in known)
        for kind, model in self._calls.items():
            keys = [key for key in new if key[0] == kind]
            for call in filter(None, [[key] for key in keys] if kind == "alone" else [keys]):
                known.update(zip(call, model([each for _, each in call]), strict=True))
        return [[known[key] for key in keys] for keys in asked]
