"""The model directory: `model.json`, `model.keras` and `vectors/`."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data import hub
from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.network import Architecture, DecomposableAttention


def save(classifier: DamClassifier, directory: Path) -> None:
    """Writes `model.json` last, so a directory that has it is whole.

    Vectors that are there already are left alone: they can be a thousand times the network's size.
    """
    vectors = classifier.vectors
    if not vectors.is_saved(directory / "vectors"):
        vectors.save(directory / "vectors")
    with atomic.replacing(directory / "model.keras") as scratch:
        classifier.network.save(scratch)
    record = {
        "inputs": classifier.inputs,
        "labels": classifier.labels,
        "vectors": {"kind": vectors.kind, "sha256": vectors.fingerprint},
        "training": classifier.training,
    }
    manifest.write(directory, "dam", record)


def load(directory: Path, record: dict[str, Any]) -> DamClassifier:
    """Reads the directory whose manifest is `record`."""
    path = directory / manifest.FILENAME
    try:
        labels, training, described = tuple(record["labels"]), record["training"], record["vectors"]
        inputs = {PAIR: PAIR, SINGLE: SINGLE}[tuple(record["inputs"])]
        kind, fingerprint = described["kind"], described["sha256"]
    except (KeyError, TypeError) as error:
        raise error_at(path, None, f"is damaged: missing or wrong field {error}.") from error
    network = _load_network(directory / "model.keras")
    if "hub" in described:
        vectors: WordVectors = hub.hub_vectors(described["hub"])
    else:
        vectors = load_vectors(directory / "vectors", kind)
    if vectors.fingerprint != fingerprint:
        raise error_at(directory, None, "its word vectors are not those it was trained on.")
    shape = network.architecture
    if (shape.classes, shape.vector_size) != (len(set(labels)), vectors.size):
        raise error_at(path, None, "does not describe the model.keras beside it.")
    return DamClassifier(network, vectors, labels, training, inputs)


def _load_network(path: Path) -> DecomposableAttention:
    # Keras's own loader would build whatever classes the file names.
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            config = json.loads(archive.read("config.json"))
        network = DecomposableAttention(Architecture(**config["config"]["architecture"]))
        network.load_weights(path)
    except Exception as error:  # zipfile, zlib, h5py and Keras each have their own
        cause = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
        raise error_at(path, None, f"is damaged, or is no dam-ibp network ({cause}).") from error
    if not all(np.isfinite(weights).all() for weights in network.get_weights()):
        raise error_at(path, None, "is damaged: it has weights that are not finite.")
    return network
