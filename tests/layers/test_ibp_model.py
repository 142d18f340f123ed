import subprocess
import sys
from unittest import mock

import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf

import dam_ibp
from dam_ibp import layers
from dam_ibp.layers import ibp_model
from tests import toy
from tests.layers import own


def counter(**settings):
    """Logits `[sum, 0]`, over words that are numbers."""
    words, mask = keras.Input((None, 1)), keras.Input((None,), dtype="bool")
    start = keras.initializers.Constant([[1.0, 0.0]])
    logits = layers.IntervalDense(2, None, False, start)(layers.DeletionSum()(words, mask))
    return dam_ibp.IBPModel([words, mask], logits, **settings)


# Confidence in the label, and its bound: 3 and 2; 1 and 3; -3 and -1, with the wrong prediction.
INPUTS = [np.array([[1.0, 2], [3, -2], [1, 2]])[..., None], np.ones((3, 2), bool)]
LABELS = np.array([0, 0, 1])
NOMINAL, UPPER = np.array([3.0, 1, -3]), np.array([2.0, 3, -1])
NLL = np.logaddexp(0, -NOMINAL)


def log_odds_hinge(scale, margin):
    return np.log1p(5 * np.maximum(scale * (UPPER - NOMINAL) + margin, 0))


def test_evaluate_by_hand():
    model = counter(hinge="probability", hinge_weight=2)
    model.compile(metrics=[keras.metrics.SparseTopKCategoricalAccuracy(2, name="top")])
    cost = np.maximum(1 / (1 + np.exp(-UPPER)) - 1 / (1 + np.exp(-NOMINAL)), 0).mean()
    wanted = {"accuracy": 2 / 3, "verified_accuracy": 1 / 3, "hinge": cost, "top": 1}
    figures = model.evaluate(INPUTS, LABELS[:, None], batch_size=2, return_dict=True, verbose=0)
    assert figures == pytest.approx({**wanted, "loss": NLL.mean() + 2 * cost})


def test_the_phase_in_by_hand():
    model = counter(hinge_weight=0.5, warmup_steps=1, phase_in_steps=2, margin=0.7)
    model.compile(keras.optimizers.SGD(0.0))
    weights = np.array([1.0, 2, 3])
    history = model.fit(INPUTS, LABELS, sample_weight=weights, epochs=4, verbose=0).history
    costs = np.array([np.zeros(3), *(log_odds_hinge(scale, 0.7) for scale in (0.5, 1, 1))])
    assert history["hinge"] == pytest.approx(costs.mean(1))
    assert history["loss"] == pytest.approx(((NLL + 0.5 * costs) * weights).mean(1))
    assert history["verified_accuracy"] == pytest.approx([1 / 3] * 4)


def test_only_validation_bounds_the_rounding(monkeypatch):
    enclosed = mock.Mock(wraps=ibp_model.enclose)
    monkeypatch.setattr(ibp_model, "enclose", enclosed)
    model = counter()
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    model.fit(
        INPUTS,
        LABELS,
        batch_size=1,
        validation_data=(INPUTS, LABELS),
        validation_batch_size=3,
        verbose=0,
    )
    assert enclosed.call_count == 1


def test_a_step_follows_the_hinge():
    model = counter(margin=0)
    model.compile(keras.optimizers.SGD(0.1), run_eagerly=True)
    model.train_on_batch([part[1:2] for part in INPUTS], LABELS[1:2])
    # With w the first weight, the loss is log(1 + exp(-w)) + log(1 + 5 (3 w - w)).
    slope = -1 / (1 + np.e) + 10 / 11
    assert model.get_weights()[0][0, 0] == pytest.approx(1 - 0.1 * slope)


@pytest.mark.parametrize("words", [[2e38, 2e38], [np.nan, 1], [1, 1e-5], [0, 0]])
def test_overflows_and_ties_are_not_verified(words):
    model = counter()
    model.compile(run_eagerly=True)
    inputs = [np.reshape(words, (1, 2, 1)).astype("float32"), np.ones((1, 2), bool)]
    assert model.test_on_batch(inputs, np.array([0]), return_dict=True)["verified_accuracy"] == 0


def every_layer(**settings):
    ids = keras.Input((None,), dtype="int32", name="ids")
    mask = keras.ops.not_equal(ids, 0)
    words = keras.layers.Embedding(9, 4, keras.initializers.Orthogonal(seed=0))(ids)
    total = layers.DeletionSum()(words, mask, max_deletions=np.int64(2))
    best = layers.DeletionMax()(words, mask, max_deletions=2)
    mixed = layers.IntervalAdd()([total, 1 - 2 * best * layers.IntervalActivation("tanh")(total)])
    joined = layers.IntervalConcatenate(axis=1)([layers.IntervalDropout(0.1)(mixed), best / -3])
    hidden = layers.IntervalDense(5, activation="sigmoid")(joined)
    return dam_ibp.IBPModel({"ids": ids}, layers.IntervalDense(3)(hidden), **settings)


def encode(sentences):
    return {"ids": np.array(sentences)}


def test_it_saves_loads_and_passes_the_check(tmp_path):
    model = every_layer(margin=0.3, phase_in_steps=5)
    model.compile("adam", run_eagerly=True)
    model.train_on_batch(encode([[1, 2, 0]]), np.array([2]))
    model.save(tmp_path / "own.keras")
    loaded = keras.models.load_model(tmp_path / "own.keras")
    assert (loaded.margin, loaded.phase_in_steps, loaded.optimizer.iterations) == (0.3, 5, 1)
    box = loaded.predict(encode([[1, 2, 3], [4, 5, 0]]), batch_size=1, verbose=0)
    assert isinstance(box, layers.Interval)
    np.testing.assert_allclose(box, model(encode([[1, 2, 3], [4, 5, 0]])), atol=1e-6)
    assert layers.check_bounds(loaded, [1, 2, 3, 4, 5], encode, max_deletions=2) == 15


def test_the_check_catches_a_convolution_before_the_sum():
    def convolved(words):
        kernel = keras.initializers.RandomNormal(seed=1)
        return keras.layers.Conv1D(4, 3, padding="same", kernel_initializer=kernel)(words)

    ids = keras.Input((None,), dtype="int32", name="ids")
    words = convolved(keras.layers.Embedding(9, 4, keras.initializers.Orthogonal(seed=0))(ids))
    model = keras.Model({"ids": ids}, layers.DeletionSum()(words, keras.ops.not_equal(ids, 0)))
    with pytest.raises(layers.UnsoundBoundsError, match=r"Without the words at .* outside its box"):
        layers.check_bounds(model, [1, 2, 3, 4, 5], encode)


def test_the_check_follows_the_limit_and_the_protected_words():
    def model(values):
        mask = np.ones(values.shape[:2], bool)
        return layers.DeletionSum()(values, mask, values[..., 0] == 8, max_deletions=1)

    words = [[1.0], [8.0], [2.0], [3.0]]
    assert layers.check_bounds(model, words, np.array, max_deletions=1, protected=[1]) == 3
    for wider in ({"max_deletions": 1}, {"protected": [1]}):
        with pytest.raises(layers.UnsoundBoundsError):
            layers.check_bounds(model, words, np.array, **wider)
    with pytest.raises(layers.UnsoundBoundsError, match="nan"):
        layers.check_bounds(model, [[np.nan], [1.0]], np.array)
    for length in (1, 40):
        with pytest.raises(ValueError, match=f"{length} words"):
            layers.check_bounds(model, [[1.0]] * length, np.array)
    with pytest.raises(TypeError, match="must return an Interval"):
        layers.check_bounds(tf.constant, words, np.array)


@pytest.mark.parametrize(
    ("outputs", "settings", "message"),
    [
        (lambda box: box.nominal, {}, "must be an Interval"),
        (layers.IntervalDense(1), {}, "two classes or more"),
        (keras.layers.ReLU(), {}, "stock ReLU"),
        (lambda box: box + keras.layers.Add()(box), {}, "stock Add"),
        (lambda box: box, {"hinge": "squared"}, "'squared'"),
        (lambda box: box, {"hinge_weight": -1}, "`hinge_weight`"),
    ],
)
def test_bad_models(outputs, settings, message):
    words, mask = keras.Input((None, 2)), keras.Input((None,), dtype="bool")
    with pytest.raises((TypeError, ValueError), match=message):
        dam_ibp.IBPModel([words, mask], outputs(layers.DeletionSum()(words, mask)), **settings)


def test_one_hot_labels_are_refused():
    model = counter()
    model.compile(run_eagerly=True)
    with pytest.raises(ValueError, match="a class number"):
        model.test_on_batch(INPUTS, np.eye(2)[LABELS])


def test_a_text_with_no_reduction_is_verified_and_costs_nothing():
    model = counter()
    model.compile(run_eagerly=True)
    inputs = [INPUTS[0], np.array([[True, False]] * 3)]
    figures = model.test_on_batch(inputs, LABELS, return_dict=True)
    assert figures["verified_accuracy"] == figures["accuracy"] == pytest.approx(2 / 3)
    assert figures["hinge"] == 0


@pytest.mark.parametrize(("ignored", "mode"), [(-1, "jit_compile"), (1, "run_eagerly")])
def test_rows_that_the_loss_ignores_are_left_out(ignored, mode):
    model = counter()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=ignored)
    model.compile(loss=loss, **{mode: True})
    figures = model.test_on_batch(INPUTS, np.array([0, 0, ignored]), return_dict=True)
    cost = log_odds_hinge(1, 0.02)[:2].mean()
    wanted = {"accuracy": 1, "verified_accuracy": 0.5, "hinge": cost, "loss": NLL[:2].mean() + cost}
    assert figures == pytest.approx(wanted, rel=1e-5)


def test_it_trains_on_two_replicas_though_one_gets_no_rows():
    """Devices can be split only before TensorFlow starts, and so in a process of its own."""
    program = [sys.executable, "-m", "tests.layers.two_replicas"]
    subprocess.run(program, cwd=toy.ROOT, check=True, timeout=200)


def test_a_tuner_may_change_the_optimizer(eager, tmp_path):
    def build(hp):
        model = counter(hinge_weight=hp.Choice("weight", [0.5, 1.0]))
        model.compile(metrics=[keras.metrics.SparseTopKCategoricalAccuracy(2, name="top")])
        return model

    objective = keras_tuner.Objective("verified_accuracy", "max")
    tuner = keras_tuner.RandomSearch(build, objective, 1, optimizer="adam", directory=tmp_path)
    tuner.search(INPUTS, LABELS, verbose=0)
    [best] = tuner.get_best_models()
    assert isinstance(best.optimizer, keras.optimizers.Adam)
    figures = best.evaluate(INPUTS, LABELS, verbose=0, return_dict=True)
    assert (figures["verified_accuracy"], figures["top"]) == pytest.approx((1 / 3, 1))


def test_it_exports_with_its_own_types_and_any_length(tmp_path):
    ids, words, mask = own.words(2)
    model = dam_ibp.IBPModel(ids, layers.DeletionSum()(words, mask))
    model.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    for text in (tf.constant([[1, 2]]), tf.constant([[1, 2, 3], [4, 5, 0]])):
        np.testing.assert_allclose(served.serve(text), model(text), atol=1e-6)
        assert served.serve(text).upper.shape == (len(text), 2)
