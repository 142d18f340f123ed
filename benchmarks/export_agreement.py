"""Holds the exported models to `predict`, on the first 1,000 pairs of SNLI's test split.

DAM_IBP_DATA=... python benchmarks/export_agreement.py [MODEL]
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import nli_folder

import dam_ibp
from dam_ibp.data.corpora import Corpus

PAIRS, BATCH, LIMIT = 1000, 50, 1e-4
SERVER = """
import pathlib, sys, numpy as np, onnxruntime, tensorflow as tf
batches = [dict(np.load(path)) for path in sorted(pathlib.Path().glob("batch_*.npz"))]
saved = tf.saved_model.load("saved_model").signatures["serving_default"]
session = onnxruntime.InferenceSession("onnx")
np.save("saved_model.npy", np.concatenate([saved(**batch)["logits"] for batch in batches]))
np.save("onnx.npy", np.concatenate([session.run(["logits"], batch)[0] for batch in batches]))
assert "dam_ibp" not in sys.modules
"""


def main(name: str = "shipped") -> int:
    model = dam_ibp.load(name)
    pairs = [pair.texts for pair in itertools.islice(Corpus("snli", "test", nli_folder()), PAIRS)]
    wanted = np.array([list(result.logits.values()) for result in model.predict(pairs)])
    with tempfile.TemporaryDirectory() as scratch:
        folder, formats = Path(scratch), ("saved_model", "onnx")
        for format in formats:
            model.export(folder / format, format)
        for at in range(0, len(pairs), BATCH):
            np.savez(folder / f"batch_{at:04}.npz", **model.encode(pairs[at : at + BATCH]))
        subprocess.run([sys.executable, "-c", SERVER], cwd=folder, check=True)
        errors = {each: np.abs(np.load(folder / f"{each}.npy") - wanted).max() for each in formats}
    for format, error in errors.items():
        print(f"{format}: the logits of {len(pairs):,} pairs differ by {error:.1e} at most")
    return int(not all(error <= LIMIT for error in errors.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
