import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dam_ibp import layers
from tests import reference


def test_by_hand():
    values, mask = tf.constant([[[1.0, -1], [2, -3], [99, 99]]]), tf.constant([[1, 1, 0]])
    assert_allclose(layers.MonotonePool("max")(values, mask), [[2, -1]])
    assert_allclose(layers.MonotonePool("sum")(values, mask), [[np.log(4), 0]])
    assert_allclose(
        layers.MonotoneMatch()(tf.constant([[[1.0, 1], [2, 0]]]), values, mask), [[[0], [4]]]
    )
    dense = layers.MonotoneDense(1, activate=False)
    dense.build((None, 2), (None, 1))
    dense.set_weights([np.array([[2.0], [-3]]), np.array([1.0]), np.array([[np.log(3), -4]])])
    assert_allclose(dense(tf.ones([1, 2]), tf.ones([1, 1])), [[5 * 1.5 - 4 + 1]], rtol=1e-6)


def test_a_model_of_them_never_rises_and_survives_saving(tmp_path):
    words, query = keras.Input((None, 6)), keras.Input((1, 6))
    mask = keras.Input((None,), dtype="bool")
    found = [layers.MonotonePool(mode)(words, mask) for mode in ("max", "sum")]
    found.append(layers.MonotoneMatch(3)(query, words, mask)[:, 0])
    hidden = layers.MonotoneDense(7, seed=0)(keras.layers.Concatenate()(found), query[:, 0])
    model = keras.Model([words, query, mask], layers.MonotoneDense(4, False, "ones")(hidden))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=each.shape) for each in model.get_weights()])
    model.save(tmp_path / "own.keras")
    loaded = keras.models.load_model(tmp_path / "own.keras")

    sentences, queries = random.normal(size=(50, 4, 6)), random.normal(size=(50, 1, 6))
    full = model([sentences, queries, np.ones((50, 4), bool)]).numpy()
    for gone in reference.deletions([False] * 4):
        left = np.delete(sentences, gone, 1)
        reduced = loaded([left, queries, np.ones(left.shape[:2], bool)]).numpy()
        assert (reduced <= full + 1e-4).all() and (reduced < full - 1).any()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: layers.MonotoneDense(0), "Received: 0"),
        (lambda: layers.MonotoneMatch(0), "Received: 0"),
        (lambda: layers.MonotonePool("mean"), "'mean'"),
        (lambda: layers.MonotoneMatch(2)(*[tf.ones([1, 1, 3])] * 2, tf.ones([1, 1])), "divide"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()
