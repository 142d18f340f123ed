"""The passes in NumPy, held to the Keras network and to each other."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import dam_ibp
from dam_ibp.api import Model
from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models.dam import first_pass, intervals, keras_pass, shapes
from dam_ibp.models.dam.kernel import forward
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from tests import reference, toy

PAIRS = toy.sentences(12, 7)
EXAMPLES = [Example(pair, row=row) for row, pair in enumerate(PAIRS)]


@pytest.fixture(scope="module")
def classifier():
    return toy.classifier(3, 0.7, counting=1.5)


def encoded(classifier, options):
    found = (each for batch in classifier.encode(EXAMPLES, options) for each in batch)
    return sorted(found, key=lambda each: each.example.row)


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"max_deletions": 1, "protect": ("a", "dog")},
        {"max_deletions": 3, "side": "hypothesis", "fold": False},
    ],
    ids=str,
)
def test_the_bound_and_the_logits_are_those_of_keras(classifier, setting):
    ours, theirs = (encoded(classifier, Options(name, **setting)) for name in ("complete", "tight"))
    uppers = []
    for pair in zip(ours, theirs, strict=True):
        # The error is infinite unless the logits of Keras are within it.
        assert pair[1].full.error < 1e-9
        stays = pair[0].protected(setting.get("protect", ()))
        if (reductions := Reductions.allowed(stays, setting.get("max_deletions"))).sizes:
            uppers.append([each.bounds(no_rise(each.full), reductions).upper for each in pair])
    assert len(uppers) > 6
    np.testing.assert_allclose(*np.transpose(uppers), rtol=0, atol=1e-8)


def test_logits_of_many_strings_come_in_order_with_their_errors(classifier, monkeypatch):
    monkeypatch.setattr(shapes, "_BLOCK_WORDS", 6)
    monkeypatch.setattr(shapes, "_GROUP_WORDS", 20)
    pairs = [*toy.sentences(60, 3), ("they do n't swim", "a dgo"), ("", "a dog")]
    values, error = classifier.logits_of([Example(pair) for pair in pairs])
    plain = reference.Reference(classifier)
    wanted = [plain.logits(*map(tokenize, pair)) for pair in pairs]
    assert (np.abs(values - wanted).max(1) <= error).all() and error.max() < 1e-9


def shifted(function):
    def wrong(*arguments):
        found = function(*arguments)
        return (found[0] + 1e-6, *found[1:]) if isinstance(found, tuple) else found + 1e-6

    return wrong


@pytest.mark.parametrize(
    ("module", "name"), [(first_pass, "softmax"), (intervals, "softplus"), (forward, "_forward")]
)
def test_a_fault_in_one_pass_is_caught_by_another(classifier, module, name, monkeypatch):
    pairs = [pair for pair in PAIRS if " " in pair[0]]
    assert "numerical" not in {each.reason for each in Model(classifier).verify(pairs)}
    monkeypatch.setattr(module, name, shifted(getattr(module, name)))
    reasons = {each.reason for each in Model(classifier).verify(pairs)}
    # The kernel has no part in a proof by the interval bound.
    assert reasons - ({"bound"} if module is forward else set()) == {"numerical"}
    assert np.isinf(classifier.logits_of(EXAMPLES).error).all() == (module is not forward)


def test_a_gpu_runs_the_keras_pass_for_any_verifier(monkeypatch):
    model, devices, place = Model(toy.classifier()), [], keras_pass.tf.device
    on_the_cpu = [each.verdict for each in model.verify(PAIRS)]
    with pytest.raises(dam_ibp.InputError, match="no device gpu:99"):
        model.classifier.use_device("gpu:99")
    monkeypatch.setattr(keras_pass.tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr(keras_pass.tf, "device", lambda name: devices.append(name) or place("cpu"))
    model.classifier.use_device("gpu")
    assert [each.verdict for each in model.verify(PAIRS)] == on_the_cpu
    devices.clear()
    model.predict(PAIRS)
    assert "gpu" in devices


def test_many_small_calls_come_to_be_traced_and_give_the_same_results(monkeypatch):
    pairs = toy.sentences(4, 6)
    monkeypatch.setattr(keras_pass, "_WORTH_TRACING", 2 * len(pairs))
    trace, model = keras_pass.KerasPass._trace, Model(toy.classifier())
    with mock.patch.object(keras_pass.KerasPass, "_trace", autospec=True) as traced:
        traced.side_effect = trace
        eager = [each.upper_bound for each in model.verify(pairs, verifier="ibp")]
        assert traced.call_count == 0
        for _ in range(2):
            again = [each.upper_bound for each in model.verify(pairs, verifier="ibp")]
            assert again == pytest.approx(eager) and traced.call_count == 1


LEAN = """
import sys
import dam_ibp
from dam_ibp.models import manifest
from dam_ibp.models.guarded.storage import load_evidence
from tests.toy import SAVED

model = dam_ibp.load(SAVED / "model_v1")
model.predict([("they do n't swim", "a dog")])
model.classifier.fingerprint()
evidence, _ = load_evidence(SAVED / "guarded_v3", manifest.read(SAVED / "guarded_v3"))
evidence([("a dog runs", "a dog")])
assert "numba" not in sys.modules
model.verify([("a red dog runs to the man outside", "a dog")], explain=True)
assert {"numba", "tensorflow", "keras"} & sys.modules.keys() == {"numba"}
"""


def test_answers_need_no_tensorflow_and_predictions_no_numba():
    subprocess.run([sys.executable, "-c", LEAN], cwd=toy.ROOT, check=True)
