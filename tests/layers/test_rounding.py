"""Nothing is verified within the rounding of the model's own type."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from dam_ibp import IBPModel, layers
from dam_ibp.layers import rounding
from dam_ibp.layers.enclosure import Scope, enclose
from dam_ibp.layers.ibp_model import checked_structure
from tests.layers import own

POLICIES = ["float64", "float32", "mixed_float16", "mixed_bfloat16"]


@pytest.fixture(params=POLICIES)
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield request.param
    keras.config.set_dtype_policy("float32")


def is_verified(model, inputs):
    model.compile(run_eagerly=True)
    figures = model.test_on_batch(inputs, np.array([0]), return_dict=True)
    assert figures["accuracy"] == 1
    return figures["verified_accuracy"] == 1


def test_a_word_that_the_type_cannot_feel_is_not_verified(policy):
    model = own.tally()
    eps = {"float64": 2**-52, "float32": 2**-23, "mixed_float16": 2**-10}.get(policy, 2**-7)
    large = 0.5 / eps
    assert is_verified(model, own.numbers([2, 3]))
    # Its last bit is worth 0.5, so deleting the second word leaves the same logit.
    assert not is_verified(model, own.numbers([large, 0.2]))
    assert not is_verified(model, own.numbers([large, 0.5]))


def test_large_values_count_even_if_the_logits_are_small():
    model = own.tally(lambda box: layers.IntervalActivation("relu")(box - 2799))
    assert is_verified(model, own.numbers([2800, 0.1]))
    assert not is_verified(model, own.numbers([2800, 2**-12]))


def test_terms_that_cancel_within_a_word_count():
    words, mask = keras.Input((None, 3)), keras.Input((None,), dtype="bool")
    box = layers.DeletionSum()(keras.layers.Dense(1, kernel_initializer="ones")(words), mask)
    model = IBPModel([words, mask], layers.IntervalConcatenate()([box, -box]))
    for large, verified in ((1.0, True), (1e6, False)):
        texts = np.array([[[large, 0.125, -large], [1, 0, 0]]])
        assert is_verified(model, [texts, np.ones((1, 2), bool)]) == verified


def test_tensor_float_counts_where_it_is_on(monkeypatch):
    assert is_verified(own.tally(), own.numbers([10, 0.01]))
    monkeypatch.setattr(rounding, "_tensor_float_is_on", lambda: True)
    assert not is_verified(own.tally(), own.numbers([10, 0.01]))


def assert_inside(values, box):
    values = np.asarray(values).astype(float)
    assert (box.lower.numpy() <= values).all() and (values <= box.upper.numpy()).all()


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "softplus"])
def test_the_allowance_covers_each_activation(policy, name):
    values, mask = keras.Input((None, 2)), keras.Input((None,), dtype="bool")
    box = layers.IntervalActivation(name)(layers.DeletionMax()(values, mask))
    model = IBPModel([values, mask], box)
    inputs = [np.linspace(-20, 20, 8000).reshape(-1, 1, 2), np.ones((4000, 1), bool)]
    structure = checked_structure(model)
    boxes = enclose(structure, rounding.run_words(structure, inputs), Scope(tf.constant(inputs[1])))
    assert_inside(model(inputs).nominal, boxes.text)


def test_the_allowance_covers_a_softmax_and_ignores_its_padding():
    values, mask = keras.Input((None, 6)), keras.Input((None,), dtype="bool")
    weights = keras.ops.softmax(keras.ops.where(np.arange(6) < 5, values, -1e9))
    model = IBPModel([values, mask], layers.DeletionSum()(weights, mask))
    scores = np.random.default_rng(0).normal(0, 3, (200, 1, 6)).astype("float32")
    structure = checked_structure(model)
    words = rounding.run_words(structure, [scores, np.ones((200, 1), bool)])
    given = structure.pools[0].given["values"]
    exact = softmax(scores[..., :5].astype(float), -1)
    assert (
        (abs(words.tensors[given].numpy()[..., :5] - exact) <= words.errors[given][..., :5])
        .numpy()
        .all()
    )
    assert np.max(words.errors[given]) < 1e-4


def test_the_boxes_hold_what_the_model_computes_on_every_shortened_text(policy):
    keras.utils.set_random_seed(1)
    ids, words, mask = own.words()
    words = keras.layers.Dense(4, "tanh")(words) * 3
    scores = keras.ops.swapaxes(keras.layers.Dense(2)(words), 1, 2)
    attended = layers.DeletionAttention()(scores, words, mask)
    first = layers.Interval(*(end[:, 0] for end in attended))
    total, best = layers.DeletionSum()(words, mask), layers.DeletionMax()(words, mask)
    joined = layers.IntervalConcatenate()([total * best, layers.IntervalAdd()([first, -best / 3])])
    model = IBPModel(ids, layers.IntervalDense(3)(layers.IntervalDense(5, "softplus")(joined)))

    # The id 0 is a word of this text, which the model masks.
    text, structure = np.array([[3, 0, 7, 5]]), checked_structure(model)
    keep = np.array(list(itertools.product([True, False], repeat=4))[:-1])
    each, below = enclose(structure, rounding.run_words(structure, text), Scope(tf.constant(keep)))
    logits = np.array([model(text[:, row]).nominal[0] for row in keep], float)
    assert_inside(logits, each)
    for at, row in enumerate(keep):
        shorter = (keep <= row).all(1) & (keep != row).any(1)
        assert_inside(logits[shorter], layers.Interval(*(end[at] for end in below)))
    widest = {"float64": 1e-10, "float32": 1e-2}.get(policy, np.inf)
    assert np.max(each.upper - each.lower) < widest
