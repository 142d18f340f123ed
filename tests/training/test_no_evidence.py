"""--no_evidence_label against the plain reference, on literally shortened and exchanged text."""

import collections

import keras
import numpy as np
import pytest
from scipy.special import softmax

from dam_ibp.cli import train
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.no_evidence import NoEvidence
from dam_ibp.models.dam.training.trainable import objective
from dam_ibp.models.dam.training.validation import Validator
from dam_ibp.models.trainable import StepState
from tests import reference, toy
from tests.training import board, plain_bounds
from tests.training.test_objectives import Setting, hinge

ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)
CONFIG = DamConfig(no_evidence_label="Neutral", no_evidence_weight=2)


def weak_words(plain, premise, hypothesis, label):
    """By finite differences, in the paper's own notation."""
    pair, words = plain_bounds.Pair(plain, premise, hypothesis), premise.split()

    def faded(word):
        weights = 1 - 1e-6 * (np.arange(len(pair.b)) == word + 1)
        beta = softmax(pair.e + np.log(weights), 1) @ pair.b
        v1 = plain_bounds.feed(plain.g, np.hstack([pair.a, beta])).sum(0)
        features = plain_bounds.feed(plain.h, np.hstack([v1, weights @ pair.g]))
        return reference.log_odds(features @ plain.last[0] + plain.last[1], label)

    order = sorted(range(len(words)), key=faded, reverse=True)
    return [words[at] for at in sorted(order[: max(2 * len(words) // 3, 1)])]


def figures(setting, labels, config=CONFIG, **more):
    state = StepState(lambda: 1.0, keras.random.SeedGenerator(0))
    loss = objective(setting.network, config, state, labels=toy.LABELS)
    found = loss({**setting.batch, "label": np.array(labels, "int32"), **more})
    return {name: float(value) for name, value in found.items()}


def cost(setting, words, hypothesis):
    logits = setting.plain.logits(list(words), hypothesis.split())
    behind = hinge(np.delete(logits, NEUTRAL).max(), logits[NEUTRAL], 0.15)
    return behind + hinge(reference.log_odds(logits, NEUTRAL), margin=0)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_weak_words_should_give_the_class_at_a_low_confidence(seed):
    pairs = [("red dog", "a cat"), ("man outside", "dog runs"), ("dog", "cat")]
    setting = Setting(toy.classifier(seed), pairs)
    found = figures(setting, labels := [NEUTRAL, CONTRADICTION, NEUTRAL])
    weak = [weak_words(setting.plain, *pairs[at], labels[at]) for at in range(2)]
    costs = [cost(setting, weak[at], pairs[at][1]) for at in range(2)]
    assert found["no_evidence"] == pytest.approx(np.mean(costs), rel=1e-3) and min(costs) > 0
    assert found["loss"] == pytest.approx(found["nll"] + 2 * found["no_evidence"])


def test_an_entailment_should_not_survive_another_pairs_premise():
    classifier = toy.classifier(1)
    classifier.network.classify.bias.assign([30, 0, 0])
    setting = Setting(classifier, [("dog", "a dog"), ("man", "red cat")])
    logits = setting.plain.logits(["man"], ["a", "dog"])
    whole = hinge(logits[ENTAILMENT], logits[NEUTRAL], 0.15)
    wanted = whole + cost(setting, ["man"], "a dog") / 3
    found = figures(setting, [ENTAILMENT, CONTRADICTION])["no_evidence"]
    assert found == pytest.approx(wanted, rel=1e-3) and whole > 1
    edited = figures(setting, [ENTAILMENT, CONTRADICTION], edited=np.array([True, False]))
    assert edited["no_evidence"] == 0


def test_validation_counts_the_right_labels_that_survive(eager):
    classifier, random = toy.wavering(), np.random.default_rng(0)
    pairs = [
        tuple(" ".join(random.choice(toy.WORDS, size, replace=False)) for size in (5, 3))
        for _ in range(60)
    ]
    setting, held = Setting(classifier, pairs), collections.defaultdict(list)
    labels = np.argmax(setting.logits, 1)
    for at, (premise, hypothesis) in enumerate(pairs):
        weak = weak_words(setting.plain, premise, hypothesis, labels[at])
        other = pairs[at - 30][0].split()
        for name, words, classes in (
            ("kept_without_evidence", weak, (ENTAILMENT, CONTRADICTION)),
            ("kept_when_unrelated", other, (ENTAILMENT,)),
        ):
            if labels[at] in classes:
                said = setting.plain.logits(words, hypothesis.split()).argmax()
                held[name].append(said == labels[at])
    asked = NoEvidence.of(CONFIG, toy.LABELS)
    validate = Validator(setting.network.architecture, CONFIG, setting.encoded, asked)
    found = validate(setting.network.get_weights())
    for name, kept in held.items():
        assert 0 < found[name] == pytest.approx(np.mean(kept)) and not all(kept)


def test_the_command_plots_it_and_refuses_what_it_cannot_mean(task_file, tmp_path, capsys, eager):
    flags = [*toy.QUICK, "--steps=1", f"--model_dir={tmp_path / 'm'}"]
    texts = toy.write_pairs(tmp_path / "t.csv", [("good", "a"), ("bad", "b")], ("text", "label"))
    for data, label, message in (
        (task_file, "unsure", "must be one of entailment, neutral, contradiction, not 'unsure'"),
        (texts, "a", "--no_evidence_label needs pairs"),
    ):
        assert train.main([*flags, f"--train_file={data}", f"--no_evidence_label={label}"]) == 1
        assert message in capsys.readouterr().err
    flags += [f"--train_file={task_file}", "--no_evidence_label=neutral", "--side=hypothesis"]
    assert train.main(flags) == 0
    tags = {"validation/kept_without_evidence", "validation/kept_when_unrelated"}
    assert {"train/no_evidence", *tags} <= board.scalars(tmp_path / "m").keys()
