"""Runs docs/tutorial.md on SST-2, and holds its model's verdicts to brute force.

DAM_IBP_DATA=... python benchmarks/tutorial.py
"""

import collections
import contextlib
import itertools
import re
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
from common import nli_folder

import dam_ibp

PAGE = Path(__file__).parents[1].resolve() / "docs" / "tutorial.md"
SHORT_SENTENCES, LONGEST = 200, 10


def run_page() -> dict:
    names: dict = {}
    files = list((nli_folder().resolve().parent / "text").glob("sst2_*.tsv"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in files:
            Path(path.name).symlink_to(path)
        for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.M):
            exec(block, names)
    return names


def decide(model: dam_ibp.Model, texts: list[str], labels: list[str], asked: str) -> None:
    started = time.process_time()
    results = model.verify(texts, property=asked)
    seconds = time.process_time() - started
    right = np.array([result.prediction for result in results]) == labels
    verdicts = np.array([result.verdict for result in results])
    print(
        f"{asked}, {len(texts)} sentences, {seconds:.0f} CPU seconds: accuracy {right.mean():.1%}, "
        f"certified {(right & (verdicts == 'proved')).mean():.1%}, "
        f"decided {(verdicts != 'undecided').mean():.1%}",
        dict(collections.Counter((result.verdict, result.reason) for result in results)),
    )


def brute_force(
    model: dam_ibp.Model, network: keras.Model, vectorize: keras.Layer, texts: list[str]
) -> None:
    """Runs the page's own `vectorize` and model on every shortened string."""
    counts: collections.Counter = collections.Counter()
    verdicts = (model.verify(texts, property=asked) for asked in ("confidence", "label"))
    for text, *results in zip(texts, *verdicts, strict=True):
        words = text.split()
        sizes = range(len(words), 0, -1)
        strings = [" ".join(kept) for n in sizes for kept in itertools.combinations(words, n)]
        logits = network(vectorize(strings)).nominal.numpy().astype(float)
        odds = (logits[:, 1] - logits[:, 0]) * np.sign(logits[0, 1] - logits[0, 0])
        counts["reductions"] += len(strings) - 1
        for result, excess in zip(results, (odds[1:] - odds[0], -odds[1:]), strict=True):
            truth = "violated" if excess.max() > 0 else "proved"
            is_real = not result.witness or excess[strings.index(result.witness.text) - 1] > 0
            agrees = result.verdict == truth and is_real
            counts["agree" if agrees else f"{result.verdict}, excess {excess.max():.1e}"] += 1
    print(f"brute force, two questions about each of {len(texts)} sentences:", dict(counts))


def main() -> None:
    names = run_page()
    print("chosen:", names["tuner"].get_best_hyperparameters()[0].values)
    model, (_, validation, test) = names["model"], names["tables"]
    for asked in ("confidence", "label"):
        decide(model, validation["text"].tolist(), validation["label"].tolist(), asked)
    short = [text for text in test["text"] if 1 < len(text.split()) <= LONGEST]
    brute_force(model, names["certified"], names["vectorize"], short[:SHORT_SENTENCES])


if __name__ == "__main__":
    main()
