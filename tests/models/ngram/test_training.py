"""The attack that training makes, and whole runs of the command."""

import collections
import itertools
import json

import numpy as np
import pytest
from scipy import special

import dam_ibp
from dam_ibp.cli import evaluate, train
from dam_ibp.models.ngram import kernel
from dam_ibp.models.ngram.patterns import Patterns
from dam_ibp.models.ngram.training.attack import Aim, Attacker, Texts
from dam_ibp.models.ngram.training.config import NgramConfig, Threat
from dam_ibp.models.ngram.training.trainable import calibration
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.stage import Stage
from tests import plain_edits, toy
from tests.models.ngram import plain

TEXTS = ["ab not abba", "a", "", "bab a a ab"]
TABLE = {"a": ["ab", "b b"], "ab": ["bab", "not"]}
FLAGFILE = f"--flagfile={toy.ROOT / 'flags' / 'text.cfg'}"
TOPICS = {"weather": "rain snow sunny", "money": "bank card refund", "food": "pizza soup salad"}


def deletions(text, most):
    words = text.split()
    sizes = range(max(len(words) - most, min(len(words), 1)), len(words) + 1)
    return [" ".join(kept) for size in sizes for kept in itertools.combinations(words, size)]


@pytest.mark.parametrize(
    ("threat", "strings_of"),
    [
        (Threat("typo", 1), lambda text: plain_edits.typos(text, len(text) > 0, "abnot ")),
        (Threat("delete", 2), lambda text: deletions(text, 2)),
        (Threat("truncate", 2), lambda text: plain_edits.truncations(text, 2, text.split())),
        (Threat("substitute", 1), lambda text: plain_edits.substitutions(text, 1, TABLE)),
        (Threat("substitute", None), lambda text: plain_edits.substitutions(text, 9, TABLE)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_counts_of_a_batch_give_the_logits_of_its_worst_edits(threat, strings_of, seed):
    model, words = plain.random_model(seed, classes=3), [text.split() for text in TEXTS]
    weights, walker = model.classifier.weights, model.classifier.walker
    attacker = Attacker(collections.Counter(itertools.chain(*words)), TABLE, walker.automaton)
    texts, labels = Texts.of(words, attacker.numbers), np.array([0, 1, 2, 0])
    aim = Aim(labels, (labels + 1) % 3, np.zeros(4))
    both = Texts.joined([texts, attacker.worst(walker, texts, threat, aim)])
    rows, indices, counts = kernel.count_patterns(walker.automaton, attacker.strings, *both, 4)
    dense = np.zeros((8, len(rows)))
    dense[tuple(indices.T)] = counts
    own, changes = np.split(dense @ weights.table[rows] * weights.unit, 2)
    own += weights.bias * weights.unit
    assert own == pytest.approx(plain.logits(model, TEXTS))
    for text, edited, label, rival in zip(TEXTS, own + changes, labels, aim.rivals, strict=True):
        every = plain.logits(model, strings_of(text))
        worst = (every[:, rival] - every[:, label]).max()
        assert edited[rival] - edited[label] == pytest.approx(worst)


def test_calibration_undoes_a_factor_and_is_not_made_certain_by_a_few_rows():
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(4000, 3))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    assert calibration(4 * logits, labels) == pytest.approx(1 / 4, rel=0.1)
    easy = np.array([[1.0, 0], [0, 1]])
    assert special.softmax(easy[0] * calibration(easy, np.arange(2)))[0] < 0.9


def test_a_word_that_has_substitutes_is_in_no_pair():
    texts = [["not", "at", "all", "good"]]
    patterns = Patterns.commonest(texts, 1, 1, 99, runs=False, unpaired={"good"})
    assert patterns.strings == [" at ", " all ", " not ", " good ", " at all ", " not at "]


def test_two_classes_get_a_lower_loss_weight_unless_one_is_given():
    asked = [(2, ()), (3, ()), (2, ["loss_weight"])]
    assert [NgramConfig().for_data(("text",), *each).loss_weight for each in asked] == [2, 5, 5]


def teacher(texts):
    return [
        [3.0 * sum(w in text for w in words.split()) for words in TOPICS.values()] for text in texts
    ]


teacher.labels = list(TOPICS)


@pytest.fixture
def flags(tmp_path, eager):
    rows = [
        (f"{start} {word} {end}", topic)
        for topic, words in TOPICS.items()
        for start, word, end in itertools.product(["my", "any"], words.split(), ["now", "here"])
    ]
    rows.append(("snow " * 1100, "weather"))
    texts = toy.write_pairs(tmp_path / "texts.csv", rows, ("text", "label"))
    return [FLAGFILE, f"--train_file={texts}", "--batch_size=16", "--steps=12", "--max_tokens=9"]


def test_a_stopped_run_goes_on_to_the_same_model(flags, tmp_path, monkeypatch, capsys):
    flags.append("--validate_every=6")
    assert train.main([*flags, f"--model_dir={tmp_path / 'whole'}"]) == 0
    assert "robust accuracy" in capsys.readouterr().out
    with monkeypatch.context() as patch:
        patch.setattr(Stage, "run", lambda stage, on_best, run=Stage.run: run(stage, on_best, 6))
        train.main([*flags, f"--model_dir={tmp_path / 'halves'}"])
    assert Checkpoint.load(tmp_path / "halves").step == 6
    assert train.main([*flags, f"--model_dir={tmp_path / 'halves'}"]) == 0
    whole, halves = (Checkpoint.load(tmp_path / name).variables for name in ("whole", "halves"))
    assert all(map(np.array_equal, whole, halves)) and whole[0].any()
    assert not (tmp_path / "whole" / "vectors").exists()

    asked = [f"--model_dir={tmp_path / 'whole'}", f"--input={tmp_path / 'texts.csv'}"]
    assert evaluate.main([*asked, "--max_deletions=1", f"--output={tmp_path / 'out.jsonl'}"]) == 0
    records = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert {each["question"]["property"] for each in records} == {"label"}
    assert (len(records[-1]["text_tokens"]), records[-1]["verdict"]) == (1100, "proved")


def test_a_sweep_with_a_teacher_and_substitutes(flags, tmp_path):
    (tmp_path / "table.csv").write_text("word,replacement\nRain,drizzle\n")
    flags += ["--robust_to=substitute:all", f"--substitutes={tmp_path / 'table.csv'}"]
    flags += [f"--teacher=py:{__name__}:teacher", "--noprobabilities", "--edits=20"]
    flags += ["--sweep=grid", "--sweep_loss_weights=1,4", f"--model_dir={tmp_path / 'model'}"]
    assert train.main(flags) == 0
    assert len(json.loads((tmp_path / "model" / "sweep.json").read_text())["trials"]) == 2
    training = json.loads((tmp_path / "model" / "model.json").read_text())["training"]
    assert training["teaching"]["model_labelled"] == 20
    assert sorted(dam_ibp.load(tmp_path / "model").labels) == sorted(TOPICS)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--robust_to=typos:1", "list some of delete, truncate, typo, substitute"),
        ("--robust_to=typo", "needs a number from 1 to 16 after typo"),
        ("--robust_to=substitute:1", "need each other"),
        ("--embeddings=random", "not a setting of --kind=ngram"),
        ("--min_count=100000 --min_pair_count=0", "nothing to learn from"),
        (f"--train_file={toy.SAVED / 'pairs.csv'}", "these are pairs"),
    ],
)
def test_what_cannot_be_trained_is_refused(flag, cause, flags, tmp_path, capsys):
    assert train.main([*flags, *flag.split(), f"--model_dir={tmp_path / 'model'}"])
    assert cause in capsys.readouterr().err
