"""Runs docs/tutorial.md, holds its models' verdicts to brute force, and times an IBPModel's step.

DAM_IBP_DATA=... python benchmarks/tutorial.py [page] [step]
"""

import collections
import contextlib
import gzip
import itertools
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from common import nli_folder, race
from scipy.special import logsumexp

import dam_ibp
from dam_ibp import layers

PAGE = Path(__file__).parents[1].resolve() / "docs" / "tutorial.md"
SHORT_EXAMPLES, LONGEST = 200, 8


def run_page() -> dict:
    names: dict = {}
    nli = nli_folder().resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in [*(nli.parent / "text").glob("sst2_*.tsv"), nli / "snli_validation.tsv"]:
            Path(path.name).symlink_to(path)
        Path("snli_train.tsv").write_bytes(
            gzip.decompress((nli / "snli_train.tsv.gz").read_bytes())
        )
        for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.M):
            exec(block, names)
    return names


def brute_force(
    model: dam_ibp.Model, network: keras.Model, encode: Callable[[str], int], table: Sequence
) -> None:
    """Runs the network itself on every shortened string of each text, for the first short rows."""
    sides = model.classifier.inputs
    rows = [row for row in table if all(1 < len(text.split()) <= LONGEST for text in row)]
    rows = rows[:SHORT_EXAMPLES]
    spec = {side: tf.TensorSpec([None, None], tf.int32) for side in sides}
    run = tf.function(lambda ids: network(ids if len(ids) > 1 else ids["text"]).nominal, [spec])

    def ids(texts: Sequence[str]) -> np.ndarray:
        return keras.utils.pad_sequences([list(map(encode, text.split())) for text in texts])

    for at, side in enumerate(sides):
        counts: collections.Counter = collections.Counter()
        given = [dict(zip(sides, row, strict=True)) for row in rows]
        verdicts = (model.verify(given, side=side, property=x) for x in ("confidence", "label"))
        for row, *results in zip(rows, *verdicts, strict=True):
            words = row[at].split()
            sizes = range(len(words), 0, -1)
            strings = [" ".join(kept) for n in sizes for kept in itertools.combinations(words, n)]
            batch = {
                name: ids([text]).repeat(len(strings), 0)
                for name, text in zip(sides, row, strict=True)
            }
            logits = run({**batch, side: ids(strings)}).numpy().astype(float)
            leads = np.delete(logits - logits[:, [logits[0].argmax()]], logits[0].argmax(), 1)
            odds = -logsumexp(leads, 1)
            counts["reductions"] += len(strings) - 1
            for result, excess in zip(results, (odds[1:] - odds[0], leads[1:].max(1)), strict=True):
                truth = "violated" if excess.max() > 0 else "proved"
                found = result.witness and " ".join(result.witness.text.split())
                agrees = result.verdict == truth and (
                    not found or excess[strings.index(found) - 1] > 0
                )
                told = f"{result.verdict} ({result.reason}), excess {excess.max():.1e}"
                counts[f"rightly {truth}" if agrees else told] += 1
        print(f"two questions about the {side} of {len(rows)} rows:", dict(counts), flush=True)


def page() -> None:
    names = run_page()
    for trial in names["tuner"].oracle.trials.values():
        figures = ("val_accuracy", "val_verified_accuracy")
        print(trial.hyperparameters.values, {x: trial.metrics.get_last_value(x) for x in figures})
    reviews, pairs = names["reviews"][1][["text"]], names["pairs"][1][["premise", "hypothesis"]]
    brute_force(names["judge"], names["network"], names["encode_pair"], pairs.to_numpy())
    brute_force(names["critic"], names["best"], names["encode_review"], reviews.to_numpy())


def step(words: int, units: int, steps: int = 8) -> None:
    """A bag of words with Adam, on a batch of 128 texts of 48 words, beside its stock twin."""
    random = np.random.default_rng(0)
    batch = (
        tf.constant(random.integers(0, words, (128, 48))),
        tf.constant(random.integers(0, 2, 128)),
    )

    def job(bounded: bool) -> Callable[[], object]:
        ids = keras.Input((None,), dtype="int32")
        vectors, mask = keras.layers.Embedding(words, units)(ids), keras.ops.not_equal(ids, 0)
        if bounded:
            model = dam_ibp.IBPModel(
                ids, layers.IntervalDense(2)(layers.DeletionSum()(vectors, mask))
            )
        else:
            total = keras.ops.sum(vectors * keras.ops.cast(mask, "float32")[..., None], 1)
            model = keras.Model(ids, keras.layers.Dense(2)(total))
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        train = tf.function(model.train_step)
        return lambda: [train(batch) for _ in range(steps)]

    seconds = race({"stock": job(False), "IBPModel": job(True)}, rounds=5)
    times = ", ".join(f"{name} {1000 * each / steps:.1f} ms" for name, each in seconds.items())
    print(f"a step with {words:,} words of {units} units: {times}", flush=True)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["page", "step"]
    if "page" in parts:
        page()
    if "step" in parts:
        for sizes in ((20_000, 64), (20_000, 200), (2_000, 200)):
            step(*sizes)
