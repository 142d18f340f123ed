"""A trained network, as verification sees it."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.batch import Batch
from dam_ibp.models.dam.first_pass import FirstPasser
from dam_ibp.models.dam.network import DecomposableAttention
from dam_ibp.verify import workers
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options

T = TypeVar("T")

# Few enough that no worker is left alone with much at the end, and enough to be worth sending.
_EXAMPLES_A_TASK = 24


@dataclasses.dataclass(eq=False)
class DamClassifier(Classifier):
    """A trained network, and all that gives its inputs and outputs a meaning.

    It reads a single text as the premise of a pair whose hypothesis is empty.
    """

    network: DecomposableAttention
    vectors: WordVectors
    labels: tuple[str, ...]
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    inputs: tuple[str, ...] = PAIR
    name: str = "a decomposable attention model"

    def __post_init__(self) -> None:
        self.device = "gpu" if tf.config.get_visible_devices("GPU") else "cpu"

    def use_device(self, device: str) -> None:
        kind, _, index = device.partition(":")
        if kind == "gpu" and int(index or 0) >= len(tf.config.get_visible_devices("GPU")):
            raise InputError(f"there is no device {device}: TensorFlow does not see that GPU.")
        self.device = device

    def fingerprint(self) -> str:
        """Hashes the labels, the vectors and the weights."""
        described = [self.labels, self.vectors.fingerprint]
        if self.inputs != PAIR:
            described.append(self.inputs)
        digest = hashlib.sha256(json.dumps(described).encode())
        for weights in self.network.get_weights():
            digest.update(weights.astype("<f4").tobytes())
        return digest.hexdigest()

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        side, vectors = options.side_of(self.inputs), self.vectors
        for tail, passes in self._first_pass(examples, vectors, options, PAIR[side], self.device):
            for start in range(0, len(passes), _EXAMPLES_A_TASK):
                some = passes[start : start + _EXAMPLES_A_TASK]
                yield Batch(some, tail, self.labels, side, vectors.cased)

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        return workers.map_batches(decide, batches, threads)

    @functools.cached_property
    def _first_pass(self) -> FirstPasser:
        with tf.device(self.device):
            return FirstPasser(self.network)
