"""The bounds of a linear pipeline, held to the pipeline itself on every cut of the string."""

import collections
import sys
import types

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import dam_ibp
from dam_ibp.data import words
from dam_ibp.models.scikit import graph, vocabulary
from tests import random_pipelines

TRAINING = ["good fun film", "not bad at all", "bad dull film", "not good at all"]
LABELS = ["up", "up", "down", "down"]
LONG = "Good, good fun film: a good fun film, and not bad at all. " * 3


def fitted(*steps):
    return make_pipeline(*steps).fit(TRAINING, LABELS)


def test_random_pipelines_agree_with_brute_force():
    random, counts = np.random.default_rng(0), collections.Counter()
    for _ in range(40):
        for claim, holds, context in random_pipelines.trial(random):
            assert holds, (claim, context)
            counts[claim] += 1
    assert min(counts[f"proved by {way}"] for way in ("bound", "branching", "exhaustive")) > 2
    assert min(counts[claim] for claim in ("exact radii", "minimal explanations")) > 40


def test_the_tree_finds_the_worst_case_exactly():
    random = np.random.default_rng(0)
    claims = [claim for _ in range(60) for claim in random_pipelines.edges(random)]
    assert len(claims) > 300
    assert [claim for claim in claims if not claim[1]] == []


@pytest.mark.filterwarnings("ignore:Your stop_words")
def test_the_tokens_of_a_cut_are_those_of_its_units():
    random, counts = np.random.default_rng(0), collections.Counter()
    for _ in range(400):
        vectoriser = CountVectorizer(**random_pipelines.reading(random) | {"ngram_range": (1, 1)})
        text = words.Words(random_pipelines.text(random, 5, odd=0.4))
        analyse = vectoriser.build_analyzer()
        terms = sorted({term for unit in text.tokens for term in analyse(unit)})
        known = vocabulary.Vocabulary({term: at for at, term in enumerate(terms)}, (1, 1))
        read = vocabulary.UnitReader(vectoriser, known).words(text.text, text.spans)
        counts[read is None] += 1
        for keep in random.random((12, len(text.tokens))) < 0.6 if read else ():
            expected = [terms[word] for at in np.flatnonzero(keep) for word in read[at]]
            assert analyse(text.cut(keep)) == expected, (text.text, keep, vectoriser)
    assert min(counts.values()) > 50


def test_words_that_a_cut_joins_get_no_bound():
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    pipeline.fit(["8½", "so good", "so", "good"], ["down", "up", "up", "up"])
    [result] = dam_ibp.from_sklearn(pipeline).verify(["8-½ - - - - - -"], max_deletions=3)
    assert (result.prediction, result.radius) == ("up", 0)
    assert "8½" in result.witness.text


def test_a_new_pair_that_counts_once_is_charged_once():
    """Deleting every "not" gains 3, and the three "so good" that this makes cost 2 in all."""
    vectoriser = CountVectorizer(ngram_range=(1, 2), vocabulary=["not", "so good"], binary=True)
    pipeline = fitted(vectoriser, LogisticRegression())
    pipeline[-1].coef_[:], pipeline[-1].intercept_[:] = [-3, -2], 2.5
    model = dam_ibp.from_sklearn(pipeline)
    [result] = model.verify(["so not good, and on. " * 3], protect=["so", "good"])
    assert result.radius == 2
    assert result.witness.text == "so good, and on. " * 3


def test_a_radius_far_past_what_could_be_listed():
    pipeline = fitted(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    model = dam_ibp.from_sklearn(GridSearchCV(pipeline, {}, cv=2).fit(TRAINING, LABELS))
    [result] = model.verify([LONG])
    assert result.radius_exact
    assert result.radius >= 5
    assert pipeline.predict([result.witness.text]) == ["down"]
    [short] = model.verify([LONG], budget=2)
    assert short.radius < result.radius
    assert (short.radius_exact, short.verdict != "proved") == (False, True)


def test_a_text_past_the_usual_limit_through_py(monkeypatch):
    pipeline = fitted(CountVectorizer(ngram_range=(1, 3)), LogisticRegression())
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(pipeline=pipeline))
    model = dam_ibp.load("py:mine:pipeline")
    [result] = model.verify([LONG * 25], property="label", max_deletions=5)
    assert len(result.text_tokens) > 1024
    assert (result.verdict, result.reason, result.radius) == ("proved", "bound", 5)


class Mine(LinearSVC):
    pass


@pytest.mark.parametrize(
    ("steps", "part"),
    [
        ([TfidfVectorizer(analyzer="char"), LinearSVC()], "analyzer"),
        ([TfidfVectorizer(token_pattern=r"\S+"), LinearSVC()], "token_pattern"),
        ([TfidfVectorizer(preprocessor=str.lower), LinearSVC()], "preprocessor"),
        ([TfidfVectorizer(tokenizer=str.split, token_pattern=None), LinearSVC()], "tokenizer"),
        ([TfidfVectorizer(ngram_range=(1, 4)), LinearSVC()], "ngram_range"),
        ([TfidfVectorizer(dtype=np.float32), LinearSVC()], "dtype"),
        ([TfidfVectorizer(), TfidfTransformer(), LinearSVC()], "TfidfTransformer"),
        ([CountVectorizer(), BernoulliNB(binarize=1)], "binarize"),
        ([CountVectorizer(), SGDClassifier("modified_huber", random_state=0)], "probabilities"),
        ([CountVectorizer(), RandomForestClassifier(2, random_state=0)], "RandomForest"),
        ([CountVectorizer(), Mine()], "Mine"),
    ],
)
def test_any_other_pipeline_is_listed_and_says_why(steps, part):
    pipeline = fitted(*steps)
    pipeline.batch_independent = True
    model = dam_ibp.from_sklearn(pipeline)
    assert part in model.classifier.notice.partition("no bounds")[2]
    [result] = model.verify([LONG], max_deletions=2, budget=100)
    assert result.reason in ("budget", "tie", None)  # A bound would cost less than that.


def test_a_pipeline_that_is_fitted_again_is_read_again():
    pipeline = fitted(CountVectorizer(), LogisticRegression())
    model = dam_ibp.from_sklearn(pipeline)
    model.verify([LONG])
    pipeline.fit(["and good", "and", "zoo", "film"], LABELS)
    [again], [fresh] = model.verify([LONG]), dam_ibp.from_sklearn(pipeline).verify([LONG])
    assert again == fresh


@pytest.mark.parametrize("spoilt", ["every text", "reductions"])
def test_nothing_rests_on_logits_that_the_pipeline_does_not_give(monkeypatch, spoilt):
    def logits(model, text, keep, right=graph.logits):
        is_spoilt = (keep == 0).any(1) | (spoilt == "every text")
        return right(model, text, keep) + is_spoilt[:, None] * [1e-3, 0]

    monkeypatch.setattr(graph, "logits", logits)
    model = dam_ibp.from_sklearn(fitted(CountVectorizer(), LogisticRegression()))
    [result] = model.verify(["fun fun dull"])
    assert result.reason == (None if spoilt == "every text" else "unrepeatable")
