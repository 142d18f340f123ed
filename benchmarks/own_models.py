"""Models as a user brings them, for `--model=py:own_models:NAME`. It imports nothing of ours.

`pipeline_sst2_train` is TF-IDF with a linear SVM, fitted on text/sst2_train.tsv, and
`function_sst2_train` is the same pipeline in a plain function.
"""

import functools
import gzip
import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("DAM_IBP_DATA", "."))


def path_of(name):
    return next(DATA.glob(f"*/{name}.tsv*"))


def columns(name):
    """Those of a data file: its texts, and then its labels."""
    path = path_of(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="\n") as file:
        return list(zip(*(line.rstrip("\n").split("\t") for line in list(file)[1:]), strict=True))


@functools.cache
def fitted(name):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    return make_pipeline(vectoriser, LinearSVC(random_state=0)).fit(*columns(name))


def as_function(pipeline):
    def function(texts):
        scores = pipeline.decision_function(texts)
        return scores if scores.ndim == 2 else np.column_stack([0 * scores, scores])

    function.labels, function.probabilities = pipeline.classes_.tolist(), False
    return function


def __getattr__(name):
    kind, _, data = name.partition("_")
    if kind not in ("pipeline", "function"):
        raise AttributeError(name)
    return fitted(data) if kind == "pipeline" else as_function(fitted(data))
