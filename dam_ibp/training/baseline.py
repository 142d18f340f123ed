"""The accuracy that a plain model reaches on the same texts, to judge a run by."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from dam_ibp.data.examples import SINGLE
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models.trainable import TrainingData

# There is a float64 weight for each feature and class. This caps them at 400 MB.
_MAX_WEIGHTS = 50_000_000


def tfidf_accuracy(data: TrainingData) -> float | None:
    """The validation accuracy of a linear SVM on the TF-IDF of words and pairs of words.

    Returns None for pairs of texts, and for training texts that all have one label.
    """
    if data.inputs != SINGLE or len({example.label for example in data.train}) < 2:
        return None
    train, validation = (
        ([example.texts[0] for example in part], [example.label for example in part])
        for part in (data.train, data.validation)
    )
    features = TfidfVectorizer(
        tokenizer=tokenize,
        token_pattern=None,
        ngram_range=(1, 2),
        sublinear_tf=True,
        max_features=_MAX_WEIGHTS // len(data.labels),
    )
    model = make_pipeline(features, LinearSVC(random_state=0))
    with warnings.catch_warnings():
        # The user can do nothing about either.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return float(model.fit(*train).score(*validation))
