"""`shipped_taught`. It needs the network once, for the word vectors."""

import dataclasses

import pytest

import dam_ibp
from dam_ibp.cli import command, train, train_flags
from dam_ibp.models import storage
from dam_ibp.training import directory
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.data import read_data
from dam_ibp.training.run import open_run
from tests import reference, toy

PAIRS = {
    ("a man is not wearing a hat", "a man is wearing a hat"): "contradiction",
    ("a girl plays the piano", "a girl plays the guitar"): "contradiction",
    ("two dogs run along the beach", "animals are outside"): "entailment",
}


def parsed(flags):
    train_flags.define_teaching(values := train_flags.define())
    command.parse(values, flags)
    return values


@pytest.fixture(scope="module")
def model():
    return dam_ibp.load("shipped_taught")


def test_it_reads_one_word_edits_and_its_verdicts_are_those_of_brute_force(model):
    plain = reference.Reference(model.classifier)
    for (pair, label), result in zip(PAIRS.items(), model.verify([*PAIRS]), strict=True):
        nominal, reduced = plain.confidences(*map(str.split, pair))
        assert (result.prediction, result.confidence) == (label, pytest.approx(nominal, abs=1e-4))
        assert result.verdict == ("proved" if max(reduced.values()) < nominal else "violated")


def test_it_is_small_and_its_flagfile_has_the_flags_that_made_it(model):
    assert sum(path.stat().st_size for path in storage.locate("shipped_taught").iterdir()) < 5e6
    flagfile = f"--flagfile={toy.ROOT / 'flags/teach_snli_certified.cfg'}"
    values = parsed([flagfile])
    flags, made = dataclasses.asdict(train_flags.read(values)[1]), model.classifier.training
    assert {name: flags[name] for name in made["flags"]} == made["flags"] | {"init_from": "shipped"}
    taught = made["teaching"] | {"edits": made["teaching"]["model_labelled"]}
    for name in ("teacher", "edits", "teacher_share"):
        assert values[name].value == taught[name]


def test_it_is_the_default():
    assert storage.locate(None) == storage.locate("shipped_taught") != storage.locate("shipped")


def test_a_run_that_began_from_its_earlier_weights_goes_on(task_file, tmp_path, capsys, eager):
    flags = [*toy.QUICK, f"--train_file={task_file}", f"--model_dir={tmp_path}", "--steps=2"]
    flags += ["--init_from=shipped_taught", "--validate_every=1"]
    source, config, _ = train_flags.read(parsed(flags))
    with open_run(read_data(source), config, tmp_path) as run:
        run.last_stage(config, tmp_path).run(until=1)
    record, [earlier] = directory.FORMAT.read(tmp_path / "run.json"), storage.REPLACED
    for start, code in (("0" * 64, 1), (earlier, 0)):
        record["settings"]["init_from"] = start
        directory.FORMAT.write(tmp_path / "run.json", record)
        assert train.main(flags) == code
    assert "going on" in capsys.readouterr().err and Checkpoint.load(tmp_path).step == 2
