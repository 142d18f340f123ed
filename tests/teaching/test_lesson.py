import dataclasses
import json
import re
import sys
import types

import numpy as np
import pytest
from scipy.special import expit, log_softmax
from sklearn.metrics import roc_auc_score

import dam_ibp
from dam_ibp.cli import train
from dam_ibp.data.examples import PAIR, SINGLE, Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vectors import RandomVectors
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.trainable import DamTrainable
from dam_ibp.models.trainable import StepState, TrainingData
from dam_ibp.teaching import lesson
from dam_ibp.teaching.config import TeachingConfig
from tests import toy

NAME = "py:a_teacher:score"
TRAINING = DamConfig(embeddings="random", max_tokens=8)
FLAGS = ["--flagfile=flags/teach.cfg", *toy.QUICK, "--steps=4", "--model_dir=model"]


def reviews(*nouns):
    return [
        Example((f"the {noun} is {word}",), label)
        for noun in nouns
        for word, label in (("good", "positive"), ("bad", "negative"))
    ]


DATA = TrainingData(
    reviews("film", "plot", "cast"),
    reviews(*(f"secret{n}" for n in range(10))),
    ("negative", "positive"),
    SINGLE,
    {},
)


@pytest.fixture
def score(monkeypatch, tmp_path):
    """A teacher whose classes are in another order and spelling than the data's."""

    def score(texts):
        score.asked += texts
        lead = [score.weight * (text.count("good") - text.count("bad")) for text in texts]
        lead = np.where([text == "???" for text in texts], np.nan, lead)
        return np.stack([lead, -lead], 1)

    score.labels, score.probabilities, score.weight, score.asked = (
        ["POSITIVE", "Negative"],
        False,
        3,
        [],
    )
    monkeypatch.setitem(sys.modules, "a_teacher", types.SimpleNamespace(score=score))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    return score


def prepare(directory, unlabelled=(), data=DATA, **settings):
    config = TeachingConfig(NAME, **{"edits": 30, **settings})
    return lesson.prepare(config, data, [Example((t,)) for t in unlabelled], TRAINING, directory)


def taught(made):
    return {example.texts[0]: example.label for example in made.data.train[len(DATA.train) :]}


def test_the_teachers_probabilities_join_the_given_labels(score, tmp_path):
    made = prepare(tmp_path, ["a good story", "a story", "bad , " * 4 + "good " * 9], temperature=4)
    assert made.data.train[:6] == DATA.train and made.data.validation == DATA.validation
    labels, (targets, phrases) = taught(made), made.data.taught
    assert labels["a good story"] == "positive"
    assert labels["bad , bad , bad , bad ,"] == "negative"  # what the student will read of it
    assert len(labels) == made.model_labelled == 3 + phrases > 8
    leads = [text.count("good") - text.count("bad") for text in labels]
    assert targets[:, 1] == pytest.approx([1, 0] * 3 + [*expit(score.weight * np.array(leads) / 2)])


def test_a_share_of_a_labelled_rows_target_is_the_teachers_if_it_can_read_it(score, tmp_path):
    rows = [*DATA.train, Example(("good",), "negative"), Example(("???",), "positive")]
    made = prepare(tmp_path, data=DATA._replace(train=rows), temperature=6, teacher_share=0.25)
    assert made.data.train[:8] == rows
    good, bad = 0.25 * expit(1), 0.25 * expit(-1)
    assert made.data.taught.targets[4:8, 1] == pytest.approx([0.75 + good, bad, good, 1])


def test_the_loss_is_on_those_probabilities_and_phrases_are_for_the_warm_up(score, tmp_path, eager):
    data = prepare(tmp_path, ["a good story"], temperature=6).data
    trainable = DamTrainable(TRAINING)
    trainable.read(data, RandomVectors.of_size(8))

    def first_batch(method):
        config = dataclasses.replace(TRAINING, method=method, batch_size=len(data.train), units=4)
        return config, next(iter(trainable.batches(config, 0, 1)))

    _, batch = first_batch("worst_deletions")
    assert np.unique(batch["target"][:, 1]).tolist() == pytest.approx([0, expit(1), 1])
    config, batch = first_batch("standard")
    assert 0.5 in batch["target"].numpy()
    assert batch["edited"].numpy().sum() == data.taught.edits
    network = trainable.network(config := dataclasses.replace(config, dropout=0))
    found = trainable.loss(network, config, StepState(lambda: 1.0, None))(batch)["nll"]
    logits = network({**batch, "vectors": trainable.train.vectors[batch["ids"][1:] - 1]}).numpy()
    expected = -(batch["target"].numpy() * log_softmax(logits, 1)).sum(1).mean()
    assert float(found) == pytest.approx(expected)


def test_nothing_is_made_of_a_validation_row(score, tmp_path):
    made = prepare(tmp_path, ["The  SECRET3 is good", "so good"])
    assert "so good" in taught(made) and "secret" not in " ".join(taught(made)).lower()


def test_a_held_out_premise_is_not_taught_with_another_hypothesis(tmp_path):
    rows = [Example(row[:2], row[2]) for row in toy.task(20)]
    data = TrainingData(rows, [Example(("red , not a", "cat"), "neutral")], toy.LABELS, PAIR, {})
    config = TeachingConfig(f"hf:{toy.transformer(tmp_path / 'bert')}")
    unlabelled = [Example(("Red, not a", "dog")), Example(("outside", "dog"))]
    made = lesson.prepare(config, data, unlabelled, TRAINING, tmp_path)
    assert made.data.train[20].texts == ("outside", "dog") and made.model_labelled == 1 + 42
    assert not any("," in tokenize(example.texts[0]) for example in made.data.train)


def test_a_teacher_in_bfloat16_gives_nearly_the_same_labels_and_keeps_its_own(tmp_path, logged):
    rows = [Example(row[:2], row[2]) for row in toy.task(12)]
    data = TrainingData(rows[2:], rows[:2], toy.LABELS, PAIR, {})
    name = f"hf:{toy.transformer(tmp_path / 'bert')}"
    exact, quick = (
        lesson.prepare(TeachingConfig(name, teacher_bfloat16=half), data, [], TRAINING, tmp_path)
        for half in (False, True)
    )
    assert 0 < abs(quick.data.taught.targets - exact.data.taught.targets).max() < 0.1
    assert len([*tmp_path.glob("answers-*.npz")]) == 2 and not quick.teacher.model.provable
    logged.clear()
    lesson.prepare(quick.config, data, [], TRAINING, tmp_path)
    assert "adding" in logged.text and "still to read" not in logged.text


def test_a_deberta_teacher_skips_only_distances_that_do_not_occur():
    import torch
    import transformers

    from dam_ibp.models.external.bfloat16 import _skip_far_distances

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 50}
    config = transformers.DebertaV2Config(
        **sizes,
        num_hidden_layers=2,
        initializer_range=1.0,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["c2p", "p2c"],
    )
    model = transformers.DebertaV2Model(config).eval()
    texts = [torch.randint(50, (2, tokens)) for tokens in (1, 5, 8, 9, 40, 3)]
    before = [model(ids)[0] for ids in texts]
    _skip_far_distances(model.encoder)
    torch.testing.assert_close([model(ids)[0] for ids in texts], before)
    assert len(model.encoder.get_rel_embedding()) == 6


def test_runs_share_a_functions_answers_if_asked_and_until_it_changes(score, tmp_path):
    def run(name, reuse=True):
        score.asked.clear()
        return prepare(
            tmp_path / name, edits=100, answers_dir="shared", data=data, reuse_answers=reuse
        )

    data = DATA._replace(train=reviews(*"abcdefghijklmnopqrst"))
    first, asked = run("first"), len(score.asked)
    assert run("second").data.train == first.data.train and len(score.asked) == asked - 120 + 64
    assert run("unasked", False).data.train == first.data.train and len(score.asked) == asked
    score.weight = 0.05
    assert run("third").data.taught.targets[40:].max() < 0.6
    assert first.data.taught.targets[40:].max() > 0.9


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"labels": ["good", "bad"]}, "classes good, bad, and the data has negative, positive"),
        ({"labels": None}, "Name its scores in order"),
        ({"labels": ["negative", "positive"]}, "100% if its scores stood for positive, negative"),
        ({"independent": True}, "independent labels"),
        ({"weight": np.nan}, "no finite score"),
    ],
)
def test_a_teacher_of_other_classes_stops_the_run_early(attributes, message, score, tmp_path):
    vars(score).update(attributes)
    with pytest.raises(InputError, match=message):
        prepare(tmp_path)
    assert all("secret" in text for text in score.asked)


def write_reviews(folder):
    rows = [(*example.texts, example.label) for example in DATA.train]
    toy.write_pairs(folder / "train.csv", [*rows, ("good fun", "")], ("text", "label"))
    rows = [(*example.texts, example.label) for example in DATA.validation]
    toy.write_pairs(folder / "held.csv", [*rows, ("good , but", "negative")], ("text", "label"))
    (folder / "more.txt").write_text("so bad\nvery good\n")
    return [*FLAGS, "--train_file=train.csv", "--validation_file=held.csv"]


def test_one_command_gives_a_model_and_the_table(score, tmp_path, capsys, eager):
    flags = [*write_reviews(tmp_path), f"--teacher={NAME}", "--noprobabilities"]
    flags += ["--unlabelled_file=more.txt", "--unlabelled_columns=text", "--edits=0"]
    assert train.main(flags) == 0
    out, err = capsys.readouterr()
    assert "adding 3 model-labelled texts" in err
    record = json.loads((tmp_path / "model" / "model.json").read_text())["training"]["teaching"]
    assert (record["teacher"], record["labelled"], record["model_labelled"]) == (NAME, 6, 3)

    texts, gold = zip(
        *(e[:2] for e in [*DATA.validation, (["good , but"], "negative")]), strict=True
    )
    results = dam_ibp.load("model").verify([text for [text] in texts], budget=2000)
    correct = np.array([result.prediction for result in results]) == gold
    certified = correct & [result.verdict == "proved" for result in results]
    agrees = [*correct[:-1], not correct[-1]]
    rows = {name: cells for name, *cells in (re.split("  +", line) for line in out.splitlines())}
    assert rows["accuracy"] == [f"{correct.mean():.1%}", "95.2%"]
    assert rows["agreement with the teacher"] == [f"{np.mean(agrees):.1%}", "100.0%"]
    assert rows["certified accuracy"] == [f"{certified.mean():.1%} of 21", "not verified"]
    auroc = roc_auc_score(correct, [result.confidence for result in results])
    assert rows["AUROC"] == [f"{auroc:.3f}", "0.500"]

    assert train.main([*flags, "--reuse_answers"]) == 0
    assert "going on" in capsys.readouterr().err
    score.asked.clear()
    assert train.main([*flags, "--edits=5"]) == 1
    assert "--edits was 0" in capsys.readouterr().err and len(score.asked) == 16
    assert train.main(write_reviews(tmp_path)) == 1
    assert "teacher model has changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--unlabelled_file=more.txt", 2, "--unlabelled_file needs --teacher"),
        (f"--teacher={NAME} --temperature=0", 2, "--temperature must be above 0"),
        (f"--teacher={NAME} --teacher_share=2", 2, "--teacher_share must be from 0 to 1"),
        (f"--teacher={NAME} --teacher_bfloat16", 2, "needs --teacher=hf:"),
        ("--teacher=bert", 2, "must be hf:NAME_OR_FOLDER or py:"),
        (f"--teacher={NAME} --kind=guarded", 2, "cannot be taught"),
        (f"--teacher={NAME} --unlabelled_file=none.csv", 1, "none.csv"),
        (f"--teacher={NAME} --unlabelled_file=more.txt", 1, "--unlabelled_columns=text"),
    ],
)
def test_bad_flags_are_one_clear_message(flags, code, message, score, tmp_path, capsys):
    assert train.main([*write_reviews(tmp_path), *flags.split()]) == code
    assert message in capsys.readouterr().err.splitlines()[-1] and not score.asked
