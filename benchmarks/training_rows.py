"""Does training on --training_rows make a TF-IDF router more robust than random deletions do?

python -m benchmarks.training_rows [validation|test] [logistic|svm]

It needs CLINC150 in $DAM_IBP_DATA/text.
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import dam_ibp


def read(split: str) -> pd.DataFrame:
    [path] = Path(os.environ["DAM_IBP_DATA"], "text").glob(f"clinc150_{split}.tsv*")
    return pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE)


def fitted(kind: str, *parts: pd.DataFrame) -> dam_ibp.Model:
    rows = pd.concat(parts)
    steps = {
        "logistic": (TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10, max_iter=200)),
        "svm": (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(random_state=0)),
    }[kind]
    return dam_ibp.from_sklearn(make_pipeline(*steps).fit(rows["text"], rows["label"]))


def shortened(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Random rows, each without one random word."""
    random = np.random.default_rng(0)
    chosen = rows[rows["text"].str.contains(" ")].sample(count, random_state=0)
    texts = (np.delete(words, random.integers(len(words))) for words in chosen["text"].str.split())
    return chosen.assign(text=list(map(" ".join, texts)))


def main(split: str = "test", kind: str = "logistic") -> None:
    train, held_out = read("train"), read(split)
    model = fitted(kind, train)
    before = model.evaluate(held_out, max_deletions=1, threads=1)
    audit = model.evaluate(train, max_deletions=1, threads=1)
    more = audit.training_rows()
    print(f"{audit.summary['violated']:.1%} of the training rows have a witness")
    for name, rows in {"witnesses": more, "random": shortened(train, len(more))}.items():
        after = (
            fitted(kind, train, rows).evaluate(held_out, max_deletions=1, threads=1).compare(before)
        )
        print(f"\nWith {len(rows):,} more rows: {name}")
        print(*repr(after).partition("Against")[1:], sep="")
        print(after.missed_gates(max_net_regressed=0) or "It passes --max_net_regressed=0.")


if __name__ == "__main__":
    main(*sys.argv[1:])
