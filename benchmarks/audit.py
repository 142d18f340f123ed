"""The speed of an audit with the defaults, and what it finds, in each of several checkouts.

DAM_IBP_DATA=DIR python -m benchmarks.audit imdb|snli TEXTS RESULTS_DIR CHECKOUT...

Each checkout runs in a process of its own, on one thread, and is timed by the CPU. Its results are
kept in RESULTS_DIR, so a second run only adds the texts that are missing. The first checkout is the
one that the others are held against.
"""

import csv
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

MODELS = {
    "imdb": "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "snli": "hf:cross-encoder/nli-MiniLM2-L6-H768",
}
GROUP = 5


def examples(task, split="test"):
    """The reviews of 60 to 130 words, or every third pair, as three in a row share a premise."""
    data = Path(os.environ["DAM_IBP_DATA"])
    name, opener = {
        "imdb": (f"text/imdb_{split}.tsv.gz", gzip.open),
        "snli": (f"nli/snli_{split}.tsv", open),
    }[task]
    with opener(data / name, "rt", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    if task == "snli":
        return [tuple(row[:2]) for row in rows[::3]]
    return [row[0] for row in rows if 60 <= len(row[0].split()) <= 130]


def stored(path):
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def measure(task, count, path):
    """Runs in the checkout, and uses nothing but its public interface."""
    import dam_ibp

    model = dam_ibp.load(MODELS[task])
    model.predict(examples(task)[:1])
    remaining = iter(examples(task)[len(stored(path)) : count])
    while group := list(itertools.islice(remaining, GROUP)):
        started = time.process_time()
        results = model.verify(group)
        seconds = (time.process_time() - started) / len(group)
        with path.open("a") as file:
            for result in results:
                rise = result.witness.confidence - result.confidence if result.witness else 0
                print(json.dumps({"seconds": seconds, "rise": rise}), file=file)


def results_of(checkout, task, count, folder):
    checkout = Path(checkout).resolve()
    path = Path(folder).resolve() / f"{task}{re.sub(r'[^A-Za-z0-9]', '_', str(checkout))}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    if len(stored(path)) < count:
        settings = {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-B", __file__, "--measure", task, str(count), path]
        subprocess.run(command, env=os.environ | settings, check=True)
    return np.array([[row["seconds"], row["rise"]] for row in stored(path)[:count]]).T


def main(task, count, folder, *checkouts):
    found = [results_of(checkout, task, int(count), folder) for checkout in checkouts]
    first_seconds, first_rises = found[0]
    for checkout, (seconds, rises) in zip(checkouts, found, strict=True):
        lead = rises - first_rises
        print(
            f"{checkout}: {len(rises)} texts, {seconds.mean():.2f} CPU seconds each "
            f"({first_seconds.sum() / seconds.sum():.2f} times as fast), mean rise "
            f"{rises.mean():.3f} ({rises.sum() / first_rises.sum():.1%}), "
            f"{np.count_nonzero(rises)} witnesses; ahead on {(lead > 1e-3).sum()} texts, and "
            f"behind on {(lead < -1e-3).sum()}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    else:
        main(*sys.argv[1:])
