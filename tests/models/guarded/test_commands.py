import hashlib
import json
import shutil
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import evaluate, train
from dam_ibp.data.examples import Example
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models import storage
from dam_ibp.models.external.answers import remembered_logits
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.training.checkpoint import Checkpoint
from tests import reference, toy
from tests.models.guarded import plain

BASE = "py:guard_base:predict"
SAVED = toy.SAVED / "guarded_v2"
FLAGS = ["--flagfile=flags/guard.cfg", *toy.QUICK, "--validate_every=50"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(toy.SAVED)
    monkeypatch.delitem(sys.modules, "guard_base", raising=False)


@pytest.fixture(scope="module")
def held_out(tmp_path_factory):
    return toy.write_pairs(tmp_path_factory.mktemp("data") / "new.csv", toy.task(400, seed=1))


def manifest(directory):
    return json.loads((directory / "model.json").read_text())


def test_guard_refit_and_prove(task_file, held_out, tmp_path, monkeypatch, capsys):
    files = [f"--train_file={task_file}", f"--validation_file={held_out}"]
    flags = [*FLAGS, *files, f"--model={BASE}", f"--model_dir={tmp_path}", "--steps=150"]
    assert train.main([*flags, "--proved_share=0.5"]) == 0
    first = manifest(tmp_path)
    assert first["labels"] == ["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]
    assert first["training"]["validation"]["accuracy"] > 0.9
    assert list((tmp_path / "logs").glob("events*")) and not list(tmp_path.rglob("*.py"))

    # Another share is fitted without training, and without the base model's pass.
    module, asked = sys.modules["guard_base"], []
    function = module.predict
    monkeypatch.setattr(module, "predict", lambda pairs: asked.extend(pairs) or function(pairs))
    module.predict.labels = function.labels
    assert train.main([*flags, "--proved_share=0.8", "--short_share=1", "--reuse_answers"]) == 0
    fit = manifest(tmp_path)["training"]["fit"]
    assert (first["ceiling"]["short"], manifest(tmp_path)["ceiling"]["short"]) == (1, 7)
    assert len(asked) < 100 and Checkpoint.load(tmp_path).step == 150
    assert 0.5 <= first["training"]["fit"]["proved"] < 0.8 <= fit["proved"]
    assert train.main([*flags, "--rate=2"]) == 1
    assert "--rate was 1.0" in capsys.readouterr().err

    outputs = [f"--{name}={tmp_path / name}" for name in ("summary", "report")]
    flags = [f"--model_dir={tmp_path}", f"--model={BASE}", f"--input={held_out}", *outputs]
    assert evaluate.main([*flags, "--verifier=ibp", "--min_certified_accuracy=0.999"]) == 3
    summary = json.loads((tmp_path / "summary").read_text())
    for name in ("accuracy", "proved", "certified_accuracy", "nll"):
        assert summary[name] == pytest.approx(fit[name], abs=1e-5), name
    assert evaluate.main([*flags, "--limit=30", "--shortest", "--budget=30"]) == 0

    model = dam_ibp.load(tmp_path, base=BASE)
    assert model.predict([("a dog " * 7, "a dog runs")])
    with pytest.raises(dam_ibp.InputError, match=r"premise has 15 words, far more .* takes 14"):
        model.predict([("a dog " * 7 + "runs", "a dog runs")])


def test_answers_are_not_reused_once_a_functions_weights_have_changed(tmp_path):
    examples, weight = [Example(row[:2]) for row in toy.task(100)], [2.0]
    function = FunctionClassifier(lambda pairs: [[weight[0], 0]] * len(pairs), ["yes", "no"])
    assert (remembered_logits(function, examples, tmp_path / "kept.npz")[:, 0] == 2).all()
    weight[0] = 3.0
    assert (remembered_logits(function, examples, tmp_path / "kept.npz")[:, 0] == 3).all()


@pytest.mark.parametrize(
    ("validation", "flags", "message"),
    [
        (None, [], "Give a --validation_file"),
        (toy.task(400)[:200], [], "200 of the 200 validation examples are in the training data"),
        (toy.task(100, seed=1), [], "a guard needs 30"),
        (toy.task(400, seed=1), ["--min_error_share=0.3"], "as if it had been trained on them"),
    ],
)
def test_a_fit_that_would_mislead_stops_before_training(
    validation, flags, message, task_file, tmp_path, capsys
):
    if validation:
        flags = [*flags, f"--validation_file={toy.write_pairs(tmp_path / 'v.csv', validation)}"]
    given = [f"--model={BASE}", f"--train_file={task_file}", f"--model_dir={tmp_path / 'run'}"]
    assert train.main([*FLAGS, *flags, *given]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.rglob("checkpoint*"))


@pytest.mark.parametrize(("version", "max_words"), [(2, (96, 96)), (3, (14, 8))])
def test_a_stored_model_gives_the_same_results(version, max_words):
    model = storage.load(toy.SAVED / f"guarded_v{version}", BASE)
    assert model.max_words == max_words
    wanted = json.loads((toy.SAVED / "guarded_v2_outputs.json").read_text())
    results = dam_ibp.Model(model).verify([row[:2] for row in toy.task(8, seed=1)])
    assert [result.verdict for result in results] == wanted["verdicts"]
    assert [result.confidence for result in results] == pytest.approx(wanted["confidences"])


def test_a_directory_runs_no_code_and_takes_no_other_base(tmp_path, monkeypatch):
    with pytest.raises(dam_ibp.InputError, match=f"name it again: --model={BASE}"):
        dam_ibp.load(SAVED)
    assert "guard_base" not in sys.modules
    (tmp_path / "guard_base.py").write_text((toy.SAVED / "guard_base.py").read_text() + "# later\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(
        dam_ibp.InputError, match="was fitted to py:guard_base:predict with the hash"
    ):
        dam_ibp.load(SAVED, base=BASE)
    with pytest.raises(dam_ibp.InputError, match="is not a guarded model"):
        dam_ibp.load(toy.SAVED / "model_v1", base=BASE)


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("ceiling", {"rate": -1}),
        ("ceiling", {"evidence_scale": [1, -1, 1]}),
        ("ceiling", {"base_offset": [0, 0]}),
        ("ceiling", {"evidence_offset": [0, "inf", 0]}),
        ("ceiling", {"short": 0}),
        ("base", {"name": None}),
    ],
)
def test_a_damaged_manifest(field, change, tmp_path):
    directory, record = shutil.copytree(SAVED, tmp_path / "copy"), manifest(SAVED)
    record[field] |= change
    (directory / "model.json").write_text(json.dumps(record))
    with pytest.raises(dam_ibp.InputError, match=r"model\.json: is damaged"):
        dam_ibp.load(directory, base=BASE)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--model must name"),
        (f"--model={BASE} --rate=0", "--rate must be above 0"),
        (f"--model={BASE} --method=ibp", "is not a setting of --kind=guarded"),
        (f"--model={BASE} --sweep=grid", "no loss weight"),
        (f"--model={BASE} --init_from={toy.SAVED / 'model_v1'}", "is not a guarded model"),
        (f"--model={BASE} --init_from={SAVED} --side=hypothesis", "guards a premise"),
        (f"--model={BASE} --rename_labels=neutral:maybe", '"maybe" is not one of the classes'),
    ],
)
def test_bad_flags(flags, message, task_file, held_out, tmp_path, capsys):
    given = [f"--train_file={task_file}", f"--model_dir={tmp_path}", *flags.split()]
    assert train.main([*FLAGS, *given, f"--validation_file={held_out}"]) in (1, 2)
    assert message in capsys.readouterr().err


def test_evidence_serves_a_transformer_with_its_classes_in_another_order(
    task_file, held_out, tmp_path
):
    pytest.importorskip("transformers")
    labels = ("contradiction", "entailment", "neutral")
    folder, directory = toy.transformer(tmp_path / "bert", labels), tmp_path / "guarded"
    flags = [f"--model=hf:{folder}", f"--init_from={SAVED}", "--learning_rate=0", "--steps=1"]
    flags.append(f"--validation_file={held_out}")
    assert (
        train.main([*FLAGS, *flags, f"--train_file={task_file}", f"--model_dir={directory}"]) == 0
    )
    old, new, pairs = storage.load(SAVED, BASE), storage.load(directory), toy.sentences(5, 5)
    assert new.labels == labels
    np.testing.assert_allclose(new.evidence(pairs)[0], old.evidence(pairs)[0][:, [2, 0, 1]])

    moved = folder.rename(tmp_path / "moved")
    assert storage.load(directory, f"hf:{moved}").fingerprint() == new.fingerprint()
    toy.transformer(folder, labels, hidden_act="relu")
    with pytest.raises(dam_ibp.InputError, match="Guard that model anew"):
        dam_ibp.load(directory)

    tokenizer = json.loads((moved / "tokenizer.json").read_text())
    (moved / "tokenizer.json").write_text(json.dumps(tokenizer | {"normalizer": None}))
    with pytest.raises(dam_ibp.InputError, match="another tokenizer"):
        dam_ibp.load(directory, base=f"hf:{moved}")


def test_version_2_pins_every_weights_file_of_a_folder(tmp_path):
    pytest.importorskip("transformers")
    folder = toy.transformer(tmp_path / "bert", manifest(SAVED)["labels"])
    shutil.copy(folder / "model.safetensors", folder / "spare.safetensors")
    names = ("config.json", "tokenizer_config.json", "model.safetensors", "spare.safetensors")
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    parts = [*(file_sha256(folder / name) for name in names), sorted(vocabulary.items())]
    directory, record = shutil.copytree(SAVED, tmp_path / "copy"), manifest(SAVED)
    sha256 = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    record["base"] |= {"name": f"hf:{folder}", "sha256": sha256}
    (directory / "model.json").write_text(json.dumps(record))
    assert dam_ibp.load(directory).labels == tuple(record["labels"])


def test_the_shipped_model_against_brute_force():
    """Needs the network once, for the base model and the word vectors."""
    pytest.importorskip("transformers")
    model = storage.load("shipped_guarded")
    pairs = [("A man is not swimming", "A man is swimming"), ("Two dogs run outside", "Dogs move")]
    results = dam_ibp.Model(model).verify(pairs)
    assert [result.prediction for result in results] == ["contradiction", "entailment"]
    for (premise, hypothesis), result in zip(pairs, results, strict=True):
        words, target = premise.split(), model.labels.index(result.prediction)
        assert result.reason == "bound"
        for gone in reference.deletions([False] * len(words)):
            shorter = (" ".join(np.delete(words, gone)), hypothesis)
            assert (
                plain.confidence(model, shorter, target) <= result.upper_bound < result.confidence
            )
    assert sum(path.stat().st_size for path in storage.locate("shipped_guarded").iterdir()) < 5e6
