"""What a function's numbers are taken for: logits, one distribution, or independent labels."""

import functools

import numpy as np
import pytest
from scipy.special import expit, logit, softmax

import dam_ibp
from dam_ibp.models.external.function import FunctionClassifier
from tests import toy

TEXT = "you are maybe awful"
LABELS = ["toxic", "insult"]


def hedged(with_it, without):
    return lambda texts: [with_it if "maybe" in text else without for text in texts]


def named(function):
    return lambda texts: [
        [{"label": label, "score": score} for label, score in zip(LABELS, row, strict=True)]
        for row in function(texts)
    ]


def audit(function, texts=(TEXT,), labels=None, probabilities=None, **how):
    classifier = FunctionClassifier(function, labels, probabilities)
    classifier.label_by_label(**how)
    return dam_ibp.Model(classifier).verify(texts)


@pytest.mark.parametrize(
    "rows", [([0.4, 0.6], [0.1, 0.9]), ([0.7, 0.2], [0.9, 0.8]), ([0, 1], [1, 0]), (0.6, 0.9)]
)
def test_numbers_from_0_to_1_must_be_named(rows):
    with pytest.raises(dam_ibp.InputError, match="Say which they are"):
        audit(hedged(*rows))
    first = audit(hedged(*rows), probabilities=False)[0]
    assert list(first.logits.values())[-1] == np.ravel(rows[0])[-1]


@pytest.mark.parametrize("rows", [([1.0, 0], [2.0, 0]), ([0.3, 0], [0.6, 0])])
def test_logits_that_are_small_by_chance_need_no_word(rows):
    assert audit(hedged(*rows))[0].witness.confidence == rows[1][0]


def test_takes_probabilities():
    [result] = audit(hedged([0.2, 0.8], [0.2, 0.8]), probabilities=True)
    assert (result.prediction, result.reason) == ("1", "tie")
    assert result.confidence == pytest.approx(np.log(4))


@pytest.mark.parametrize("form", [lambda function: function, named])
@pytest.mark.parametrize("first", [[0.7, 0.15], [0.7, 0.3]])
def test_sigmoids_are_never_one_distribution(form, first):
    function = form(hedged(first, [0.97, 0.92]))
    with pytest.raises(dam_ibp.InputError, match=r"not one distribution.*--independent"):
        audit(function, labels=LABELS, probabilities=True)
    toxic, insult = audit(function, labels=LABELS, probabilities=True, independent=True)
    assert (toxic.prediction, toxic.witness.confidence) == ("toxic", pytest.approx(logit(0.97)))
    assert (insult.prediction, insult.witness) == ("not insult", None)


def test_thresholds_move_the_decision_and_labels_share_the_answers():
    asked = []

    def function(texts):
        asked.extend(texts)
        return [[2 - len(text) / 100, 2 - len(text) / 100] for text in texts]

    function.independent = True
    toxic, insult = audit(function, labels=LABELS, threshold="insult:0.9")
    assert (toxic.prediction, toxic.verdict) == ("toxic", "violated")
    assert (insult.prediction, insult.verdict) == ("not insult", "undecided")
    assert insult.confidence == pytest.approx(logit(0.9) - 1.81)
    assert insult.base_probability == pytest.approx(expit(-1.81))
    assert {text for text in asked if asked.count(text) > 1} == {TEXT, toxic.witness.text}


def test_a_single_score_is_a_yes_or_no():
    [result] = audit(hedged(-1.5, -3.0))
    assert (result.prediction, result.witness.confidence) == ("not positive", 3)
    assert audit(hedged(-1.5, -3.0), threshold=0.1)[0].prediction == "positive"


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"threshold": 0.3}, "is for independent labels"),
        ({"independent": True, "threshold": "rude:0.3"}, "must name labels of"),
        ({"independent": True, "threshold": 1}, "above 0 and below 1"),
        ({"independent": True, "threshold": "toxic:high"}, "above 0 and below 1"),
    ],
)
def test_bad_thresholds(how, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        audit(hedged([2, 0], [3, 0]), labels=LABELS, **how)


@pytest.mark.parametrize(
    "rounded",
    [
        lambda z: np.round(softmax([z, 0]), 4),
        lambda z: [p := np.float32(expit(z + 9)), 1 - p],
    ],
)
@pytest.mark.parametrize("logits", [(12, 14), (6, 12), (12, 6)])
def test_probabilities_that_reach_1_decide_nothing(rounded, logits):
    with pytest.warns(UserWarning, match="Return logits"):
        [result] = audit(hedged(*map(rounded, logits)), probabilities=True)
    assert (result.prediction, result.verdict, result.reason) == ("0", "undecided", "numerical")
    assert not result.confidence > 100


@pytest.mark.parametrize(
    "rows",
    [([0.9998, 0.0002], [0.9998, 0.0002]), ([0.9998, 0.0001, 0.0001], [0.9998, 0.0001, 0.0])],
)
def test_rounding_makes_neither_a_tie_nor_a_witness(rows):
    [result] = audit(hedged(*rows), probabilities=True)
    assert (result.verdict, result.reason) == ("undecided", "numerical")


def test_a_third_class_may_have_no_probability():
    [result] = audit(hedged([0.7, 0.3, 0], [0.9, 0.1, 0]), probabilities=True)
    assert result.witness.confidence == pytest.approx(np.log(9))


def test_what_pytorch_and_transformers_return():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def tensor(texts):
        rows = hedged([0.5, 0.25], [0.75, 0.25])(texts)
        return torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True)

    output = transformers.modeling_outputs.SequenceClassifierOutput
    assert audit(lambda texts: output(logits=tensor(texts)))[0].witness.confidence == 0.5
    for form in (lambda rows: rows, list, lambda rows: (rows, None)):
        [result] = audit(lambda texts, form=form: form(tensor(texts)), probabilities=False)
        assert result.witness.confidence == 0.5


def test_a_pipeline_reads_both_texts_of_a_pair(tmp_path):
    transformers = pytest.importorskip("transformers")
    pipeline = transformers.pipeline("text-classification", toy.transformer(tmp_path), top_k=None)
    pairs = [("the red dog runs", "a cat"), ("the red dog runs", "not outside")]
    wanted = [result.confidence for result in dam_ibp.load(f"hf:{tmp_path}").predict(pairs)]
    for function in (
        pipeline,
        functools.partial(pipeline, padding=True),
        lambda given: pipeline(given, padding=True),
        lambda given: pipeline([{"text": first, "text_pair": second} for first, second in given]),
    ):
        found = [result.confidence for result in dam_ibp.search(function, pairs, budget=4)]
        assert found == pytest.approx(wanted, abs=1e-4)


def test_zero_shot_scores_go_by_their_labels():
    def zero_shot(texts):
        orders = [LABELS if "maybe" in text else LABELS[::-1] for text in texts]
        return [{"labels": order, "scores": [0.8, 0.2]} for order in orders]

    for labels in (None, LABELS, LABELS[::-1]):
        [result] = dam_ibp.search(zero_shot, [TEXT], labels=labels, property="label")
        assert (result.prediction, result.witness.prediction) == ("toxic", "insult")


@pytest.mark.parametrize("independent", [False, True])
def test_a_zero_shot_pipeline_is_given_its_classes(tmp_path, independent):
    transformers = pytest.importorskip("transformers")
    saved = toy.transformer(tmp_path, label2id={name: n for n, name in enumerate(toy.LABELS)})
    pipeline = transformers.pipeline("zero-shot-classification", saved)
    with pytest.raises(dam_ibp.InputError, match="needs its classes"):
        dam_ibp.search(pipeline, ["a dog"])
    labels = ["red", "cat", "man"]
    own = pipeline("a dog", labels, multi_label=independent)
    found = dam_ibp.search(pipeline, ["a dog"], labels=labels, independent=independent, budget=4)
    scores = {each.output: expit(each.logits[each.output]) for each in found if independent}
    scores = scores or {label: np.exp(logit) for label, logit in found[0].logits.items()}
    assert scores == pytest.approx(dict(zip(own["labels"], own["scores"], strict=True)), abs=1e-5)
