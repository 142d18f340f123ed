"""Opens a model of any kind."""

import importlib
from pathlib import Path

from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest
from dam_ibp.models.schemes import is_external, load_external
from dam_ibp.verify.classifier import Classifier

# The module whose `load(directory, manifest)` opens each kind. Only the one in use is imported.
KINDS = {
    "dam": "dam_ibp.models.dam.storage",
    "guarded": "dam_ibp.models.guarded.storage",
    "ngram": "dam_ibp.models.ngram.storage",
}
# The names of the models in the package, and their folders.
SHIPPED = {
    "shipped": "certified",
    "shipped_taught": "taught",
    "shipped_taught_v1": "taught_v1",
    "shipped_ibp": "ibp",
    "shipped_guarded": "guarded",
}
DEFAULT = "shipped_taught"

_MODEL_FILES = ("model.json", "run.json", "sweep.json", "*.keras", "*.npz", "vectors/*")


def locate(name: str | Path | None) -> Path:
    """The directory of a shipped model or of the user's. None stands for the default model."""
    name = DEFAULT if name is None else name
    if isinstance(name, str) and name in SHIPPED:
        return Path(__file__).parent / "shipped" / SHIPPED[name]
    return Path(name).expanduser()


def load(name: str | Path | None = None, base: str | None = None) -> Classifier:
    """Opens a directory, a shipped model, "hf:NAME" or "py:MODULE:FUNCTION".

    Only the last runs any code of the user's. `base` names a guarded model's base model again.
    """
    if is_external(name) and base is None:
        return load_external(str(name))
    directory = locate(name)
    record = manifest.read(directory)
    if str(record["kind"]) not in KINDS:
        cause = f"holds a model of the kind {record['kind']!r}. Upgrade dam-ibp."
        raise error_at(directory, None, cause)
    if base is not None and record["kind"] != "guarded":
        raise error_at(directory, None, f"is not a guarded model, and has no use for {base}.")
    given = {} if base is None else {"base": base}
    classifier = importlib.import_module(KINDS[record["kind"]]).load(directory, record, **given)
    classifier.name = DEFAULT if name is None else str(name)
    stored = (path for pattern in _MODEL_FILES for path in directory.glob(pattern))
    classifier.files = [*classifier.files, *stored]
    return classifier
