"""The evidence network: a score for each class, which never rises when words are deleted.

With `b_j` the words of the text that loses them, and `c_i` those of the one that stays, in context:

    m_i      = max_j q(c_i) . k(b_j)            how well the text answers staying word i
    g_j      = G(b_j, attention of b_j over c)  what word j says of the staying text
    evidence = H(sum_i M(m_i; c_i), max_j g_j; max_i c_i)

No `b_j` sees another, and each enters through a maximum. M and H never fall as the arguments before
the semicolon rise. The staying text may act with any sign. A single text has only `g_j = G(b_j)`,
pooled by a maximum and by a sum of positive parts.
"""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, Unpack

import keras
import tensorflow as tf

from dam_ibp import layers
from dam_ibp.layers.deletions import masked, masked_max
from dam_ibp.layers.interval import Tensor
from dam_ibp.layers.options import LayerOptions
from dam_ibp.models.guarded.weights import HEAD_SIZE, HEADS, INPUT_GAIN


@dataclasses.dataclass(frozen=True)
class EvidenceArchitecture:
    vector_size: int
    classes: int
    paired: bool
    units: int = 128
    dropout: float = 0.0


@keras.saving.register_keras_serializable("dam_ibp")
class EvidenceNetwork(keras.Model):
    """Maps a batch to evidence `[batch, classes]`.

    It takes the batches of `DecomposableAttention`. Their `premise` is the text that loses words.
    """

    def __init__(
        self, architecture: EvidenceArchitecture, seed: int = 0, **kwargs: Unpack[LayerOptions]
    ) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture
        units, seeds = architecture.units, itertools.count(1000 * seed + 1)
        pooled, dtype = -(-units // 2), self.dtype_policy

        def dense(outputs: int, activation: str | None = None) -> layers.IntervalDense:
            start = keras.initializers.GlorotUniform(next(seeds))
            return layers.IntervalDense(outputs, activation, True, start, dtype=dtype)

        def rising(outputs: int, activate: bool = True) -> layers.MonotoneDense:
            return layers.MonotoneDense(outputs, activate, seed=next(seeds), dtype=dtype)

        start = keras.initializers.RandomNormal(0, 1 / INPUT_GAIN, next(seeds))
        self.project = layers.IntervalDense(units, None, False, start, dtype=dtype)
        self.dropout = layers.IntervalDropout(architecture.dropout, seed=next(seeds), dtype=dtype)
        self.word = dense(units, "relu")
        self.compare = dense(pooled)
        self.max = layers.MonotonePool("max", dtype=dtype)
        self.hidden, self.classify = rising(pooled), rising(architecture.classes, activate=False)
        if architecture.paired:
            self.convolve, self.join = dense(units, "relu"), dense(units, "relu")
            self.query, self.key = dense(HEADS * HEAD_SIZE), dense(HEADS * HEAD_SIZE)
            self.match = layers.MonotoneMatch(HEADS, dtype=dtype)
            self.cosine = layers.MonotoneMatch(dtype=dtype)
            self.match_first, self.match_second = rising(pooled), rising(pooled)
        else:
            self.sum = layers.MonotonePool("sum", dtype=dtype)
        self.built = True
        word = tf.ones([1, 1], tf.int32)
        self(
            {"vectors": tf.ones([1, architecture.vector_size]), "premise": word, "hypothesis": word}
        )

    def call(self, batch: Mapping[str, Tensor], training: bool = False) -> Tensor:
        # Row 0 is padding. All that depends on one word alone is done once for each distinct word.
        vectors = tf.pad(tf.cast(batch["vectors"], self.compute_dtype), [[1, 0], [0, 0]])
        projected = self.dropout(self.project(vectors * INPUT_GAIN), training=training)
        words = self.word(projected)
        # Keras traces a distributed model with float inputs.
        reduced, staying = (tf.cast(batch[name], tf.int32) for name in ("premise", "hypothesis"))
        if not self.architecture.paired:
            said = tf.gather(self.compare(self.dropout(words, training=training)), reduced)
            pooled = tf.concat([self.max(said, reduced > 0), self.sum(said, reduced > 0)], -1)
            return self.classify(tf.concat([self.hidden(pooled), pooled], -1))

        real = tf.cast(staying > 0, self.compute_dtype)[..., None]
        around = _with_neighbours(tf.gather(projected, staying) * real)
        context = tf.gather(words, staying) + self.convolve(around)
        answered = self._answered(vectors, words, context, reduced, staying)
        said = self._said(words, context, reduced, staying)
        # The factors start each part at about the size of 1.
        pooled = [0.3 * tf.reduce_sum(answered * real, 1), 0.5 * self.max(said, reduced > 0)]
        gist = 0.5 * self.dropout(masked_max(context, staying > 0), training=training)
        return self.classify(self.hidden(tf.concat(pooled, -1), gist), gist)

    def _answered(
        self, vectors: Tensor, words: Tensor, context: Tensor, reduced: Tensor, staying: Tensor
    ) -> Tensor:
        """`M(m_i; c_i)`, `[batch, staying words, units]`. Each head starts as a likeness."""
        keys = self.key(words)
        queries = tf.gather(keys, staying) + 0.3 * self.query(context)
        learnt = self.match(queries, tf.gather(keys, reduced), reduced > 0)
        cosine = self.cosine(tf.gather(vectors, staying), tf.gather(vectors, reduced), reduced > 0)
        matches = tf.concat([learnt * (0.5 / HEAD_SIZE**0.5), 4 * cosine - 2], -1)
        return self.match_second(self.match_first(matches, context))

    def _said(self, words: Tensor, context: Tensor, reduced: Tensor, staying: Tensor) -> Tensor:
        """`g_j`, `[batch, words, units]`. The softmax runs over the staying words."""
        own = tf.gather(words, reduced)
        scores = 0.25 * tf.matmul(own, tf.gather(words, staying), transpose_b=True)
        aligned = tf.matmul(tf.nn.softmax(masked(scores, staying[:, None] > 0)), context)
        return self.compare(self.join(tf.concat([own, aligned, own * aligned], -1)))

    def get_config(self) -> dict[str, Any]:
        return {"architecture": dataclasses.asdict(self.architecture)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "EvidenceNetwork":
        return cls(EvidenceArchitecture(**config["architecture"]))


def _with_neighbours(words: Tensor) -> Tensor:
    """Puts the words before and after each beside it: a dense layer on that is a convolution."""
    padded = tf.pad(words, [[0, 0], [1, 1], [0, 0]])
    return tf.concat([padded[:, :-2], words, padded[:, 2:]], -1)
