"""A user's `IBPModel`, with the functions that turn a text into its input."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import MAX_PASSAGE, length_problem
from dam_ibp.files.errors import InputError
from dam_ibp.layers.ibp_model import IBPModel
from dam_ibp.models.external.scores import label_names
from dam_ibp.models.keras_model.digest import digest
from dam_ibp.models.keras_model.encoded import BoundedEncoded, KerasEncoded, RunSetup
from dam_ibp.models.keras_model.network import KerasNetwork
from dam_ibp.models.keras_model.reader import Reader, Splitter
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options


def classifier(
    model: IBPModel,
    encode: Callable[[str], Any],
    labels: Iterable[str] | Mapping[int, str],
    split: Callable[[str], Iterable[str]] = str.split,
    word_by_word: bool = False,
) -> Classifier:
    """Makes a classifier of single texts or of pairs. `from_keras` describes the arguments.

    Raises:
        InputError: the model is not of that kind, or its boxes may not hold.
    """
    for name, function in {"encode": encode, "split": split}.items():
        if not callable(function):
            raise InputError(f"{name} must be a function. Received: {function!r:.80}.")
    network, names = KerasNetwork(model), label_names(labels)
    if len(names) != network.classes:
        raise InputError(
            f"labels must name the model's {network.classes} classes. Received: {names!r:.80}."
        )
    return KerasClassifier(model.name, network, encode, names, Splitter(split, word_by_word))


class KerasClassifier(Classifier):
    chunk = 256
    hashed = False  # `encode` and `split` may read files

    def __init__(
        self,
        name: str,
        network: KerasNetwork,
        encode: Callable[[str], Any],
        labels: tuple[str, ...],
        split: Splitter,
    ) -> None:
        self.name, self.labels, self.inputs = name, labels, network.names
        self.device = "gpu" if tf.config.get_visible_devices("GPU") else "cpu"
        self._network, self._encode, self._split = network, encode, split

    def fingerprint(self) -> str:
        graph, side = self._network.structure.graph, self._network.side
        return digest(graph, side, self.labels, self._encode, self._split)

    def split(self, text: str) -> list[str]:
        return self._split(text)

    def problem(self, example: Example) -> str | None:
        for name, text, read in zip(example.inputs, example.texts, self._readers(), strict=True):
            words = self.split(text)
            if cause := length_problem(words, MAX_PASSAGE):
                return f"the {name} {cause}."
            if words != self._split.whole(text):
                return f"split gives other words for the whole {name} than word by word."
            try:
                read(words)
            except InputError as error:
                return str(error)
        return None

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        network, readers = self._network, self._readers()
        side = options.side_of(network.names)
        # An explanation is about any number of deletions.
        max_deletions = None if options.explain else options.max_deletions
        setting = RunSetup(network, self.labels, side, self._split, readers[side], max_deletions)
        kind = BoundedEncoded if side == network.side else KerasEncoded
        # A verdict's example is run alone, so that not even its last bit depends on the others.
        is_alone = options.scores or options.method.bound
        for batch in [[example] for example in examples] if is_alone else [examples]:
            tokens = [list(map(self._split, example.texts)) for example in batch]
            texts = [[read(x) for read, x in zip(readers, each, strict=True)] for each in tokens]
            full = network.logits(texts)
            yield [
                kind(setting, example, tokens[row], texts[row], full.row(row))
                for row, example in enumerate(batch)
            ]

    def _readers(self) -> list[Reader]:
        return [Reader(self._encode, wanted) for wanted in self._network.inputs]
