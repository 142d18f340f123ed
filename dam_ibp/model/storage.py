"""The model directory: `model.json`, `model.keras` and `vectors/`."""

import dataclasses
import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data import hub
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format
from dam_ibp.model.network import Architecture, DecomposableAttention

FORMAT = Format("dam-ibp model", 1)
_SHIPPED: dict[str | Path | None, Path] = {
    name: Path(__file__).parent / "shipped" / folder
    for name, folder in {None: "certified", "shipped": "certified", "shipped_ibp": "ibp"}.items()
}


@dataclasses.dataclass(frozen=True)
class Classifier:
    """A trained network, and all that gives its inputs and outputs a meaning."""

    network: DecomposableAttention
    vectors: WordVectors
    labels: tuple[str, ...]
    training: dict[str, Any] = dataclasses.field(default_factory=dict)

    def fingerprint(self) -> str:
        """A SHA-256 of the labels, vectors and weights: of what a certificate speaks about."""
        digest = hashlib.sha256(json.dumps([self.labels, self.vectors.fingerprint]).encode())
        for weights in self.network.get_weights():
            digest.update(weights.astype("<f4").tobytes())
        return digest.hexdigest()


def save(classifier: Classifier, directory: Path) -> None:
    """Writes `model.json` last, so a directory that has it is whole.

    Vectors that are there already are left alone: they can be a thousand times the network's size.
    """
    vectors = classifier.vectors
    if not vectors.is_saved(directory / "vectors"):
        vectors.save(directory / "vectors")
    with atomic.replacing(directory / "model.keras") as scratch:
        classifier.network.save(scratch)
    record = {
        "labels": classifier.labels,
        "vectors": {"kind": vectors.kind, "sha256": vectors.fingerprint},
        "training": classifier.training,
    }
    FORMAT.write(directory / "model.json", record)


def load(directory: str | Path | None = None) -> Classifier:
    """Reads a model directory, "shipped" (the default) or "shipped_ibp". Runs no code from it."""
    directory = _SHIPPED.get(directory) or Path(str(directory))
    manifest = directory / "model.json"
    if not manifest.is_file():
        cause = "holds no model: it has no model.json" if directory.is_dir() else "is no directory"
        raise error_at(directory, None, f"{cause}.")
    record = FORMAT.read(manifest)
    try:
        labels, training, described = tuple(record["labels"]), record["training"], record["vectors"]
        kind, fingerprint = described["kind"], described["sha256"]
    except (KeyError, TypeError) as error:
        raise error_at(manifest, None, f"is damaged: missing or wrong field {error}.") from error
    network = _load_network(directory / "model.keras")
    if "hub" in described:
        vectors: WordVectors = hub.hub_vectors(described["hub"])
    else:
        vectors = load_vectors(directory / "vectors", kind)
    if vectors.fingerprint != fingerprint:
        raise error_at(directory, None, "its word vectors are not those it was trained on.")
    shape = network.architecture
    if (shape.classes, shape.vector_size) != (len(set(labels)), vectors.size):
        raise error_at(manifest, None, "does not describe the model.keras beside it.")
    return Classifier(network, vectors, labels, training)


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
