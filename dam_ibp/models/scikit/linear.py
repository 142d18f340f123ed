"""Reads a pipeline as a linear function of n-gram counts, if it is one of those that we bound."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import linear_model, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from dam_ibp.models.scikit import estimators, stock, vocabulary

# Exact types only: a subclass may compute anything.
_LINEAR = (
    LinearSVC,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
)
_BAYES = (naive_bayes.MultinomialNB, naive_bayes.ComplementNB, naive_bayes.BernoulliNB)
_VECTORISERS = ([CountVectorizer], [TfidfVectorizer], [CountVectorizer, TfidfTransformer])
_POWERS = {None: 0, "l1": 1, "l2": 2}


class LinearWeights(NamedTuple):
    """The logits are `phi @ weights / |phi| + bias`, where `phi = idf * tf(counts)`.

    `norm` is 1 or 2 for that norm, and 0 for none. An empty `phi` gives the bias.
    """

    weights: np.ndarray  # [features, classes]
    bias: np.ndarray
    idf: np.ndarray
    norm: int


class UnsupportedError(Exception):
    """Its message names the part of a pipeline that has no bounds."""


class LinearPipeline:
    """A pipeline as it is now. Raises `UnsupportedError` for any that is not of this form."""

    def __init__(self, pipeline: Any) -> None:
        *front, self._last = _steps(pipeline)
        if part := stock.foreign_part(pipeline):
            raise UnsupportedError(part)
        if type(self._last) not in _LINEAR + _BAYES:
            raise UnsupportedError(type(self._last).__name__)
        if list(map(type, front)) not in _VECTORISERS:
            raise UnsupportedError(" and ".join(type(each).__name__ for each in front) or "input")
        self.vectoriser = front[0]
        if setting := vocabulary.unsupported(self.vectoriser):
            raise UnsupportedError(setting)
        # A TfidfVectorizer's own settings may have been changed since it made its transformer.
        self._tfidf = front[1] if len(front) > 1 else getattr(self.vectoriser, "_tfidf", None)
        self._is_binary = self.vectoriser.binary
        self.is_bayes = type(self._last) in _BAYES
        if estimators.method(self._last) == "predict_proba":
            raise UnsupportedError("one-against-rest probabilities")
        if type(self._last) is naive_bayes.BernoulliNB and self._last.binarize is not None:
            if self._last.binarize != 0 or np.min(getattr(self._tfidf, "idf_", 1)) <= 0:
                raise UnsupportedError("binarize")
            self._tfidf, self._is_binary = None, True

    @functools.cached_property
    def weights(self) -> LinearWeights:
        weights, bias = _coefficients(self._last)
        if weights.shape[1] == 1:  # Of two classes, it has the second one's lead.
            weights, bias = np.hstack([np.zeros_like(weights), weights]), np.append(0.0, bias)
        idf = getattr(self._tfidf, "idf_", np.ones(len(weights)))
        plain = functools.partial(np.require, dtype=np.float64, requirements=["C", "W"])
        return LinearWeights(
            plain(weights), plain(bias), plain(idf), _POWERS[getattr(self._tfidf, "norm", None)]
        )

    @functools.cached_property
    def largest(self) -> float:
        """The most that one token, or the bias, adds to a logit. Not finite if that is unknown."""
        weights, bias, idf, _ = self.weights
        if not idf.min() >= 1:  # as fitting leaves it
            return np.inf
        most = np.abs([weights.min(), weights.max()]).max() * idf.max()
        return float(vocabulary.MAX_ORDER * most + np.abs(bias).max())

    def tf(self, most: int) -> np.ndarray:
        """The term frequency of each count up to `most`."""
        tf = np.minimum(np.arange(most + 1.0), 1 if self._is_binary else most)
        if getattr(self._tfidf, "sublinear_tf", False):
            tf[1:] = 1 + np.log(tf[1:])
        return tf


def _steps(model: Any) -> list[Any]:
    if type(model) in (GridSearchCV, RandomizedSearchCV):
        return _steps(model.best_estimator_)
    if type(model) is Pipeline:
        return [each for _, step in model.steps for each in _steps(step)]
    return [] if model is None or model == "passthrough" else [model]


def _coefficients(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[features, scores]` and `[scores]`."""
    if type(model) in _LINEAR:
        rows = model.coef_.toarray() if sparse.issparse(model.coef_) else np.atleast_2d(model.coef_)
        return rows.T, np.broadcast_to(model.intercept_, len(rows))
    present = model.feature_log_prob_
    if type(model) is naive_bayes.MultinomialNB:
        return present.T, model.class_log_prior_
    if type(model) is naive_bayes.ComplementNB:
        return present.T, np.zeros(len(present))
    absent = np.log(1 - np.exp(present))
    return (present - absent).T, model.class_log_prior_ + absent.sum(1)
