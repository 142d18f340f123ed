"""The base model: which one a ceiling was fitted to, and what it said."""

import contextlib
import dataclasses
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dam_ibp.data.examples import Example, hash_examples
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.function import FunctionClassifier

_CHUNK = 1024

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Pin:
    """`sha256` is the model's fingerprint as it is first opened, before it is told its labels."""

    name: str
    revision: str | None
    sha256: str
    probabilities: bool = False

    def open(self, given: str | None, labels: tuple[str, ...], owner: Path) -> ExternalClassifier:
        """Opens the base model of the directory `owner`, or the one `given`, if it is the same."""
        if given is None and not self.name.startswith("hf:"):
            raise error_at(
                owner,
                None,
                f"guards {self.name}, and a model directory runs no code. If you trust that "
                f"function, name it again: --model={self.name}, or base= in Python.",
            )
        pinned = f"{self.name}@{self.revision}" if self.revision else self.name
        base, found = open_base(
            pinned if given in (None, self.name) else str(given), self.probabilities
        )
        if found.sha256 != self.sha256:
            raise error_at(
                owner,
                None,
                f"was fitted to {pinned} with the hash {self.sha256[:12]}, and {base.name} has "
                f"{found.sha256[:12]}. Guard that model anew.",
            )
        base.labels = base.labels or labels
        return base


def open_base(name: str, probabilities: bool) -> tuple[ExternalClassifier, Pin]:
    base = storage.load(name) if storage.is_external(name) else None
    if not isinstance(base, ExternalClassifier):
        raise error_at(name, None, "is no base model: its name must start with hf: or py:.")
    if base.revision:
        name = name.partition("@")[0]
    elif name.startswith("hf:"):
        name = f"hf:{Path(name.removeprefix('hf:')).expanduser().resolve()}"
    pin = Pin(name, base.revision, base.fingerprint(), probabilities)
    if isinstance(base, FunctionClassifier):
        base.probabilities |= probabilities
    return base, pin


def remembered_logits(
    base: ExternalClassifier, examples: Sequence[Example], path: Path
) -> np.ndarray:
    """Runs the base model on the examples. That takes long, so `path` keeps its answers."""
    key, logits = f"{base.fingerprint()} {hash_examples(examples)}", np.empty((0, len(base.labels)))
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*unreadable), np.load(path, allow_pickle=False) as stored:
        logits = stored["logits"] if str(stored["key"]) == key else logits
    while (done := len(logits)) < len(examples):
        texts = [example.texts for example in examples[done : done + _CHUNK]]
        logits = np.vstack([logits, base.logits(texts)])
        with atomic.replacing(path) as scratch:
            np.savez(scratch, key=key, logits=logits)
        _logger.info(f"{base.name} has read {len(logits):,} of {len(examples):,} examples")
    return logits
