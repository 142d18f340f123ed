"""What the directories of all kinds of model hold: `model.keras` and `vectors/`."""

import contextlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
import numpy as np

from dam_ibp.data import hub
from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest

Network = TypeVar("Network", bound=keras.Model)

MAX_NETWORK_BYTES = 1 << 30
_MAX_CONFIG_BYTES = 1 << 20


def save(network: keras.Model, vectors: WordVectors, directory: Path) -> dict[str, str]:
    """Writes both, and returns the manifest's "vectors".

    Vectors that are there already are left alone: they can be a thousand times the network's size.
    """
    if not vectors.is_saved(directory / "vectors"):
        vectors.save(directory / "vectors")
    with atomic.replacing(directory / "model.keras") as scratch:
        network.save(scratch)
    return {"kind": vectors.kind, "sha256": vectors.fingerprint}


def load(
    directory: Path, record: Mapping[str, Any], kind: type[Network]
) -> tuple[Network, WordVectors]:
    """Reads both, and checks them against the manifest `record`."""
    with fields_of(directory):
        described, classes = record["vectors"], len(set(record["labels"]))
        vectors_kind, fingerprint = described["kind"], described["sha256"]
    network = _load_network(directory / "model.keras", kind)
    if "hub" in described:
        vectors: WordVectors = hub.hub_vectors(str(described["hub"]), pinned=True)
    else:
        vectors = load_vectors(directory / "vectors", vectors_kind)
    if vectors.fingerprint != fingerprint:
        raise error_at(directory, None, "its word vectors are not those it was trained on.")
    shape = network.architecture
    if (shape.classes, shape.vector_size) != (classes, vectors.size):
        path = directory / manifest.FILENAME
        raise error_at(path, None, "does not describe the model.keras beside it.")
    return network, vectors


def inputs(record: Mapping[str, Any]) -> tuple[str, ...]:
    return {PAIR: PAIR, SINGLE: SINGLE}[tuple(record["inputs"])]


@contextlib.contextmanager
def fields_of(directory: Path) -> Iterator[None]:
    """For reading a manifest's fields."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        path = directory / manifest.FILENAME
        raise error_at(path, None, f"is damaged: missing or wrong field {error}.") from error


def _load_network(path: Path, kind: type[Network]) -> Network:
    # Keras's own loader would build whatever classes the file names.
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NETWORK_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_NETWORK_BYTES >> 30} GiB")
            with archive.open("config.json") as file:
                config = json.loads(file.read(_MAX_CONFIG_BYTES))
            _check_sizes(config["config"]["architecture"], path.stat().st_size)
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
        network = kind.from_config(config["config"])
        network.load_weights(path)
    except Exception as error:  # zipfile, zlib, h5py and Keras each have their own
        cause = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
        raise error_at(path, None, f"is damaged, or is no dam-ibp network ({cause}).") from error
    if not all(np.isfinite(weights).all() for weights in network.get_weights()):
        raise error_at(path, None, "is damaged: it has weights that are not finite.")
    return network


def _check_sizes(architecture: Mapping[str, int], file_bytes: int) -> None:
    """Building takes memory before any weight is read, so the sizes must fit the file first."""
    for name in ("units", "vector_size", "classes"):
        # Every network has a kernel of about `units` rows by each of these.
        size = architecture[name]
        if type(size) is not int or not 0 < size * architecture["units"] <= file_bytes:
            raise ValueError(f"its weights cannot be those of {name}={size!r:.40}")
