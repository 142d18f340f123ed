"""The decomposable attention model of Parikh et al. 2016, with softplus.

With `a_i` the words of the sentence that stays and `b_j` those of the sentence being reduced:

    e_ij   = F(a_i) . F(b_j)
    beta_i = sum_j softmax_j(e_ij) b_j        alpha_j = sum_i softmax_i(e_ij) a_i
    v1     = sum_i G(a_i, beta_i)             v2      = sum_j g_j,   g_j = G(alpha_j, b_j)
    logits = H(v1, v2)

The first layers of G and H are kept as a hypothesis half and a premise half. That lets G's run once
for each distinct word, before attention, and makes the network the same for either side.
"""

import dataclasses
import itertools
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dam_ibp import layers
from dam_ibp.layers.attention import attend
from dam_ibp.layers.interval import Tensor, monotone

OTHER = {"premise": "hypothesis", "hypothesis": "premise"}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """`dropout` acts before attention, with one mask a distinct word; `late_dropout` after it."""

    vector_size: int
    classes: int
    units: int = 200
    dropout: float = 0.0
    late_dropout: float = 0.0


class Lexicon(NamedTuple):
    """The distinct words of a batch, each `[words, units]`. Row 0 is NULL."""

    words: Tensor  # projected
    keys: Tensor  # through F
    first_layer: dict[str, Tensor]  # through each sentence's half of G's first layer


class Alignment(NamedTuple):
    """All that no deletion changes. Word 0 of each sentence is NULL."""

    scores: Tensor  # e_ij, [batch, staying words, words]
    staying: Tensor  # G's first layer on a_i, [batch, staying words, units]
    staying_mask: Tensor  # [batch, staying words]
    words: Tensor  # b_j, [batch, words, units]
    values: Tensor  # t_j, G's first layer on b_j, [batch, words, units]
    compared: Tensor  # g_j, [batch, words, units]
    mask: Tensor  # [batch, words]


@keras.saving.register_keras_serializable("dam_ibp")
class DecomposableAttention(keras.Model):
    """Maps a batch to logits `[batch, classes]`.

    A batch holds `vectors` `[distinct words, vector_size]`, and `premise` and `hypothesis`
    `[batch, words]`, which count rows of `vectors` from 1 and are padded with 0.
    """

    def __init__(self, architecture: Architecture, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture
        units, seeds = architecture.units, itertools.count(1000 * seed + 1)
        shared = {"dtype": self.dtype_policy}

        def normal(scale: float) -> keras.Initializer:
            return keras.initializers.RandomNormal(stddev=scale, seed=next(seeds))

        def dense(
            bias: float | None, scale: float = 1.0, inputs: int = units, outputs: int = units
        ) -> layers.IntervalDense:
            start = keras.initializers.Constant(bias or 0.0)
            kernel = normal(scale / units**0.5)
            layer = layers.IntervalDense(outputs, None, bias is not None, kernel, start, **shared)
            layer.build((None, inputs))
            return layer

        def dropout(rate: float, *shared_axes: int) -> layers.IntervalDropout:
            return layers.IntervalDropout(rate, shared_axes, next(seeds), **shared)

        # Biases start negative: otherwise the sum of a sentence's softplus outputs swamps H.
        half = 0.5**0.5
        self.null = self.add_weight((1, units), normal(1.0), name="null")
        self.project = dense(None, units**0.5, inputs=architecture.vector_size)
        self.attend_first, self.attend_second = dense(-1.0), dense(-2.0)
        self.compare_first = {"hypothesis": dense(-1.0, half), "premise": dense(None, half)}
        self.compare_second = dense(-3.0)
        self.aggregate_first = {"hypothesis": dense(None, half), "premise": dense(None, half)}
        self.aggregate_bias = self.add_weight((units,), "zeros", name="aggregate_bias")
        self.aggregate_second = dense(0.0)
        self.classify = dense(0.0, 0.1, outputs=architecture.classes)

        self.softplus = layers.IntervalSoftplus(**shared)
        self.sum = layers.IntervalSum(**shared)
        self.deletion_attention = layers.DeletionAttention(null=True, **shared)
        self.deletion_sum = layers.DeletionSum(null=True, nonnegative=True, **shared)
        self.signed_deletion_sum = layers.DeletionSum(null=True, **shared)
        self.word_dropout = dropout(architecture.dropout)
        # Axis 1 counts reductions, which must all see one network.
        self.late_dropout = dropout(architecture.late_dropout, 1)
        self.built = True

    def call(self, inputs: Mapping[str, Tensor], training: bool = False) -> Tensor:
        alignment = self.align(inputs, "premise", training)
        return self.score(alignment, "premise", alignment.mask[:, None], training)[:, 0]

    def align(self, batch: Mapping[str, Tensor], side: str, training: bool = False) -> Alignment:
        """Does the work that every reduction of `side` shares."""
        return self.align_words(self.read(batch["vectors"], training), batch, side, training)

    def read(self, vectors: Tensor, training: bool = False) -> Lexicon:
        """Does the work that depends on one word alone."""
        vectors = tf.cast(vectors, self.compute_dtype)
        words = self.word_dropout(
            tf.concat([self.null, self.project(vectors)], 0), training=training
        )
        hidden = self.word_dropout(self.softplus(self.attend_first(words)), training=training)
        keys = self.softplus(self.attend_second(hidden))
        return Lexicon(words, keys, {side: self.compare_first[side](words) for side in OTHER})

    def align_words(
        self, lexicon: Lexicon, sentences: Mapping[str, Tensor], side: str, training: bool = False
    ) -> Alignment:
        """Aligns the `premise` and `hypothesis` of `sentences`, which count rows of `lexicon`."""
        words, keys, first_layer = lexicon
        (staying_rows, staying_mask), (rows, mask) = (
            _with_null(sentences[name]) for name in (OTHER[side], side)
        )
        scores = tf.matmul(tf.gather(keys, staying_rows), tf.gather(keys, rows), transpose_b=True)
        staying = tf.gather(first_layer[OTHER[side]], staying_rows)
        values = tf.gather(first_layer[side], rows)
        alpha = attend(tf.linalg.matrix_transpose(scores), staying, staying_mask[:, None])
        # Slicing would add these axes too, but its gradient copies the whole tensor slowly.
        compared = tf.squeeze(self._compare(alpha + tf.expand_dims(values, 1), training), 1)
        if training and self.late_dropout.rate:
            compared = self.late_dropout(compared, training=True)
        return Alignment(
            scores, staying, staying_mask, tf.gather(words, rows), values, compared, mask
        )

    def score(
        self, alignment: Alignment, side: str, keep: Tensor, training: bool = False
    ) -> Tensor:
        """Returns the logits `[batch, reductions, classes]` of many reductions of each pair.

        `keep` `[batch, reductions, words]` marks the words that each one leaves, NULL included.
        """
        beta = attend(alignment.scores, alignment.values, keep)
        v2 = tf.matmul(tf.cast(keep, self.compute_dtype), alignment.compared)
        summed = self.aggregate(alignment, side, beta, self.aggregate_first[side](v2), training)
        return self.classify(self.features(summed, training))

    def aggregate(
        self, alignment: Alignment, side: str, beta: Any, v2: Any, training: bool = False
    ) -> Any:
        """Returns H's first pre-activation, `[batch, reductions, units]`.

        `beta` `[batch, reductions, staying words, units]` comes through G's first layer, and `v2`
        `[batch, reductions, units]` through H's. Both are tensors, or both intervals.
        """
        first = monotone(operator.add, beta, tf.expand_dims(alignment.staying, 1))
        compared = self._compare(first, training)
        v1 = self.sum(compared, alignment.staying_mask[:, None])
        v1 = self.aggregate_first[OTHER[side]](self.late_dropout(v1, training=training))
        return monotone(lambda first, second: first + second + self.aggregate_bias, v1, v2)

    def features(self, summed: Any, training: bool = False) -> Any:
        """Carries H's first pre-activation to the input of the last layer."""
        hidden = self.late_dropout(self.softplus(summed), training=training)
        return self.softplus(self.aggregate_second(hidden))

    def _compare(self, first: Any, training: bool) -> Any:
        hidden = self.late_dropout(self.softplus(first), training=training)
        return self.softplus(self.compare_second(hidden))

    def copy(self, dtype: str) -> "DecomposableAttention":
        """Returns the same network, computing in `dtype`."""
        twin = DecomposableAttention(self.architecture, dtype=dtype)
        twin.set_weights(self.get_weights())
        return twin

    def get_config(self) -> dict[str, Any]:
        return {"architecture": dataclasses.asdict(self.architecture)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DecomposableAttention":
        return cls(Architecture(**config["architecture"]))


def _with_null(rows: Tensor) -> tuple[Tensor, Tensor]:
    # Keras traces a distributed model with float inputs.
    rows, front = tf.cast(rows, tf.int32), [[0, 0], [1, 0]]
    # ONNX Runtime refuses what tf2onnx makes of padding with a value other than 0.
    return tf.pad(rows, front), tf.pad(rows - 1, front) >= 0
