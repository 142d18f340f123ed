"""Layers and models as a user would write them."""

import keras
import numpy as np

import dam_ibp
from dam_ibp import layers


@keras.saving.register_keras_serializable("own")
class Twice(keras.layers.Layer):
    def call(self, box):
        return 2 * box


def words(size=4, length=None):
    """The ids of a text, its words' vectors and its mask."""
    ids = keras.Input((length,), dtype="int32", name="ids")
    start = keras.initializers.RandomNormal(stddev=1, seed=0)
    return ids, keras.layers.Embedding(12, size, start)(ids), keras.ops.not_equal(ids, 0)


def tally(after=lambda box: box, **settings):
    """Logits `[after(sum), 0]`, over words that are numbers."""
    values, mask = keras.Input((None, 1)), keras.Input((None,), dtype="bool")
    last = layers.IntervalDense(2, None, False, keras.initializers.Constant([[1.0, 0.0]]))
    logits = last(after(layers.DeletionSum()(values, mask)))
    return dam_ibp.IBPModel([values, mask], logits, **settings)


def numbers(*texts):
    """A batch for `tally`."""
    values = np.array(texts, "float32")
    return [values[..., None], np.ones(values.shape, bool)]
