"""The same model written plainly with stock Keras layers: the baseline of the benchmarks."""

import keras
import numpy as np
from keras import layers, ops

from dam_ibp.models.dam.network import DecomposableAttention


def plain_model(network: DecomposableAttention, table: np.ndarray) -> keras.Model:
    """Takes word numbers: 0 is padding, 1 is NULL, and n + 2 is row n of `table`."""
    units, rate = network.architecture.units, network.architecture.dropout

    def dense(*weights: np.ndarray, activation: str | None = "softplus") -> layers.Dense:
        layer = layers.Dense(weights[0].shape[1], activation, use_bias=len(weights) > 1)
        layer.build((None, len(weights[0])))
        layer.set_weights(weights)
        return layer

    def stacked(halves: dict) -> np.ndarray:
        return np.vstack([halves[side].kernel for side in ("hypothesis", "premise")])

    # A frozen vector that the projection takes to the learned NULL.
    projection = network.project.kernel.numpy()
    null = np.linalg.lstsq(projection.T, network.null.numpy()[0])[0]
    vectors = np.vstack([0 * null, null, table])
    embed = layers.Embedding(*vectors.shape, weights=vectors, trainable=False)
    project = dense(projection, activation=None)
    f1, f2 = (dense(*d.get_weights()) for d in (network.attend_first, network.attend_second))
    g1 = dense(stacked(network.compare_first), network.compare_first["hypothesis"].bias.numpy())
    g2 = dense(*network.compare_second.get_weights())
    h1 = dense(stacked(network.aggregate_first), network.aggregate_bias.numpy())
    h2 = dense(*network.aggregate_second.get_weights())
    last = dense(*network.classify.get_weights(), activation=None)

    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    b_mask, a_mask = (ops.cast(words > 0, "float32")[..., None] for words in inputs)
    b, a = (layers.Dropout(rate)(project(embed(words))) for words in inputs)
    scores = layers.Dot(2)([f2(layers.Dropout(rate)(f1(words))) for words in (a, b)])
    beta = ops.softmax(scores + 1e9 * (ops.swapaxes(b_mask, 1, 2) - 1)) @ b
    alpha = ops.softmax(ops.swapaxes(scores + 1e9 * (a_mask - 1), 1, 2)) @ a
    v1 = ops.sum(g2(g1(ops.concatenate([a, beta], -1))) * a_mask, 1)
    v2 = ops.sum(g2(g1(ops.concatenate([alpha, b], -1))) * b_mask, 1)
    assert v1.shape[-1] == units
    return keras.Model(inputs, last(h2(h1(ops.concatenate([v1, v2], -1)))))


def numbered(rows: np.ndarray) -> np.ndarray:
    """From a padded batch's row numbers to the plain model's word numbers."""
    return np.pad(np.where(rows > 0, rows + 1, 0), ((0, 0), (1, 0)), constant_values=1)
