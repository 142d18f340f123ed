"""`py:MODULE:FUNCTION`, a function that is named on the command line."""

import hashlib
import importlib
import traceback
from pathlib import Path
from typing import Any

from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models.external.function import FunctionClassifier


class ImportedFunction(FunctionClassifier):
    """A function may carry `labels` and `probabilities` as attributes of its own."""

    def __init__(self, reference: str) -> None:
        self.name = f"py:{reference}"
        module_name, _, attribute = reference.partition(":")
        if not (attribute and all(part.isidentifier() for part in module_name.split("."))):
            raise error_at(self.name, None, "must read py:MODULE:FUNCTION, as py:my_model:predict.")
        try:
            module = importlib.import_module(module_name.removesuffix(".py"))
            self._imported = getattr(module, attribute)
        except Exception as error:  # the user's code may raise anything
            raise error_at(self.name, None, f"cannot be imported: {_told(error)}") from error
        if not callable(self._imported):
            raise error_at(self.name, None, "is not a function.")
        labels = getattr(self._imported, "labels", None)
        super().__init__(self._run, labels, getattr(self._imported, "probabilities", False))
        source = getattr(module, "__file__", None)
        self.files = [Path(source)] if source else []

    def fingerprint(self) -> str:
        """Covers the module's source, and not the weights that it may load."""
        parts = [self.name, self.labels, self.probabilities, *map(file_sha256, self.files)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _run(self, texts: list[Any]) -> object:
        try:
            return self._imported(texts)
        except Exception as error:
            raise InputError(f"{self.name} raised {_told(error)}") from error


def load(reference: str) -> ImportedFunction:
    return ImportedFunction(reference)


def _told(error: Exception) -> str:
    """The error in one line, with the place where it was raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(frame.filename).name}, line {frame.lineno})"
    ours = frame.filename == __file__ or "importlib" in frame.filename
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{'' if ours else place}."
