"""Layers whose output never rises when words are deleted, whatever their weights.

`MonotoneMatch` and `MonotonePool` turn a sentence into such values, and `MonotoneDense` keeps them
so. They need no bounds: the value on the full sentence is the bound.
"""

from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import OverWords, masked, masked_max
from dam_ibp.layers.dense import matmul_rows
from dam_ibp.layers.interval import Shape, Tensor
from dam_ibp.layers.options import LayerOptions


@keras.saving.register_keras_serializable("dam_ibp")
class MonotoneMatch(OverWords):
    """`m_ih = max_j q_ih . k_jh`: how well any word j answers query i, in each of the `heads`.

    Call args:
        queries: `[batch, queries, heads * size]`, which no deletion changes.
        keys: `[batch, words, heads * size]`, each made from its own word alone.
        mask: `[batch, words]`, false for padding. Some word must be left.

    Returns:
        `[batch, queries, heads]`.

    >>> queries, keys = tf.constant([[[1.0, -1.0]]]), tf.constant([[[2.0, 3.0], [5.0, 4.0]]])
    >>> MonotoneMatch(heads=2)(queries, keys, tf.constant([[True, True]])).numpy().tolist()
    [[[5.0, -3.0]]]
    """

    def __init__(self, heads: int = 1, **kwargs: Unpack[LayerOptions]) -> None:
        if not isinstance(heads, int) or heads < 1:
            raise ValueError(f"`heads` must be a positive integer. Received: {heads!r}.")
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        size, rest = divmod(keys.shape[-1], self.heads)
        if rest or queries.shape[-1] != keys.shape[-1]:
            raise ValueError(
                f"Queries and keys need one width, which {self.heads} heads divide. "
                f"Received: {queries.shape[-1]} and {keys.shape[-1]}."
            )

        def by_head(rows: Tensor) -> Tensor:
            shape = tf.shape(rows)
            split = tf.reshape(rows, [shape[0], shape[1], self.heads, size])
            return tf.transpose(split, [0, 2, 1, 3])

        scores = tf.matmul(by_head(queries), by_head(keys), transpose_b=True)
        best = tf.reduce_max(masked(scores, tf.cast(mask, tf.bool)[:, None, None]), -1)
        return tf.linalg.matrix_transpose(best)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "heads": self.heads}


@keras.saving.register_keras_serializable("dam_ibp")
class MonotonePool(OverWords):
    """Pools words by "max", `max_j g_j`, or by "sum", `log(1 + sum_j max(0, g_j))`.

    Takes g `[batch, words, units]`, each row made from its own word alone, and a `mask`
    `[batch, words]` that leaves some word. Returns `[batch, units]`.

    >>> values, mask = tf.constant([[[1.0], [-5.0], [3.0]]]), tf.constant([[True, True, False]])
    >>> float(MonotonePool("max")(values, mask)[0, 0])
    1.0
    """

    def __init__(self, mode: str = "max", **kwargs: Unpack[LayerOptions]) -> None:
        if mode not in ("max", "sum"):
            raise ValueError(f'`mode` must be "max" or "sum". Received: {mode!r}.')
        super().__init__(**kwargs)
        self.mode = mode

    def call(self, values: Tensor, mask: Tensor) -> Tensor:
        mask = tf.cast(mask, tf.bool)
        if self.mode == "max":
            return masked_max(values, mask)
        return tf.math.log1p(tf.reduce_sum(tf.nn.relu(masked(values, mask[..., None])), -2))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "mode": self.mode}


@keras.saving.register_keras_serializable("dam_ibp")
class MonotoneDense(keras.layers.Layer):
    """`f(x |W| + b)`, which never falls when any input rises.

    With `activate`, f is `max(0, z)` in the first half of the units and `min(0, z)` in the rest:
    convex units alone could only make convex functions. A `context` c, which no deletion changes,
    may act with any sign: z is then `(x |W|) * 2 sigmoid(c G) + c V + b`.

    Takes `[..., inputs]` and a context `[..., features]`, and returns `[..., units]`.

    >>> dense = MonotoneDense(2, kernel_initializer=keras.initializers.Constant(-1.0))
    >>> dense(tf.constant([[3.0], [-2.0]])).numpy().astype(int).tolist()
    [[3, 0], [0, -2]]
    """

    def __init__(
        self,
        units: int,
        activate: bool = True,
        kernel_initializer: str | keras.Initializer | None = None,
        seed: int | None = None,
        **kwargs: Unpack[LayerOptions],
    ) -> None:
        if not isinstance(units, int) or units < 1:
            raise ValueError(f"`units` must be a positive integer. Received: {units!r}.")
        super().__init__(**kwargs)
        self.units, self.activate, self.seed = units, activate, seed
        self.kernel_initializer = kernel_initializer and keras.initializers.get(kernel_initializer)

    def build(self, inputs_shape: Shape, context_shape: Shape | None = None) -> None:
        # Terms of one sign add up, so they start smaller than a stock layer's.
        size = (inputs_shape[-1] or 1) ** -0.75
        start = self.kernel_initializer or keras.initializers.RandomNormal(0, size, self.seed)
        self.kernel = self.add_weight((inputs_shape[-1], self.units), start, name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias")
        if context_shape is not None:
            shape, start = (context_shape[-1], 2 * self.units), keras.initializers.GlorotUniform
            self.context_kernel = self.add_weight(shape, start(self.seed), name="context_kernel")

    def call(self, inputs: Tensor, context: Tensor | None = None) -> Tensor:
        outputs = matmul_rows(inputs, tf.abs(self.kernel))
        if context is not None:
            gate, shift = tf.split(matmul_rows(context, self.context_kernel), 2, -1)
            outputs = outputs * (2 * tf.sigmoid(gate)) + shift
        outputs += self.bias
        if not self.activate:
            return outputs
        signs = tf.cast(tf.where(2 * tf.range(self.units) < self.units, 1, -1), outputs.dtype)
        return tf.nn.relu(outputs * signs) * signs

    def get_config(self) -> dict[str, object]:
        start = self.kernel_initializer and keras.initializers.serialize(self.kernel_initializer)
        own = {"units": self.units, "activate": self.activate, "seed": self.seed}
        return {**super().get_config(), **own, "kernel_initializer": start}
