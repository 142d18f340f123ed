import json
import shutil
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import evaluate, train
from dam_ibp.models import storage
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


def manifest(directory):
    return json.loads((directory / "model.json").read_text())


def test_guard_refit_and_prove(task_file, tmp_path, monkeypatch, capsys):
    files = [f"--train_file={task_file}", f"--validation_file={task_file}"]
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
    assert train.main([*flags, "--proved_share=0.8", "--short_share=1"]) == 0
    fit = manifest(tmp_path)["training"]["fit"]
    assert (first["ceiling"]["short"], manifest(tmp_path)["ceiling"]["short"]) == (1, 7)
    assert len(asked) == 1 and Checkpoint.load(tmp_path).step == 150
    assert 0.5 <= first["training"]["fit"]["proved"] < 0.8 <= fit["proved"]
    assert train.main([*flags, "--rate=2"]) == 1
    assert "--rate was 1.0" in capsys.readouterr().err

    outputs = [f"--{name}={tmp_path / name}" for name in ("summary", "report")]
    flags = [f"--model_dir={tmp_path}", f"--model={BASE}", f"--input={task_file}", *outputs]
    assert evaluate.main([*flags, "--verifier=ibp", "--min_certified_accuracy=0.999"]) == 3
    summary = json.loads((tmp_path / "summary").read_text())
    for name in ("accuracy", "proved", "certified_accuracy", "nll"):
        assert summary[name] == pytest.approx(fit[name], abs=1e-5), name
    assert evaluate.main([*flags, "--limit=30", "--shortest", "--budget=30"]) == 0


def test_a_stored_model_gives_the_same_results():
    wanted = json.loads((toy.SAVED / "guarded_v2_outputs.json").read_text())
    results = dam_ibp.load(SAVED, base=BASE).verify([row[:2] for row in toy.task(8, seed=1)])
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
def test_bad_flags(flags, message, task_file, tmp_path, capsys):
    given = [f"--train_file={task_file}", f"--model_dir={tmp_path}", *flags.split()]
    assert train.main([*FLAGS, *given]) in (1, 2)
    assert message in capsys.readouterr().err


def test_evidence_serves_a_transformer_with_its_classes_in_another_order(task_file, tmp_path):
    pytest.importorskip("transformers")
    labels = ("contradiction", "entailment", "neutral")
    folder, directory = toy.transformer(tmp_path / "bert", labels), tmp_path / "guarded"
    flags = [f"--model=hf:{folder}", f"--init_from={SAVED}", "--learning_rate=0", "--steps=1"]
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
