"""The evidence network on the user's own strings, in float64."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from dam_ibp.data import words
from dam_ibp.data.vectors import WordVectors
from dam_ibp.models.dam.batching import EncodedPairs, batch_signature
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.guarded.network import EvidenceNetwork


class Evidence:
    """`side` is the place in `inputs` of the text that loses words."""

    def __init__(
        self, network: EvidenceNetwork, vectors: WordVectors, inputs: tuple[str, ...], side: int
    ) -> None:
        self.network, self.vectors, self.inputs, self.side = network, vectors, inputs, side
        with beside_the_base_model():
            exact = EvidenceNetwork(network.architecture, dtype="float64")
            exact.set_weights(network.get_weights())
        signature = [batch_signature(vectors.size)]
        self._run = tf.function(lambda batch: exact(batch), signature, autograph=False)

    def __call__(self, texts: Sequence[Texts]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the evidence `[texts, classes]`, and how many words each side has `[texts]`."""
        encoded = encode(((each, 0) for each in texts), self.vectors, self.side)
        evidence = np.empty((len(texts), self.network.architecture.classes))
        with tf.device("cpu"):
            for group in encoded.groups(32):
                evidence[group] = self._run(encoded.batch(group))
        return evidence, encoded.lengths[:, 0]

    def fingerprint(self) -> str:
        described = [self.vectors.fingerprint, self.inputs, self.side]
        digest = hashlib.sha256(json.dumps(described).encode())
        for weights in self.network.get_weights():
            digest.update(weights.astype("<f4").tobytes())
        return digest.hexdigest()


@contextlib.contextmanager
def beside_the_base_model() -> Iterator[None]:
    """Builds on the CPU, and keeps TensorFlow from taking all of a GPU's memory when it starts."""
    for gpu in tf.config.list_physical_devices("GPU"):
        # Refused if the program has started TensorFlow, or has divided the GPU, by its own choice.
        with contextlib.suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)
    with tf.device("cpu"):
        yield


def encode(
    examples: Iterable[tuple[Texts, int]],
    vectors: WordVectors,
    side: int,
    max_words: int | None = None,
) -> EncodedPairs:
    """Takes (texts, class). The text that loses words comes first, and the other may be empty."""

    def split(text: str) -> list[str]:
        # Word by word, as a letter's lower case can depend on its neighbours.
        found = words.split(text)[:max_words]
        if not text.isascii():  # No table of vectors takes half of a surrogate pair.
            found = [word.encode(errors="replace").decode() for word in found]
        return found if vectors.cased else [word.lower() for word in found]

    rows = (
        (split(texts[side]), split(texts[1 - side]) if texts[1:] else [], label)
        for texts, label in examples
    )
    return EncodedPairs(rows, vectors)
