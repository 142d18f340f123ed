"""Turns a text into a model's input, with the user's `split` and `encode`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dam_ibp.files.errors import InputError
from dam_ibp.models.keras_model import strings
from dam_ibp.models.keras_model.network import Input

_CACHED_WORDS = 50_000


class Splitter:
    """With `word_by_word`, `split` is given each stretch between spaces by itself."""

    def __init__(self, split: Callable[[str], Iterable[str]], word_by_word: bool) -> None:
        self._split, self._word_by_word = split, word_by_word

    def __call__(self, text: str) -> list[str]:
        if self._word_by_word:
            return [word for piece in text.split() for word in self.whole(piece)]
        return self.whole(text)

    def whole(self, text: str) -> list[str]:
        if self._split is str.split:
            return text.split()
        given = self._split(text)
        words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise InputError(f"split must return a list of strings. Received: {given!r:.80}.")
        return list(map(str, words))

    def cuts_cleanly(self, text: str, max_deletions: int | None) -> bool:
        """Whether cutting words from the string is known to leave the other words as they are."""
        if self._split is str.split:
            return True
        parts = set(text.split()) if self._word_by_word else [text]
        return all(strings.cuts_cleanly(part, self, max_deletions) for part in parts)


class Reader:
    """Makes one input of the model. It remembers words, so it serves for one batch of texts."""

    def __init__(self, encode: Callable[[str], Any], wanted: Input) -> None:
        self._encode, self._wanted = encode, wanted
        self._input = functools.lru_cache(_CACHED_WORDS)(self._checked_input)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """Returns `[words, ...]`."""
        inputs = list(map(self._input, words))
        if len(shapes := {each.shape for each in inputs}) > 1:
            raise InputError(f"encode must give every word one shape. Received: {sorted(shapes)}.")
        return np.stack(inputs) if inputs else np.zeros(0)

    def _checked_input(self, word: str) -> np.ndarray:
        try:
            given = self._encode(word)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"encode failed on the word {word!r:.80} with {error!r:.80}. Give unknown words an "
                "id or a vector too."
            ) from error
        array, shape = np.asarray(given), self._wanted.shape
        dtype, ids = tf.as_dtype(self._wanted.dtype), self._wanted.ids
        kinds = "USO" if dtype == tf.string else "biuf" if dtype.is_floating else "biu"
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        if given is None or array.dtype.kind not in kinds or not fits:
            raise InputError(
                f"encode must give one word's input, of type {dtype.name} and shape {shape}. For "
                f"{word!r:.80} it gave {given!r:.80}."
            )
        converted = array.astype(dtype.as_numpy_dtype)
        is_known = ids is None or ((array >= 0) & (array < ids)).all()
        if not is_known or (dtype.is_integer and (converted != array).any()):
            raise InputError(
                f"encode gave {given!r:.80} for {word!r:.80}, and the model has no such id."
            )
        return converted
