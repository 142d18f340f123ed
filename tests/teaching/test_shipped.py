"""`shipped_taught`. It needs the network once, for the word vectors."""

import dataclasses

import pytest

import dam_ibp
from dam_ibp.cli import command, train_flags
from dam_ibp.models import storage
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.stage import Stage
from tests import reference, toy

PAIRS = {
    ("a man is not wearing a hat", "a man is wearing a hat"): "contradiction",
    ("a girl plays the piano", "a girl plays the guitar"): "contradiction",
    ("two dogs run along the beach", "animals are outside"): "entailment",
}


@pytest.fixture(scope="module")
def model():
    return dam_ibp.load("shipped_taught")


def test_it_reads_one_word_edits_and_its_verdicts_are_those_of_brute_force(model):
    plain = reference.Reference(model.classifier)
    for (pair, label), result in zip(PAIRS.items(), model.verify([*PAIRS]), strict=True):
        nominal, reduced = plain.confidences(*map(str.split, pair))
        assert (result.prediction, result.confidence) == (label, pytest.approx(nominal, abs=1e-4))
        assert result.verdict == ("proved" if max(reduced.values()) < nominal else "violated")


def test_it_is_the_default_and_needs_its_evidence(model):
    assert dam_ibp.load().classifier.fingerprint() == model.classifier.fingerprint()
    for hypothesis in ("animals are outside", "a man is wearing a hat", "the cat is asleep"):
        found = model.predict([(word, hypothesis) for word in ("the", "a", "of", "is on the")])
        assert {result.prediction for result in found} == {"neutral"}


def test_a_run_that_began_when_the_name_meant_other_weights_goes_on(tmp_path, monkeypatch, eager):
    pairs = toy.write_pairs(tmp_path / "pairs.csv", toy.task(30))
    settings = {"method": "standard", "steps": 2, "validate_every": 1, "batch_size": 8}
    whole = dam_ibp.train(pairs, tmp_path / "whole", init_from="shipped_taught_v1", **settings)
    with monkeypatch.context() as patch:
        patch.setitem(storage.SHIPPED, "shipped_taught", "taught_v1")
        patch.setattr(Stage, "run", lambda stage, on_best, run=Stage.run: run(stage, on_best, 1))
        dam_ibp.train(pairs, tmp_path / "halves", init_from="shipped_taught", **settings)
    assert Checkpoint.load(tmp_path / "halves").step == 1
    halves = dam_ibp.train(pairs, tmp_path / "halves", init_from="shipped_taught", **settings)
    assert Checkpoint.load(tmp_path / "halves").step == 2
    assert halves.classifier.fingerprint() == whole.classifier.fingerprint()


def test_it_is_small_and_its_flagfile_has_the_flags_that_made_it(model):
    assert sum(path.stat().st_size for path in storage.locate("shipped_taught").iterdir()) < 5e6
    flagfile = f"--flagfile={toy.ROOT / 'flags/teach_snli_evidence.cfg'}"
    train_flags.define_teaching(values := train_flags.define())
    command.parse(values, [flagfile])
    flags, made = dataclasses.asdict(train_flags.read(values)[1]), model.classifier.training
    assert {name: flags[name] for name in made["flags"]} == made["flags"]
    taught = made["teaching"] | {"edits": made["teaching"]["model_labelled"]}
    for name in ("teacher", "edits", "teacher_share", "temperature"):
        assert values[name].value == taught[name]
