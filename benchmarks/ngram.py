"""The n-gram model beside TF-IDF under the same edits, and beside a constant answer.

DAM_IBP_DATA=DIR python -m benchmarks.ngram --out=DIR [--sample=100] [DATASET ...]

It trains each model with flags/text.cfg, unless --out has it already, and verifies the whole test
set. TF-IDF has no solver for typos or substitutes, so it is attacked on a sample of the texts.
"""

import argparse
import collections
import random
import resource
import string
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dam_ibp
from benchmarks.own_models import columns, fitted, path_of
from dam_ibp.data.substitutes import Substitutes

ROOT, NEIGHBOURS = Path(__file__).parents[1], path_of("counterfitted_neighbours")
QUESTIONS = {
    "1 typo": {"edit": "typo"},
    "2 typos": {"edit": "typo", "max_edits": 2},
    "1 deletion": {"max_deletions": 1},
    "2 deletions": {"max_deletions": 2},
    "all substitutes": {"edit": "substitute", "max_edits": "all"},
}
# To TF-IDF, every other character of printable ASCII is the same as one of these.
TFIDF_OPTIONS = {
    "typo": {"alphabet": string.ascii_lowercase + string.digits + "_ ", "budget": 6000},
    "substitute": {"budget": 1500},
}
CALIBRATION_BINS = 10


class Dataset(NamedTuple):
    train: str
    questions: tuple[str, ...]
    flags: tuple[str, ...] = ()


DATASETS = {
    "clinc150": Dataset("clinc150_train", ("1 typo", "1 deletion")),
    "sst2": Dataset("sst2_phrases_train", ("1 typo", "1 deletion", "2 deletions")),
    "agnews": Dataset("agnews_train", ("1 typo", "2 typos", "1 deletion")),
    "imdb": Dataset(
        "imdb_large_train",
        ("all substitutes",),
        ("--robust_to=substitute:all", f"--substitutes={NEIGHBOURS}"),
    ),
}


def train(name, directory):
    flags = [f"--flagfile={ROOT}/flags/text.cfg", f"--model_dir={directory}", "--threads=1"]
    flags += [f"--train_file={path_of(DATASETS[name].train)}", *DATASETS[name].flags]
    flags += [f"--validation_file={path_of(f'{name}_validation')}"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, ROOT / "train.py", *flags], check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{name}: the command took {seconds:.0f} CPU seconds")


def shares(results):
    """Right and proved, and in brackets right and not refuted, if that is more."""
    right = collections.Counter(each.verdict for each in results if each.prediction == each.label)
    proved, at_most = (
        100 * n / len(results) for n in (right["proved"], right.total() - right["violated"])
    )
    return f"{proved:.1f}" + (f" (at most {at_most:.1f})" if right["undecided"] else "")


def calibration_error(results):
    said = np.array([each.probability for each in results])
    gaps = said - [each.prediction == each.label for each in results]
    return np.abs(np.bincount((said * CALIBRATION_BINS).astype(int), gaps)).sum() / len(results)


def measure(name, directory, sample):
    if not (directory / "model.json").exists():
        train(name, directory)
    model, pipeline = dam_ibp.load(directory), fitted(DATASETS[name].train)
    texts, labels = columns(f"{name}_test")
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    tfidf = dam_ibp.from_sklearn(pipeline)
    places = random.Random(0).sample(range(len(rows)), sample)
    constant = 100 * max(collections.Counter(labels).values()) / len(rows)
    results = model.predict(rows)
    accuracy = 100 * np.mean([each.prediction == each.label for each in results])
    print(f"{name}: {len(rows):,} texts; calibration error {calibration_error(results):.1%}")
    print(f"| Percent | N-grams | On {sample} texts | TF-IDF on those | Constant |")
    theirs = f"{100 * pipeline.score(texts, labels):.1f} (of all)"
    print(f"| Accuracy | {accuracy:.1f} | | {theirs} | {constant:.1f} |")
    for question in DATASETS[name].questions:
        options = {"property": "label", **QUESTIONS[question]}
        if options.get("edit") == "substitute":
            options["substitutes"] = Substitutes.of(NEIGHBOURS)
        results = model.verify(rows, **options)
        asked = options | TFIDF_OPTIONS.get(options.get("edit"), {})
        theirs = shares(tfidf.verify([rows[at] for at in places], **asked))
        ours = shares([results[at] for at in places])
        print(f"| {question} | {shares(results)} | {ours} | {theirs} | {constant:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="where the models go")
    parser.add_argument("--sample", type=int, default=100, help="texts for TF-IDF's edits")
    parser.add_argument("datasets", nargs="*", choices=DATASETS)
    arguments = parser.parse_args()
    for name in arguments.datasets or DATASETS:
        measure(name, arguments.out / name, arguments.sample)


if __name__ == "__main__":
    main()
