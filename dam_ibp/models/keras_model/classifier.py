"""A user's `IBPModel`, with the functions that turn a text into its input."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import SINGLE, Example
from dam_ibp.data.tokenizer import MAX_PASSAGE, length_problem
from dam_ibp.files.errors import InputError
from dam_ibp.layers.ibp_model import IBPModel
from dam_ibp.models.external.scores import label_names
from dam_ibp.models.keras_model.encoded import KerasEncoded
from dam_ibp.models.keras_model.network import Network
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options

_CACHED_WORDS = 50_000


def classifier(
    model: IBPModel,
    encode: Callable[[str], Any],
    labels: Iterable[str] | Mapping[int, str],
    split: Callable[[str], Iterable[str]] = str.split,
) -> Classifier:
    """Makes a classifier of single texts.

    Args:
        model: has one input, of any number of words.
        encode: gives one word's id or vector.
        labels: the names of the classes, in the order of the logits.
        split: gives a text's words.

    Raises:
        InputError: the model is not of that kind, or its boxes may not hold.
    """
    for name, function in {"encode": encode, "split": split}.items():
        if not callable(function):
            raise InputError(f"{name} must be a function. Received: {function!r:.80}.")
    network, names = Network(model), label_names(labels)
    if len(names) != network.classes:
        raise InputError(
            f"labels must name the model's {network.classes} classes. Received: {names!r:.80}."
        )
    return KerasClassifier(model.name, network, encode, names, split)


class KerasClassifier(Classifier):
    inputs = SINGLE
    chunk = 256

    def __init__(
        self,
        name: str,
        network: Network,
        encode: Callable[[str], Any],
        labels: tuple[str, ...],
        split: Callable[[str], Iterable[str]],
    ) -> None:
        self.name, self.labels, self._network = name, labels, network
        self.device = "gpu" if tf.config.get_visible_devices("GPU") else "cpu"
        self._encode, self._split = encode, split
        self._ids = network.vocabulary_size
        self._input = functools.lru_cache(_CACHED_WORDS)(self._checked_input)

    def fingerprint(self) -> str:
        """It cannot cover `encode` and `split`, which are code."""
        return hashlib.sha256(repr((self._network.fingerprint(), self.labels)).encode()).hexdigest()

    def split(self, text: str) -> list[str]:
        given = self._split(text)
        words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise InputError(f"split must return a list of strings. Received: {given!r:.80}.")
        return list(map(str, words))

    def problem(self, example: Example) -> str | None:
        words = self.split(example.texts[0])
        if cause := length_problem(words, MAX_PASSAGE):
            return f"the text {cause}."
        try:
            self._stack(words)
        except InputError as error:
            return str(error)
        return None

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        split = str.split if self._split is str.split else self.split
        for example in examples:
            yield [KerasEncoded(example, self._network, self.labels, split, self._stack)]

    def _stack(self, words: Sequence[str]) -> np.ndarray:
        inputs = list(map(self._input, words))
        if len(shapes := {each.shape for each in inputs}) > 1:
            raise InputError(f"encode must give every word one shape. Received: {sorted(shapes)}.")
        return np.stack(inputs)

    def _checked_input(self, word: str) -> np.ndarray:
        try:
            given = self._encode(word)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"encode failed on the word {word!r:.80} with {error!r:.80}. Give unknown words an "
                "id or a vector too."
            ) from error
        array, shape = np.asarray(given), self._network.input.shape[2:]
        dtype = tf.as_dtype(self._network.input.dtype)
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
        is_known = self._ids is None or ((array >= 0) & (array < self._ids)).all()
        if not is_known or (dtype.is_integer and (converted != array).any()):
            raise InputError(
                f"encode gave {given!r:.80} for {word!r:.80}, and the model has no such id."
            )
        return converted
