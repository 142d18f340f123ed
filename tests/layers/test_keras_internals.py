"""What we rely on in Keras beyond its public API. After an upgrade, start with these failures."""

import importlib
import inspect
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from dam_ibp import layers
from dam_ibp.cli import train
from dam_ibp.layers import keras_internals
from tests import toy
from tests.layers import own

MEND = f"Keras {keras.__version__} has changed: mend dam_ibp/layers/keras_internals.py"


def test_this_is_the_keras_that_the_layers_were_checked_against():
    assert keras.__version__.startswith("3.16."), (
        f"{MEND} if another test here fails. Check that each stock layer in wordwise.py still "
        "treats each word alone, and then change this version."
    )


def test_no_other_file_names_the_insides_of_keras():
    private = re.compile(r"keras\.src|_keras_history|_nodes_by_depth|_inbound_nodes|\._direction")
    sources = (toy.ROOT / "dam_ibp").rglob("*.py")
    assert [x.name for x in sources if private.search(x.read_text())] == ["keras_internals.py"]


def test_a_graphs_calls_can_be_read_and_changed():
    inputs, dense = keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")
    model = keras.Model(inputs, keras.ops.add(dense(inputs), 2))
    (layer, first, [made]), (add, second, _) = keras_internals.calls(model)
    assert layer is dense and first[0][0] is inputs and second[0][0] is made, MEND
    assert [keras_internals.is_stock_operation(type(x)) for x in (layer, add)] == [False, True], (
        MEND
    )

    list(keras_internals.calls(model, lambda op, given: ((made, 5), {}) if op is add else given))
    assert model(np.ones((1, 1))) == 6, MEND


def test_a_saved_tensor_is_recognised():
    saved = keras.saving.serialize_keras_object(keras.Input((1,)))
    assert keras_internals.is_saved_tensor(saved), MEND


def test_an_interval_learns_which_layer_it_is_given_to():
    box, add = layers.Interval(*tf.ones([3, 1])), keras.layers.Add(name="mine")
    assert keras_internals.receiver() is None
    with pytest.raises(TypeError, match='"mine" is a stock Add'):
        add(box)
        pytest.fail(MEND)


def test_callbacks_read_the_directions_of_metrics():
    model = own.tally()
    model.compile()
    for name, rises in {"val_verified_accuracy": True, "accuracy": True, "hinge": False}.items():
        stopper = keras.callbacks.EarlyStopping(name)
        stopper.set_model(model)
        stopper.on_epoch_end(0, {name: 0.5})
        assert bool(stopper.monitor_op(1, 0)) == rises, MEND
    assert model.metrics_names == ["loss", "accuracy", "verified_accuracy", "hinge"], MEND


def test_time_distributed_visits_every_word_once_a_model_has_a_deletion_layer():
    own.tally()
    layer = keras.layers.TimeDistributed(keras.layers.Dense(2, "softmax"))
    texts = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
    wanted, spec = layer(texts), [tf.TensorSpec([None, None, 4])]
    mended = tf.function(layer, spec)
    for rows in (1, 2):
        np.testing.assert_allclose(
            mended(texts[:rows]), wanted[:rows], 1e-5, err_msg=MEND, strict=True
        )
    stock = tf.function(lambda x: type(layer).call.__wrapped__(layer, x), spec, autograph=False)
    assert stock(texts[:1]).shape[1] == 1, f"{MEND}, by deleting mend_time_distributed"


def test_that_is_the_only_patch_and_our_own_network_does_not_make_it(
    task_file, tmp_path, monkeypatch, eager
):
    own.tally()
    classes = {
        base for x in vars(keras.layers).values() if isinstance(x, type) for base in x.__mro__
    }
    patched = [
        (cls.__name__, name)
        for cls in classes
        for name, member in vars(cls).items()
        if inspect.isfunction(member) and member.__globals__["__name__"].startswith("dam_ibp")
    ]
    assert patched == [("TimeDistributed", "call")]

    monkeypatch.setattr(keras_internals, "mend_time_distributed", lambda: pytest.fail("patched"))
    importlib.reload(layers)
    flags = [f"--train_file={task_file}", f"--model_dir={tmp_path}", "--method=ibp", "--steps=1"]
    assert train.main([*flags, *toy.QUICK]) == 0
    keras.models.load_model(tmp_path / "model.keras")
