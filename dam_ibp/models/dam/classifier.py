"""A trained network, as verification sees it."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.tokenizer import protected, tokenize
from dam_ibp.data.vectors import WordVectors
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.models.dam.kernels import Kernels, NetworkCase
from dam_ibp.models.dam.network import DecomposableAttention
from dam_ibp.verify.case import Case
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

_BATCH = 48
_BATCH_CELLS = 20_000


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
        self._kernels = functools.lru_cache(16)(functools.partial(Kernels, self.network))

    def fingerprint(self) -> str:
        """Hashes the labels, the vectors and the weights."""
        described = [self.labels, self.vectors.fingerprint]
        if self.inputs != PAIR:
            described.append(self.inputs)
        digest = hashlib.sha256(json.dumps(described).encode())
        for weights in self.network.get_weights():
            digest.update(weights.astype("<f4").tobytes())
        return digest.hexdigest()

    def cases(self, examples: Sequence[Example], options: Options) -> Iterator[Sequence[Case]]:
        tokens = [[tokenize(text, self.vectors.cased) for text in each.texts] for each in examples]
        pairs = ((texts[0], texts[1] if texts[1:] else [], 0) for texts in tokens)
        encoded = EncodedPairs(pairs, self.vectors)
        side = options.side_of(self.inputs)
        kernels = self._kernels(dataclasses.replace(options, side=PAIR[side]))
        for group in encoded.groups(_BATCH, _BATCH_CELLS):
            sentences = [tokens[index][side] for index in group]
            marks = np.zeros((len(group), 1 + max(map(len, sentences))), bool)
            for row, sentence in zip(marks, sentences, strict=True):
                row[1 : 1 + len(sentence)] = protected(sentence, options.protect)
            first = kernels.first_pass(encoded.batch(group), marks)
            yield [
                NetworkCase(examples[at], tokens[at], self.labels, options, kernels, first, place)
                for place, at in enumerate(group)
            ]
