"""Gives pairs to a function in the form that it takes.

A pipeline of transformers reads a tuple as a batch of two texts, and answers for the first alone.
It may be hidden in a lambda, so it is known by what it does.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.scores import is_named


class Caller:
    """Calls a function with strings, and with pairs as tuples or as `text` and `text_pair`."""

    def __init__(self, function: Callable[[list[Any]], object]) -> None:
        self._function = function
        self._by_name: bool | None = None

    def __call__(self, texts: list[Texts]) -> object:
        if len(texts[0]) == 1:
            return self._function([text for (text,) in texts])
        if self._by_name is not None:
            return self._function([*map(_named, texts)] if self._by_name else list(texts))
        try:
            output = self._function(list(texts))
        except Exception:  # A pipeline fails on texts of two lengths, unless it pads them.
            if not self._takes_names(texts[0]):
                raise
            self._by_name = True
        else:
            self._by_name = is_named(output) and self._takes_names(texts[0])
        return self(texts) if self._by_name else output

    def _takes_names(self, pair: Texts) -> bool:
        try:
            return is_named(self._function([_named(pair)]))
        except Exception:  # The user's code may raise anything at a form that it does not expect.
            return False


class _NamedPair(dict):
    """Fails where a pair is unpacked, which would otherwise give the names for the texts."""

    def __iter__(self) -> NoReturn:
        raise TypeError("this pair is a mapping")


def _named(pair: Texts) -> _NamedPair:
    return _NamedPair(text=pair[0], text_pair=pair[1])
