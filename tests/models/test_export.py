import dataclasses
import subprocess
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.data.examples import SINGLE
from dam_ibp.models.dam.export import export
from dam_ibp.models.external.function import FunctionClassifier
from tests import toy

PAIRS = [*toy.sentences(6, 9), ("It isn't a \N{SNOWMAN}.", "Unseen words")]
# The SavedModel runs before dam_ibp is imported, and so without it.
SERVER = """
import sys, keras, numpy as np, tensorflow as tf
inputs = dict(np.load("inputs.npz"))
served = tf.saved_model.load("served/1").signatures["serving_default"](**inputs)
assert "dam_ibp" not in sys.modules
sys.path.insert(0, sys.argv[1])
import dam_ibp.serving
np.savez("outputs.npz", keras=keras.models.load_model(sys.argv[2])(inputs), **served)
"""


def logits(model, examples):
    return np.array([list(result.logits.values()) for result in model.predict(examples)])


def test_a_saved_model_and_the_keras_file_give_the_predictions(tmp_path):
    model = dam_ibp.load(toy.SAVED / "model_v1")
    model.export(tmp_path / "served" / "1")
    np.savez(tmp_path / "inputs.npz", **model.encode(PAIRS))
    command = [sys.executable, "-c", SERVER, toy.ROOT, toy.SAVED / "model_v1" / "model.keras"]
    subprocess.run(command, cwd=tmp_path, check=True)
    outputs = np.load(tmp_path / "outputs.npz")
    for name in ("logits", "keras"):
        np.testing.assert_allclose(outputs[name], logits(model, PAIRS), rtol=1e-5, atol=1e-4)
    wanted = [result.probability for result in model.predict(PAIRS)]
    np.testing.assert_allclose(outputs["probabilities"].max(1), wanted, atol=1e-4)

    with pytest.raises(dam_ibp.InputError, match="exists already"):
        model.export(tmp_path / "served")
    assert [path.name for path in (tmp_path / "served").iterdir()] == ["1"]


@pytest.mark.parametrize("single", [False, True])
def test_onnx_runtime_gives_the_predictions(single, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    classifier, examples = toy.classifier(), PAIRS
    if single:
        classifier, examples = dataclasses.replace(classifier, inputs=SINGLE), dict(PAIRS).keys()
    model = dam_ibp.Model(classifier)
    model.export(tmp_path / "model.onnx", format="onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    wanted = logits(model, examples)
    for count in (1, len(examples)):
        [served] = session.run(["logits"], model.encode(list(examples)[:count]))
        np.testing.assert_allclose(served, wanted[:count], atol=1e-4)


def test_what_cannot_be_exported(tmp_path, monkeypatch):
    model, foreign = dam_ibp.Model(toy.classifier()), dam_ibp.Model(FunctionClassifier(len))
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    (tmp_path / "file").touch()
    for call, message in [
        (lambda: foreign.export(tmp_path / "out"), "cannot be exported"),
        (lambda: foreign.encode(PAIRS), "cannot be exported"),
        (lambda: model.export(tmp_path / "out", "tflite"), "'tflite'"),
        (lambda: model.export(tmp_path / "out", "onnx"), "onnx extra"),
        (lambda: model.export(tmp_path / "file" / "out"), "cannot be written"),
        (lambda: model.export(tmp_path / "m.onnx", "saved_model"), "no name for a SavedModel"),
        (lambda: model.export(tmp_path / "m.tflite"), "not exported"),
        (lambda: export(model.classifier, tmp_path / "m.ONNX"), "onnx extra"),
        (lambda: model.encode([]), "no examples"),
        (lambda: model.encode([("a", " ")]), "hypothesis is empty"),
    ]:
        with pytest.raises(dam_ibp.InputError, match=message):
            call()
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
