"""TF-IDF with logistic regression on SST-2: the accuracy that our standard model is held to.

DAM_IBP_DATA=DIR python -m benchmarks.text_baseline
"""

import itertools
import os
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize


def read(split: str) -> tuple[list[str], list[str | None]]:
    examples = list(ExampleFile(Path(os.environ["DAM_IBP_DATA"]) / "text" / f"sst2_{split}.tsv"))
    return [example.texts[0] for example in examples], [example.label for example in examples]


def main() -> None:
    if not os.environ.get("DAM_IBP_DATA"):
        sys.exit("Set DAM_IBP_DATA to a folder whose text/ holds SST-2 as TSV files.")
    train, validation, test = map(read, ("train", "validation", "test"))
    models = {}
    for longest, strength in itertools.product((1, 2), (1, 3, 10, 30, 100)):
        features = TfidfVectorizer(
            tokenizer=tokenize, token_pattern=None, ngram_range=(1, longest), sublinear_tf=True
        )
        model = make_pipeline(features, LogisticRegression(C=strength, max_iter=1000))
        models[f"n-grams up to {longest}, C={strength}"] = model.fit(*train)
    best = max(models, key=lambda name: models[name].score(*validation))
    print(f"{best}: validation accuracy {models[best].score(*validation):.1%}")
    print(f"test accuracy {models[best].score(*test):.1%}")


if __name__ == "__main__":
    main()
