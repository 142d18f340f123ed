"""Opens another's model by its name: `hf:NAME_OR_FOLDER` or `py:MODULE:FUNCTION`."""

import importlib
from pathlib import Path

from dam_ibp.verify.classifier import Classifier

# The module whose `load(reference)` opens each `SCHEME:reference`. Only the one in use is imported.
SCHEMES = {"hf": "dam_ibp.models.external.huggingface", "py": "dam_ibp.models.external.imported"}


def is_external(name: str | Path | None) -> bool:
    return isinstance(name, str) and name.startswith(tuple(f"{scheme}:" for scheme in SCHEMES))


def load_external(name: str) -> Classifier:
    scheme, _, reference = name.partition(":")
    classifier: Classifier = importlib.import_module(SCHEMES[scheme]).load(reference)
    classifier.hashed &= scheme != "py"
    return classifier
