"""What `IBPModel` refuses, and that brute force bears out what it accepts."""

import json

import keras
import numpy as np
import pytest
from keras import layers as stock
from keras import ops
from numpy.testing import assert_allclose

from dam_ibp import IBPModel, layers
from dam_ibp.layers import Interval, UnsoundModelError
from tests import toy
from tests.layers import own


class Centred(stock.Dense):
    def call(self, inputs):
        return super().call(inputs - ops.mean(inputs, 1, keepdims=True))


class Sloppy(layers.DeletionSum):
    pass


class Peeking(keras.Layer):
    def call(self, box):
        return box - box.nominal


class Measuring(keras.Layer):
    def call(self, box, words):
        return box / (words.shape[1] or 1)


class Gained(keras.Layer):
    def __init__(self, function=lambda weight: weight):
        super().__init__()
        self.function, self.gain = function, self.add_weight((), "ones")

    def call(self, box):
        return box * self.function(self.gain)


def nested(layer, shape=(None, 4)):
    inputs = keras.Input(shape)
    return keras.Model(inputs, layer(inputs))


def patched():
    layer = stock.Dense(4, name="culprit")
    layer.call = lambda inputs: ops.cumsum(inputs, 1)
    return layer


def summed(before, length=None):
    ids, words, mask = own.words(length=length)
    return IBPModel(ids, layers.IntervalDense(2)(layers.DeletionSum()(before(words), mask)))


MIXING = {
    "Conv1D": stock.Conv1D(4, 3, padding="same"),
    "LSTM": stock.LSTM(4, return_sequences=True),
    "MultiHeadAttention": lambda x: stock.MultiHeadAttention(1, 2)(x, x),
    "Lambda": stock.Lambda(lambda x: x - ops.mean(x, 1, keepdims=True)),
    "Centred": Centred(4),
    "culprit": patched(),
    "Dense": stock.Dense(4, lambda x: ops.cumsum(x, 1)),
    "LayerNormalization": stock.LayerNormalization([1, 2]),
    "Softmax": lambda x: ops.softmax(x, 1),
    "Cumsum": lambda x: ops.cumsum(x, 1),
    "GetItem": lambda x: x[:, ::-1],
    "Concatenate": lambda x: ops.concatenate([x[:, 1:], x[:, :1]], 1),
    "Mean": lambda x: x - ops.mean(x, 1, keepdims=True),
    "Max": lambda x: x - ops.max(x, 0, keepdims=True),
    "Matmul": lambda x: x @ ops.transpose(x, [0, 2, 1]) @ x,
    "Einsum": lambda x: ops.einsum("bwu,bvu->bwu", x, x),
    "GlobalMaxPooling1D": lambda x: stock.Add()([x, stock.GlobalMaxPooling1D()(x)]),
    "RepeatVector": lambda x: x + stock.RepeatVector(4)(x[:, 0]),
    "Embedding": lambda x: x + ops.transpose(x, [0, 2, 1]),
    "constant for each position": lambda x: x + np.eye(4, dtype="float32"),
    "has a constant": lambda x: x * np.arange(4, dtype="float32")[:, None],
    "Rescaling": stock.Rescaling(np.arange(4.0)[:, None]),
    "Reshape": lambda x: stock.Reshape((4, 4))(stock.Reshape((2, 8))(x)),
    r"dense.*\(Dense": lambda x: stock.Permute([2, 1])(stock.Dense(4)(stock.Permute([2, 1])(x))),
    "`training` set": lambda x: stock.Dropout(0.5)(x, training=True),
    "deep": nested(keras.Sequential([stock.Conv1D(4, 2, padding="causal", name="deep")])),
}


@pytest.mark.parametrize("name", MIXING)
def test_a_layer_that_mixes_words_is_refused_by_name(name):
    with pytest.raises(UnsoundModelError, match=name):
        summed(MIXING[name], length=4)


WORDWISE = [
    lambda x: stock.LayerNormalization()(stock.Dense(4, "gelu")(stock.Dropout(0.5)(x))),
    lambda x: stock.Concatenate()([x, stock.Conv1D(2, 1, activation="softmax")(x)]),
    lambda x: stock.Multiply()([x, stock.BatchNormalization()(x)]) * np.arange(4, dtype="float32"),
    lambda x: ops.where(x > 0, x, ops.sum(x, -1, keepdims=True)) / 3 + x[..., :1],
    lambda x: ops.swapaxes(ops.squeeze(ops.expand_dims(x, 1), 1)[:, None, :, 0], 1, 2),
    lambda x: ops.einsum("buw,uv->bwv", stock.Permute([2, 1])(x), np.ones((4, 3), "float32")),
    lambda x: ops.max(stock.Reshape((-1, 2, 2))(x @ np.eye(4, dtype="float32")), 2),
    lambda x: stock.TimeDistributed(Centred(4))(x),
    lambda x: ops.softmax(ops.where(np.arange(4) < 3, x, -1e9)),
    nested(keras.Sequential([stock.Dense(4, "tanh"), layers.IntervalDense(3, "relu")])),
]


@pytest.mark.parametrize("before", WORDWISE)
def test_what_treats_each_word_alone_is_accepted(before):
    model = summed(before)
    assert layers.check_bounds(model, [3, 1, 4, 5], np.array) == 14
    model.compile(run_eagerly=True)
    # A text of one word is verified if it is right, unless its rounding is unknown.
    batch = np.array([[3, 0, 0], [3, 0, 0]])
    assert model.test_on_batch(batch, np.arange(2), return_dict=True)["verified_accuracy"] == 0.5


def length_of(mask):
    return ops.sum(ops.cast(mask, "float32"), 1, keepdims=True)


ROUND = {
    r'"ids", through .*Sum.*only through a Deletion': lambda box, x, mask: box / length_of(mask),
    "GlobalAveragePooling1D": lambda box, x, mask: layers.IntervalConcatenate()(
        [box, stock.GlobalAveragePooling1D()(x)]
    ),
    "MonotonePool": lambda box, x, mask: box + layers.MonotonePool()(x, mask),
    "IntervalSum": lambda box, x, mask: box * layers.IntervalSum()(x, mask),
    "one end of the Interval": lambda box, x, mask: box * box.nominal,
    "one end .* through .*Dense": lambda box, x, mask: box + stock.Dense(4)(box.upper),
    "from one end": lambda box, x, mask: Peeking()(box),
    "not known to bound": lambda box, x, mask: Interval(box.nominal, box.upper, box.lower),
    "known to bound": lambda box, x, mask: Interval(*(-end for end in box)),
    "to bound its": lambda box, x, mask: Interval(*(end * -2 for end in box)),
    "bound its `nominal`": lambda box, x, mask: (box + 1)._replace(nominal=box.nominal + 2),
    "stock Square": lambda box, x, mask: Interval(*map(ops.square, box)),
    "stock Dropout": lambda box, x, mask: stock.Dropout(0.1)(tuple(box)),
    "Gained": lambda box, x, mask: Gained(ops.exp)(box),
    "Measuring": lambda box, x, mask: Measuring()(box, x),
    "Sloppy": lambda box, x, mask: Sloppy()(x, mask),
    "keep the batch": lambda box, x, mask: layers.IntervalConcatenate(0)([box, box]),
    "`training`": lambda box, x, mask: layers.IntervalDropout(0.5)(box, training=True),
    "Cumsum": lambda box, x, mask: layers.DeletionSum()(x, ops.cumsum(mask, 1) < 20),
    "Roll": lambda box, x, mask: layers.DeletionSum()(x, mask, ops.roll(mask, 1, 1)),
    "needs its `mask`": lambda box, x, mask: layers.DeletionSum()(x, np.ones((1, 4), bool)),
    "differ in `mask`": lambda box, x, mask: box + layers.DeletionMax()(x, x[..., 0] > 0),
    "differ in `protected`": lambda box, x, mask: box + layers.DeletionMax()(x, mask, ~mask),
    "differ in `null`": lambda box, x, mask: box + layers.DeletionMax(null=True)(x, mask),
    "differ in `max_deletions`": lambda box, x, mask: (
        box + layers.DeletionMax()(x, mask, max_deletions=1)
    ),
    "Matmul.* other words": lambda box, x, mask: layers.IntervalSum()(
        layers.DeletionAttention()(x[:, :1] @ ops.swapaxes(x, 1, 2), x, mask), np.ones((1, 1))
    ),
}


@pytest.mark.parametrize("message", ROUND)
def test_a_way_round_the_deletion_layer_is_refused(message):
    ids, words, mask = own.words(length=4)
    box = ROUND[message](layers.DeletionSum()(words, mask), words, mask)
    with pytest.raises(UnsoundModelError, match=message):
        IBPModel(ids, layers.IntervalDense(2)(box))


def test_a_model_with_a_call_of_its_own_is_refused():
    class Longer(IBPModel):
        def call(self, inputs, training=False):
            return super().call(inputs) * length_of(inputs != 0)

    ids, words, mask = own.words()
    with pytest.raises(UnsoundModelError, match="Longer"):
        Longer(ids, layers.DeletionSum()(words, mask))


def test_of_two_texts_only_one_may_lose_words():
    ids, other = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed, pool = stock.Embedding(9, 4, "orthogonal"), layers.DeletionSum()
    words, mask, others = embed(ids), ops.not_equal(ids, 0), embed(other)
    with pytest.raises(UnsoundModelError, match="differ in `mask`"):
        IBPModel([ids, other], pool(words, mask) + pool(others, ops.not_equal(other, 0)))

    context = stock.GRU(4, return_sequences=True)(others)
    gist = stock.GlobalMaxPooling1D()(context)
    attended = layers.DeletionAttention()(stock.Dot(2)([context, words]), words, mask)
    box = layers.IntervalSum()(attended, ops.not_equal(other, 0)) * gist
    model = IBPModel([ids, other], box - pool(stock.Add()([words, gist]), ops.not_equal(ids, 0)))

    def encode(texts):
        return [np.array(texts), np.tile([5, 6, 7], (len(texts), 1))]

    assert layers.check_bounds(model, [1, 2, 3], encode) == 6
    model.compile(run_eagerly=True)
    figures = model.test_on_batch(encode([[1]] * 4), np.arange(4), return_dict=True)
    assert figures["verified_accuracy"] == 0.25


def test_a_layer_of_ones_own_is_seen_into_with_its_weights_as_they_are():
    gained = Gained()
    model = own.tally(lambda box: own.Twice()(gained(box)))
    model.compile(run_eagerly=True)
    for gain, verified in ((1, 1), (1e-6, 0)):
        gained.gain.assign(gain)
        figures = model.evaluate(own.numbers([1, 2]), np.zeros(1), verbose=0, return_dict=True)
        assert (figures["accuracy"], figures["verified_accuracy"]) == (1, verified)


@pytest.mark.parametrize("plain", [False, True])
def test_a_layer_of_ones_own_gets_an_interval_after_loading(plain, tmp_path):
    model = own.tally(own.Twice())
    (model.network if plain else model).save(tmp_path / "own.keras")
    loaded = keras.models.load_model(tmp_path / "own.keras")
    assert np.array(loaded(own.numbers([1, 3])))[:, 0, 0].tolist() == [8, 2, 6]


def stored(name):
    """A stored model, its figures on four texts, and what it gave when it was saved."""
    saved = json.loads((toy.SAVED / "ibp_model_outputs.json").read_text())
    model = keras.models.load_model(toy.SAVED / f"ibp_model_{name}.keras")
    ids = np.array(saved["ids"])
    figures = model.evaluate(ids, np.zeros(4, int), verbose=0, return_dict=True)
    return model.predict(ids, verbose=0), figures, saved[name]


def test_a_stored_model_opens_whole(eager):
    box, figures, saved = stored("sound")
    assert_allclose(box, saved["logits"], rtol=1e-5)
    assert figures["verified_accuracy"] == saved["verified_accuracy"] == 1


def test_a_stored_model_that_fails_the_check_predicts_and_verifies_nothing(eager):
    with pytest.warns(UserWarning, match="verifies nothing.*Conv1D"):
        box, figures, saved = stored("convolved")
    assert_allclose(box.nominal, saved["logits"][0], rtol=1e-5)
    assert (box.lower == -np.inf).all() and (box.upper == np.inf).all()
    assert saved["verified_accuracy"] > figures["verified_accuracy"] == 0
    assert figures["accuracy"] == 1 and np.isfinite(figures["loss"])
