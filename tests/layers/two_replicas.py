"""Trains an `IBPModel` on one device and on two, and fails unless they take the same steps."""

import keras
import numpy as np
import tensorflow as tf

import dam_ibp
from dam_ibp import layers
from tests.layers import own


def trained(strategy):
    with strategy.scope():
        ids, words, mask = own.words(2)
        model = dam_ibp.IBPModel(ids, layers.DeletionSum()(words, mask))
        model.compile(keras.optimizers.SGD(0.1), metrics=["sparse_categorical_accuracy"])
    # The last batch is one row, so one replica gets none. As in any Keras model, that row then
    # counts half as much, so its weight is 0 here.
    texts, weights = np.arange(15).reshape(5, 3) % 11, np.array([1.0, 1, 1, 1, 0])
    fitting = {"sample_weight": weights, "shuffle": False, "verbose": 0}
    history = model.fit(texts, np.arange(5) % 2, 4, **fitting).history
    assert np.isfinite(list(history.values())).all()
    return model.get_weights()[0], [history[name] for name in ("accuracy", "verified_accuracy")]


if __name__ == "__main__":
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    two = trained(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
    for mirrored, alone in zip(two, trained(tf.distribute.get_strategy()), strict=True):
        np.testing.assert_allclose(mirrored, alone, atol=1e-6)
