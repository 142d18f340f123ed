"""The evidence network on the user's own strings, in NumPy and float64.

It is a copy of the Keras network in `network.py`, which has the formulas. A test holds the two to
each other.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.vectors import WordVectors
from dam_ibp.models import parts
from dam_ibp.models.dam import shapes
from dam_ibp.models.dam.arithmetic import product, softmax
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.guarded.weights import HEAD_SIZE, HEADS, INPUT_GAIN, layout


class Evidence:
    """`side` is the place in `inputs` of the text that loses words."""

    def __init__(
        self, source: parts.HasWeights, vectors: WordVectors, inputs: tuple[str, ...], side: int
    ) -> None:
        self.source, self.vectors, self.inputs, self.side = source, vectors, inputs, side
        self.sizes = parts.sizes_of(source)
        self._layers = _Layers(parts.by_layer(source, layout(self.sizes)))

    @property
    def network(self) -> Any:
        """The Keras network, which needs TensorFlow."""
        return parts.in_keras(self.source)

    @np.errstate(all="ignore")
    def __call__(self, texts: Sequence[Texts]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the evidence `[texts, classes]`, and how many words each side has `[texts]`.

        The evidence is NaN where a text has no words.
        """
        pairs = [tokens_of(each, self.vectors.cased, self.side) for each in texts]
        evidence, layers = np.full((len(texts), self.sizes["classes"]), np.nan), self._layers
        for block in shapes.blocks(pairs):
            vectors = self.vectors.lookup(block.words).astype(np.float64)
            projected = layers.dense("project", vectors * INPUT_GAIN)
            own = _relu(layers.dense("word", projected))
            if self.sizes["paired"]:
                each = _Embedded(vectors, projected, own, layers.dense("key", own))
                for places, reduced, staying in block.groups:
                    if reduced.size and staying.size:
                        evidence[places] = _of_pairs(layers, each.at(reduced), each.at(staying))
            else:
                said = layers.dense("compare", own)
                for places, reduced, _ in block.groups:
                    if reduced.size:
                        evidence[places] = _of_texts(layers, said[reduced])
        return evidence, np.array([len(reduced) for reduced, _ in pairs], np.int64)

    def fingerprint(self) -> str:
        return parts.fingerprint(self.source, [self.vectors.fingerprint, self.inputs, self.side])


def tokens_of(
    texts: Texts, cased: bool, side: int, max_words: int | None = None
) -> tuple[list[str], list[str]]:
    """The words of the text that loses them, and those of the other, if there is one."""

    def split(text: str) -> list[str]:
        # Word by word, as a letter's lower case can depend on its neighbours.
        found = words.split(text)[:max_words]
        if not text.isascii():  # No table of vectors takes half of a surrogate pair.
            found = [word.encode(errors="replace").decode() for word in found]
        return found if cased else [word.lower() for word in found]

    return split(texts[side]), split(texts[1 - side]) if texts[1:] else []


class _Layers(NamedTuple):
    weights: Mapping[str, list[np.ndarray]]

    def dense(self, name: str, inputs: np.ndarray) -> np.ndarray:
        kernel, *bias = self.weights[name]
        return product(inputs, kernel) + sum(bias)

    def rising(
        self, name: str, inputs: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        """A `MonotoneDense`. The last layer has no activation."""
        kernel, bias, *gated = self.weights[name]
        outputs = product(inputs, np.abs(kernel))
        if context is not None:
            gate, shift = np.split(product(context, gated[0]), 2, -1)
            outputs = outputs * (2 / (1 + np.exp(-gate))) + shift
        signs = np.where(2 * np.arange(len(bias)) < len(bias), 1, -1)
        return outputs + bias if name == "classify" else _relu((outputs + bias) * signs) * signs


class _Embedded(NamedTuple):
    """What depends on one word alone."""

    vectors: np.ndarray
    projected: np.ndarray
    own: np.ndarray
    keys: np.ndarray

    def at(self, indices: np.ndarray) -> "_Embedded":
        return _Embedded(*(each[indices] for each in self))


def _of_texts(layers: _Layers, said: np.ndarray) -> np.ndarray:
    """Takes g_j, `[texts, words, units]`."""
    pooled = np.hstack([said.max(1), np.log1p(_relu(said).sum(1))])
    return layers.rising("classify", np.hstack([layers.rising("hidden", pooled), pooled]))


def _of_pairs(layers: _Layers, reduced: _Embedded, staying: _Embedded) -> np.ndarray:
    """Takes the words of each text, `[pairs, words, units]`."""

    def by_head(rows: np.ndarray) -> np.ndarray:
        return rows.reshape(*rows.shape[:2], HEADS, HEAD_SIZE).swapaxes(1, 2)

    padded = np.pad(staying.projected, [(0, 0), (1, 1), (0, 0)])
    around = np.dstack([padded[:, :-2], staying.projected, padded[:, 2:]])
    context = staying.own + _relu(layers.dense("convolve", around))
    queries = staying.keys + 0.3 * layers.dense("query", context)
    learnt = (by_head(queries) @ by_head(reduced.keys).mT).max(-1).mT
    cosine = (staying.vectors @ reduced.vectors.mT).max(-1)
    matches = np.dstack([learnt * (0.5 / HEAD_SIZE**0.5), 4 * cosine - 2])
    answered = layers.rising("match_second", layers.rising("match_first", matches, context))

    aligned = softmax(0.25 * (reduced.own @ staying.own.mT)) @ context
    joined = _relu(layers.dense("join", np.dstack([reduced.own, aligned, reduced.own * aligned])))
    pooled = np.hstack([0.3 * answered.sum(1), 0.5 * layers.dense("compare", joined).max(1)])
    gist = 0.5 * context.max(1)
    return layers.rising("classify", layers.rising("hidden", pooled, gist), gist)


def _relu(inputs: np.ndarray) -> np.ndarray:
    return np.maximum(inputs, 0)
