"""What the directories of all kinds of model hold: `model.keras` and `vectors/`."""

import contextlib
import functools
import hashlib
import importlib
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import h5py
import numpy as np

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest

MAX_NETWORK_BYTES = 1 << 30
_MAX_CONFIG_BYTES = 1 << 20


class HasWeights(Protocol):
    """A Keras network, or a `StoredNetwork`."""

    def get_weights(self) -> list[np.ndarray]: ...


class StoredLayer(NamedTuple):
    """Where Keras puts a layer's weights in `model.keras`, and their shapes."""

    path: str
    shapes: tuple[tuple[int, ...], ...]


# The layers of an architecture by name, in the order of Keras's `get_weights`.
Layout = Callable[[Mapping[str, Any]], Mapping[str, StoredLayer]]


class StoredNetwork:
    """The weights of a `model.keras`, as arrays. The Keras network is built only if it is used.

    Args:
        kind: the Keras class, as "module:name".
    """

    def __init__(self, kind: str, sizes: Mapping[str, Any], weights: list[np.ndarray]) -> None:
        self._kind, self.sizes, self._weights = kind, sizes, weights

    def get_weights(self) -> list[np.ndarray]:
        return self.built.get_weights() if "built" in vars(self) else self._weights

    @functools.cached_property
    def built(self) -> Any:
        module, name = self._kind.split(":")
        kind = getattr(importlib.import_module(module), name)
        network = kind.from_config({"architecture": self.sizes})
        network.set_weights(self._weights)
        return network


def in_keras(network: HasWeights) -> Any:
    """Imports TensorFlow, if the network is a stored one."""
    return network.built if isinstance(network, StoredNetwork) else network


def by_layer(network: HasWeights, layers: Mapping[str, StoredLayer]) -> dict[str, list[np.ndarray]]:
    """The weights of each layer as they are now, in float64."""
    weights = iter(network.get_weights())
    return {
        name: [next(weights).astype(np.float64) for _ in layer.shapes]
        for name, layer in layers.items()
    }


def sizes_of(network: Any) -> Mapping[str, Any]:
    """The fields of a network's architecture."""
    return network.sizes if isinstance(network, StoredNetwork) else vars(network.architecture)


def fingerprint(network: HasWeights, described: object) -> str:
    """A SHA-256 of some JSON values, and then of the weights."""
    digest = hashlib.sha256(json.dumps(described).encode())
    for weights in network.get_weights():
        digest.update(weights.astype("<f4").tobytes())
    return digest.hexdigest()


def save(network: HasWeights, vectors: WordVectors, directory: Path) -> dict[str, str]:
    """Writes both, and returns the manifest's "vectors".

    Vectors that are there already are left alone: they can be a thousand times the network's size.
    """
    if not vectors.is_saved(directory / "vectors"):
        vectors.save(directory / "vectors")
    with atomic.replacing(directory / "model.keras") as scratch:
        in_keras(network).save(scratch)
    return {"kind": vectors.kind, "sha256": vectors.fingerprint}


def load(
    directory: Path, record: Mapping[str, Any], kind: str, layout: Layout
) -> tuple[StoredNetwork, WordVectors]:
    """Reads both, and checks them against the manifest `record`."""
    with fields_of(directory):
        described, classes = record["vectors"], len(set(record["labels"]))
        vectors_kind, sha256 = described["kind"], described["sha256"]
    network = _load_network(directory / "model.keras", kind, layout)
    if "hub" in described:
        from dam_ibp.data import hub  # slow to import

        vectors: WordVectors = hub.hub_vectors(str(described["hub"]), pinned=True)
    else:
        vectors = load_vectors(directory / "vectors", vectors_kind)
    if vectors.fingerprint != sha256:
        raise error_at(directory, None, "its word vectors are not those it was trained on.")
    if (network.sizes["classes"], network.sizes["vector_size"]) != (classes, vectors.size):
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


def _load_network(path: Path, kind: str, layout: Layout) -> StoredNetwork:
    # Keras's own loader would import TensorFlow, and build whatever classes the file names.
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NETWORK_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_NETWORK_BYTES >> 30} GiB")
            with archive.open("config.json") as file:
                sizes = json.loads(file.read(_MAX_CONFIG_BYTES))["config"]["architecture"]
            _check_sizes(sizes, path.stat().st_size)
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            weights = _read_weights(archive.read("model.weights.h5"), layout(sizes))
    except Exception as error:  # zipfile, zlib and h5py each have their own
        cause = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
        raise error_at(path, None, f"is damaged, or is no dam-ibp network ({cause}).") from error
    if not all(np.isfinite(each).all() for each in weights):
        raise error_at(path, None, "is damaged: it has weights that are not finite.")
    return StoredNetwork(kind, sizes, weights)


def _read_weights(contents: bytes, layers: Mapping[str, StoredLayer]) -> list[np.ndarray]:
    shapes = {
        f"{layer.path}/vars/{at}".lstrip("/"): shape
        for layer in layers.values()
        for at, shape in enumerate(layer.shapes)
    }
    with h5py.File(io.BytesIO(contents)) as file:
        # A link or a dataset can point to another file. `visititems` follows no such link.
        found: dict[str, Any] = {}
        file.visititems(found.__setitem__)
        stored = {name: each for name, each in found.items() if isinstance(each, h5py.Dataset)}
        if {name: each.shape for name, each in stored.items()} != shapes:
            raise ValueError("its weights are not those of its architecture")
        if any(each.external or each.is_virtual for each in stored.values()):
            raise ValueError("it refers to weights in another file")
        return [stored[name].astype(np.float32)[()] for name in shapes]


def _check_sizes(architecture: Mapping[str, int], file_bytes: int) -> None:
    """A compressed weight can be far larger than its file, so the sizes must fit the file."""
    for name in ("units", "vector_size", "classes"):
        # Every network has a kernel of about `units` rows by each of these.
        size = architecture[name]
        if type(size) is not int or not 0 < size * architecture["units"] <= file_bytes:
            raise ValueError(f"its weights cannot be those of {name}={size!r:.40}")
