"""A scikit-learn pipeline is audited as its own `predict` decides."""

import sys
import types

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import dam_ibp

TRAINING = ["good fun film", "good plot", "bad dull film", "bad plot", "fair film", "fair long cut"]
TWO, THREE = [7, 7, 3, 3, 3, 3], ["up", "up", "down", "down", "level", "level"]
TEXTS = ["good fun good", "good fun bad", "bad dull film", "fair long fun"]


def fitted(estimator, labels=THREE):
    return make_pipeline(TfidfVectorizer(), estimator).fit(TRAINING, labels)


@pytest.mark.parametrize("labels", [TWO, THREE])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(C=30),
        LinearSVC(),
        MultinomialNB(alpha=0.1),
        SGDClassifier("log_loss", alpha=0.01, random_state=0),
    ],
)
def test_verdicts_and_probabilities_are_its_own(estimator, labels):
    model = fitted(estimator, labels)
    results = dam_ibp.search(model, TEXTS, property="label", max_deletions=1)
    for text, result in zip(TEXTS, results, strict=True):
        left = [" ".join(np.delete(text.split(), at)) for at in range(3)]
        assert [result.prediction] == model.predict([text])
        holds = set(model.predict(left)) == {result.prediction}
        assert result.verdict == ("proved" if holds else "violated")
        if hasattr(model, "predict_proba"):
            assert result.probability == pytest.approx(model.predict_proba([text]).max())
    assert {result.verdict for result in results} == {"proved", "violated"}


def test_a_forest_whose_trees_all_agree():
    model = fitted(RandomForestClassifier(3, bootstrap=False, random_state=0))
    assert model.predict_proba(["good fun film"]).max() == 1
    [result] = dam_ibp.search(model, ["good fun film"], property="label")
    assert result.verdict == "violated"
    assert model.predict([result.witness.text]) == [result.witness.prediction] != ["up"]
    [result] = dam_ibp.search(model, ["good fun film so"], property="label", protect=TRAINING)
    assert (result.verdict, result.reason) == ("proved", "exhaustive")


def test_labels_rename_its_classes_and_never_reorder_them(monkeypatch):
    def predicted(model, labels):
        return dam_ibp.search(model, TEXTS[:1], labels=labels)[0].prediction

    numbered, named = fitted(LinearSVC(), TWO), fitted(LinearSVC())
    assert predicted(numbered, ["bad", "good"]) == "good"
    assert predicted(named, ["up", "level", "down"]) == "up"
    with pytest.raises(dam_ibp.InputError, match="must be the model's classes, down, level, up"):
        predicted(named, ["up", "flat", "down"])
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(model=numbered))
    assert dam_ibp.load("py:mine:model").predict(TEXTS[:1])[0].prediction == "7"


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (Ridge(), TWO, "not a fitted classifier"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.01), TWO, "tuned threshold"),
        (RandomForestClassifier(2), np.eye(6, 2), "several labels"),
    ],
)
def test_what_has_no_scores_for_its_prediction_is_refused(estimator, labels, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.search(fitted(estimator, labels), TEXTS)


def test_input_of_the_wrong_form_is_named():
    pipeline = fitted(LinearSVC())
    with pytest.raises(dam_ibp.InputError, match="reads features, and not texts"):
        dam_ibp.from_sklearn(pipeline[-1])
    with pytest.raises(dam_ibp.InputError, match="not a fitted classifier"):
        dam_ibp.from_sklearn(make_pipeline(TfidfVectorizer(), LinearSVC()))
    with pytest.raises(dam_ibp.InputError, match="text"):
        dam_ibp.from_sklearn(pipeline).verify([("good", "film")])


def test_a_long_text_takes_more_of_the_budget_for_each_string():
    read = []
    vectoriser = TfidfVectorizer(preprocessor=lambda text: read.append(text) or text)
    model = dam_ibp.from_sklearn(make_pipeline(vectoriser, LinearSVC()).fit(TRAINING, TWO))
    [result] = model.verify(["good fun " * 640], edit="typo", budget=500)
    assert result.reason == "budget"
    assert 20 < len(set(read)) < 70


def centred(features):
    """Depends on the batch: a text alone becomes all zeros."""
    return features.toarray() - features.toarray().mean(0)


class Centring(LogisticRegression):
    def decision_function(self, features):
        return super().decision_function(centred(features))


@pytest.mark.parametrize(
    ("steps", "part"),
    [
        ([FunctionTransformer(centred), LogisticRegression()], "FunctionTransformer.func"),
        ([Centring()], "Centring"),
        ([CalibratedClassifierCV(Centring(), cv=2)], "Centring"),
    ],
)
def test_a_step_of_the_users_own_is_not_trusted_with_batches(steps, part):
    pipeline = make_pipeline(TfidfVectorizer(), *steps).fit(TRAINING, TWO)
    model = dam_ibp.from_sklearn(pipeline)
    assert part in model.classifier.notice
    results = model.verify(TEXTS, max_deletions=1)
    assert {each.verdict for each in results} == {"proved"}
    assert [each.prediction for each in results] == [pipeline.predict([t])[0] for t in TEXTS]
    pipeline.batch_independent = True
    assert not dam_ibp.from_sklearn(pipeline).classifier.costly


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(3, random_state=0),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        GridSearchCV(LogisticRegression(), {"C": [1, 30]}, cv=2),
    ],
)
def test_stock_steps_are_sent_batches_and_asked_the_label(estimator):
    calls = []

    def lowered(text):
        calls.append(text)
        return text.lower()

    pipeline = make_pipeline(TfidfVectorizer(preprocessor=lowered), estimator).fit(TRAINING, TWO)
    model = dam_ibp.from_sklearn(pipeline)
    assert not model.classifier.costly
    [result] = model.verify(["good fun film"], edit="typo", protect=["good", "fun"])
    assert result.verdict in ("proved", "violated")
    assert len(set(calls)) > 900
    assert model.verify(TEXTS[:1])[0].question["property"] == "label"
