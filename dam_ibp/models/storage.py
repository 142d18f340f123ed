"""Opens a model of any kind."""

import importlib
from pathlib import Path

from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest
from dam_ibp.verify.classifier import Classifier

# The module whose `load(directory, manifest)` opens each kind. Only the one in use is imported.
KINDS = {"dam": "dam_ibp.models.dam.storage"}
# The names of the models in the package, and their folders.
SHIPPED = {"shipped": "certified", "shipped_ibp": "ibp"}


def locate(name: str | Path | None) -> Path:
    """The directory of a shipped model, which is the default, or of the user's."""
    name = "shipped" if name is None else name
    if isinstance(name, str) and name in SHIPPED:
        return Path(__file__).parent / "shipped" / SHIPPED[name]
    return Path(name)


def load(name: str | Path | None = None) -> Classifier:
    """Reads a model directory, or a shipped model. Runs no code from it."""
    directory = locate(name)
    record = manifest.read(directory)
    if str(record["kind"]) not in KINDS:
        cause = f"holds a model of the kind {record['kind']!r}. Upgrade dam-ibp."
        raise error_at(directory, None, cause)
    classifier = importlib.import_module(KINDS[record["kind"]]).load(directory, record)
    classifier.name = "shipped" if name is None else str(name)
    return classifier
