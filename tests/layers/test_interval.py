import operator

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dam_ibp import layers
from dam_ibp.layers import Interval

RANDOM = np.random.default_rng(0)
# [points, units]. The first two points are the ends of each box, and the last is its nominal value.
FIRST, SECOND = (
    np.vstack([ends, RANDOM.uniform(*ends, (4, 40))])
    for ends in np.sort(RANDOM.normal(size=(2, 2, 40)), 1)
)
PLAIN = RANDOM.normal(size=40)


def box(points):
    return Interval(*(tf.constant(points[at]) for at in (-1, 0, 1)))


def assert_exact(interval, values):
    """`values` is `[..., units]`, and ends with the nominal one."""
    values = np.reshape(values, (-1, 40))
    assert isinstance(interval, Interval)
    assert_allclose(np.array(interval), [values[-1], values.min(0), values.max(0)], atol=1e-14)


@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul])
def test_arithmetic_gives_the_exact_range(function):
    assert_exact(function(box(FIRST), box(SECOND)), function(FIRST[:, None], SECOND))
    for other in (-2, 0.5, PLAIN, tf.constant(PLAIN), tf.Variable(PLAIN)):
        plain = other.numpy() if tf.is_tensor(other) else other
        assert_exact(function(box(FIRST), other), function(FIRST, plain))
        assert_exact(function(other, box(FIRST)), function(plain, FIRST))


def test_negation_and_division():
    assert_exact(-box(FIRST), -FIRST)
    assert_exact(box(FIRST) / PLAIN, FIRST / PLAIN)


def test_a_divisor_of_zero_gives_no_finite_box():
    assert not np.isfinite(np.array(box(FIRST) / 0.0)).any()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x: x / x,
        lambda x: 1 / x,
        lambda x: x**2,
        abs,
        lambda x: x < x,
        lambda x: x >= 0,
        lambda x: x + (1, 2, 3),  # noqa: RUF005
        tf.nn.relu,
        tf.reduce_sum,
        tf.function(tf.tanh),
        keras.ops.exp,
        keras.layers.ReLU(dtype="float64"),
        keras.layers.Activation("tanh"),
        keras.layers.Rescaling(-1),
        keras.layers.Add(),
        keras.layers.Average(),
        keras.layers.Concatenate(),
        keras.layers.AdditiveAttention(),
        lambda x: keras.layers.Maximum()(inputs=[x, x]),
        layers.IntervalAdd(),
        lambda x: layers.IntervalSoftplus()(x[:2]),
    ],
)
def test_what_is_not_sound_raises(misuse):
    with pytest.raises(TypeError):
        misuse(box(FIRST))


STOCK = [
    keras.layers.LayerNormalization,
    keras.layers.BatchNormalization,
    keras.layers.Flatten,
    keras.layers.Softmax,
    keras.layers.Normalization,
    keras.layers.GlobalMaxPooling1D,
    keras.layers.Multiply,
    lambda: keras.layers.Conv1D(2, 1),
    lambda: keras.layers.Dense(2),
    lambda: keras.layers.Dropout(0.5),
    lambda: keras.layers.LSTM(2),
    lambda: keras.layers.TimeDistributed(keras.layers.Dense(2)),
    lambda: keras.Sequential([keras.layers.Dense(2)]),
    lambda: lambda x: keras.layers.MultiHeadAttention(1, 2)(x.nominal, value=x),
    lambda: keras.ops.exp,
    lambda: keras.ops.softmax,
    lambda: lambda x: keras.ops.add(x, 1),
    lambda: lambda x: keras.ops.sum(x, 1),
]


@pytest.mark.parametrize("make", STOCK)
def test_a_stock_layer_says_that_it_cannot_carry_an_interval(make):
    for end in (keras.Input((3, 4)), tf.ones([2, 3, 4])):
        with pytest.raises(TypeError, match="cannot carry an Interval"):
            make()(Interval(end, end, end))


def test_a_lambda_may_take_an_interval_apart():
    width = keras.layers.Lambda(lambda x: x.upper - x.lower, dtype="float64")(box(FIRST))
    assert_allclose(width, FIRST[1] - FIRST[0])
    assert not hasattr(box(FIRST), "shape")


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("relu", lambda x: np.maximum(x, 0)),
        ("tanh", np.tanh),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("softplus", lambda x: np.logaddexp(0, x)),
    ],
)
def test_activations(name, plain):
    assert_exact(layers.IntervalActivation(name, dtype="float64")(box(FIRST)), plain(FIRST))
    dense = layers.IntervalDense(40, name, False, "identity", dtype="float64")
    assert_allclose(dense(box(FIRST[:, None])), plain(FIRST[[-1, 0, 1], None]), atol=1e-10)
    assert_allclose(dense(FIRST), plain(FIRST))


def test_merging_widens_shared_bounds():
    shared = Interval(tf.constant([[2.0], [3]]), tf.constant([[1.0]]), tf.constant([[4.0]]))
    joined = layers.IntervalConcatenate()([shared, tf.constant([[7.0], [8]])])
    assert np.array(joined).tolist() == [[[2, 7], [3, 8]], [[1, 7], [1, 8]], [[4, 7], [4, 8]]]
    assert layers.IntervalAdd()([tf.constant(1.0)] * 3) == 3


def test_dense_keeps_an_end_far_below_the_other():
    lower = np.arange(1.0, 200)[:, None] * 1e3
    dense = layers.IntervalDense(1, kernel_initializer="ones", dtype="float64")
    assert (dense(Interval(lower, lower, lower * 1.1e17)).lower.numpy() <= lower).all()
