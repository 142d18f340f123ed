"""What the `fit` command leaves in a directory, for `score` and `evaluate`."""

import dataclasses
import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dam_ibp.credal import storage
from dam_ibp.credal.automation import Gaps, Threshold
from dam_ibp.credal.classifier import CredalClassifier
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.weights import Floats
from dam_ibp.files.atomic import replacing
from dam_ibp.files.errors import error_at


@dataclasses.dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    label: str | None = None
    id: str | None = None
    expert: str | None = None

    def names(self) -> list[str]:
        return [name for name in dataclasses.astuple(self) if name]


class Examples(NamedTuple):
    """Rows as a network takes them, and their classes."""

    rows: Floats
    labels: Ints


@dataclasses.dataclass(frozen=True)
class Model:
    """A classifier, how to read files for it, and when to trust it.

    Attributes:
        missing: the cells that mean a missing value.
        examples_sha256: identifies the file of training rows. `evaluate` fits gradient boosting on
            them, as scikit-learn can save a fitted model only with pickle.
    """

    classifier: CredalClassifier
    roles: Roles = dataclasses.field(default_factory=Roles)
    missing: tuple[str, ...] = ()
    threshold: Threshold | None = None
    gaps: Gaps | None = None
    examples_sha256: str | None = None


def write_model(directory: Path, model: Model, examples: Examples) -> None:
    """Replaces the model in `directory`. A kill at any moment leaves the old one or the new."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, rows=examples.rows, labels=examples.labels)
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    # Named by its content, so that it cannot overwrite the rows of the model still in place.
    path = _examples_path(directory, digest)
    with replacing(path) as scratch:
        scratch.write_bytes(buffer.getvalue())
    record = {
        "roles": dataclasses.asdict(model.roles),
        "missing": model.missing,
        "threshold": model.threshold and dataclasses.asdict(model.threshold),
        "gaps": model.gaps and dataclasses.asdict(model.gaps),
        "examples_sha256": digest,
        "classifier": storage.to_record(model.classifier),
    }
    storage.FORMAT.write(directory / storage.MODEL_FILE, record)
    for old in _examples_files(directory):
        if old != path:
            old.unlink()


def read_model(directory: Path) -> Model:
    """Reads what `write_model` or, with only a classifier in it, `storage.save` wrote."""
    with storage.reading(directory) as record:
        roles, threshold = record.get("roles", {}), record.get("threshold")
        gaps = record["gaps"] if threshold else None
        digest = record.get("examples_sha256")
        return Model(
            storage.from_record(record["classifier"]),
            Roles(**{role: name and str(name) for role, name in roles.items()}),
            tuple(map(str, record.get("missing", ()))),
            Threshold(**threshold) if threshold else None,
            Gaps(tuple(map(int, gaps["variables"])), int(gaps["most"])) if gaps else None,
            bytes.fromhex(digest).hex() if digest else None,
        )


def read_examples(directory: Path, model: Model) -> Examples | None:
    """Returns the training rows, or None if the model came without them."""
    if not model.examples_sha256:
        return None
    path = _examples_path(directory, model.examples_sha256)
    if not path.exists():
        return None
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != model.examples_sha256:
        cause = "is damaged. Fit again, or delete it to evaluate without gradient boosting."
        raise error_at(path, None, cause)
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return Examples(arrays["rows"], arrays["labels"])


def model_files(directory: Path) -> list[Path]:
    return [directory / storage.MODEL_FILE, *_examples_files(directory)]


def _examples_files(directory: Path) -> list[Path]:
    return list(directory.glob(_examples_path(directory, "?" * 16).name))


def _examples_path(directory: Path, digest: str) -> Path:
    return directory / f"training-rows-{digest[:16]}.npz"
