"""An n-gram model's directory: `model.json`, and `ngram.npz` with the patterns and weights."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.examples import SINGLE
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.versioned import Format
from dam_ibp.models import manifest
from dam_ibp.models.ngram.classifier import NgramClassifier
from dam_ibp.models.ngram.patterns import Patterns
from dam_ibp.models.ngram.weights import Weights

KIND = "ngram"
# A change to the spelling, or to what a pattern is, needs a new version too.
FORMAT = Format("dam-ibp n-gram weights", 1)
FILENAME = "ngram.npz"
_MAX_BYTES = 1 << 30


def save(model: NgramClassifier, training: Mapping[str, object], directory: Path) -> None:
    weights = model.weights
    header = FORMAT.stamp({"labels": model.labels, "unit": weights.unit})
    patterns = np.frombuffer("\n".join(weights.patterns.strings).encode(), np.uint8)
    arrays = {"patterns": patterns, "weights": weights.table[1:], "bias": weights.bias}
    with atomic.replacing(directory / FILENAME) as scratch:
        np.savez(scratch, header=json.dumps(header), allow_pickle=False, **arrays)
    record = {"inputs": SINGLE, "labels": model.labels, "patterns": len(weights.patterns.strings)}
    manifest.write(directory, KIND, {**record, "training": training})


def load(directory: Path, record: dict[str, Any]) -> NgramClassifier:
    """Reads the directory whose manifest is `record`."""
    path = directory / FILENAME
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as stored:
            header = FORMAT.parse(str(stored["header"]), path)
            weights = _weights(stored, float(header["unit"]), len(header["labels"]))
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own
        raise error_at(path, None, f"is damaged, or is no n-gram model ({error}).") from error
    if header["labels"] != record.get("labels"):
        cause = f"does not describe the {FILENAME} beside it."
        raise error_at(directory / manifest.FILENAME, None, cause)
    return NgramClassifier(weights, header["labels"])


def _weights(stored: Mapping[str, np.ndarray], unit: float, classes: int) -> Weights:
    patterns = Patterns(stored["patterns"].tobytes().decode().splitlines())
    table = stored["weights"].astype(np.int16, casting="safe", copy=False)
    bias = stored["bias"].astype(np.int64, casting="safe")
    if (table.shape, bias.shape) != ((len(patterns.strings), classes), (classes,)) or classes < 2:
        raise ValueError("its weights are not those of its patterns and labels")
    if not (0 < unit < math.inf and (bias == bias.astype(np.int16)).all()):
        raise ValueError("its unit or its bias is out of range")
    return Weights(patterns, np.pad(table, ((1, 0), (0, 0))), bias, unit)
