"""`py:MODULE:FUNCTION`, a function or a pipeline that is named on the command line."""

import hashlib
import importlib
import traceback
from pathlib import Path
from typing import Any

from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.models.external.scores import label_names
from dam_ibp.models.scikit.classifier import PipelineClassifier
from dam_ibp.models.scikit.estimators import is_estimator
from dam_ibp.verify.classifier import Classifier

# The user's code may raise anything. Its `sys.exit()` would end a gated run with a pass.
_FAILURES = (Exception, SystemExit)


class ImportedFunction(FunctionClassifier):
    """It may carry `labels`, `probabilities` and `independent` as attributes of its own."""

    def __init__(self, name: str, function: Any, files: list[Path]) -> None:
        self.name, self.files = name, files
        labels = label_names(getattr(function, "labels", None))
        super().__init__(function, labels, getattr(function, "probabilities", None))
        self.labels = tuple(map(str, self.labels))
        self.label_by_label(getattr(function, "independent", False))

    def fingerprint(self) -> str:
        """Covers the module's source, and not the weights that it may load."""
        described = [self.name, self.labels, self.probabilities, *self.thresholds().items()]
        parts = [*described, *map(file_sha256, self.files)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _run(self, texts: list[Any]) -> object:
        try:
            return super()._run(texts)
        except InputError as error:
            raise error_at(self.name, None, str(error)) from error
        except _FAILURES as error:
            raise InputError(f"{self.name} raised {_told(error)}") from error


class ImportedPipeline(ImportedFunction, PipelineClassifier):
    """A fitted pipeline of scikit-learn."""


def load(reference: str) -> Classifier:
    """The name may also be that of a `dam_ibp.Model`, such as `from_keras` makes."""
    name, (found, files) = f"py:{reference}", _import(reference)
    classifier = getattr(found, "classifier", None)
    if not isinstance(classifier, Classifier):
        return (ImportedPipeline if is_estimator(found) else ImportedFunction)(name, found, files)
    classifier.name, classifier.files = name, [*classifier.files, *files]
    return classifier


def _import(reference: str) -> tuple[Any, list[Path]]:
    """What `MODULE:NAME` names, and the module's source file if it has one."""
    name, (module_name, _, attribute) = f"py:{reference}", reference.partition(":")
    if not (attribute and all(part.isidentifier() for part in module_name.split("."))):
        raise error_at(name, None, "must read py:MODULE:FUNCTION, as py:my_model:predict.")
    try:
        module = importlib.import_module(module_name.removesuffix(".py"))
        found = getattr(module, attribute)
    except _FAILURES as error:
        raise error_at(name, None, f"cannot be imported: {_told(error)}") from error
    source = getattr(module, "__file__", None)
    return found, [Path(source)] if source else []


def _told(error: BaseException) -> str:
    """The error in one line, with the place where it was raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(frame.filename).name}, line {frame.lineno})"
    ours = frame.filename == __file__ or "importlib" in frame.filename
    message = " ".join(str(error).split())[:300]
    return f"{type(error).__name__}{': ' * bool(message)}{message}{'' if ours else place}."
