"""The base model: which one a ceiling was fitted to, and what it said."""

import contextlib
import dataclasses
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from dam_ibp.data.examples import Example, hash_examples
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import schemes
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.function import FunctionClassifier

if TYPE_CHECKING:  # It needs the hf extra.
    from dam_ibp.models.external.huggingface import HuggingFaceClassifier

_CHUNK = 1024
_REPLAYED = 64
# Another batch may move a logit by this much.
_SAME_LOGITS = 1e-4

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Pin:
    """What must be unchanged of a base model.

    Attributes:
        sha256: of a function's source and attributes, or of a transformer's settings and weights.
        probabilities: whether a function returns them.
        tokenizer_sha256: of a transformer's tokenizer. Format version 2 has none.
    """

    name: str
    revision: str | None
    sha256: str
    probabilities: bool = False
    tokenizer_sha256: str | None = None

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
        if difference := self._difference(found, base):
            cause = f"was fitted to {pinned} with {difference}. Guard that model anew."
            raise error_at(owner, None, cause)
        base.labels = base.labels or labels
        return base

    def _difference(self, found: "Pin", base: ExternalClassifier) -> str | None:
        is_version_2 = found.tokenizer_sha256 and not self.tokenizer_sha256
        if found.sha256 != self.sha256 and not (
            is_version_2 and cast("HuggingFaceClassifier", base).folder_sha256() == self.sha256
        ):
            return f"the hash {self.sha256[:12]}, and {base.name} has {found.sha256[:12]}"
        if self.tokenizer_sha256 not in (None, found.tokenizer_sha256):
            return f"another tokenizer than {base.name} has"
        return None


def open_base(name: str, probabilities: bool | None) -> tuple[ExternalClassifier, Pin]:
    base = schemes.load_external(name) if schemes.is_external(name) else None
    if not isinstance(base, ExternalClassifier):
        raise error_at(name, None, "is no base model: it must be hf:NAME or py:MODULE:FUNCTION.")
    if isinstance(base, FunctionClassifier):
        pin = Pin(name, None, base.fingerprint(), bool(probabilities))
        base.describe(probabilities=probabilities)
        return base, pin
    if base.revision:
        name = name.partition("@")[0]
    else:
        name = f"hf:{Path(name.removeprefix('hf:')).expanduser().resolve()}"
    model = cast("HuggingFaceClassifier", base)
    return base, Pin(name, base.revision, model.weights_sha256, False, model.tokenizer_sha256)


def remembered_logits(
    base: ExternalClassifier, examples: Sequence[Example], path: Path
) -> np.ndarray:
    """Runs the base model on the examples. That takes long, so `path` keeps its answers."""
    key, logits = f"{base.fingerprint()} {hash_examples(examples)}", np.empty((0, len(base.labels)))
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*unreadable), np.load(path, allow_pickle=False) as stored:
        logits = stored["logits"] if str(stored["key"]) == key else logits
    if not _still_holds(base, examples, logits):
        _logger.info(f"{base.name} no longer gives the answers in {path}, so it reads all again")
        logits = logits[:0]
    while (done := len(logits)) < len(examples):
        texts = [example.texts for example in examples[done : done + _CHUNK]]
        logits = np.vstack([logits, base.logits(texts)])
        with atomic.replacing(path) as scratch:
            np.savez(scratch, key=key, logits=logits)
        _logger.info(f"{base.name} has read {len(logits):,} of {len(examples):,} examples")
    return logits


def _still_holds(base: ExternalClassifier, examples: Sequence[Example], logits: np.ndarray) -> bool:
    """A function's hash does not cover the weights that it loads, so some rows are replayed."""
    if not (isinstance(base, FunctionClassifier) and len(logits)):
        return True
    rows = np.random.default_rng(0).permutation(len(logits))[:_REPLAYED]
    again = base.logits([examples[row].texts for row in rows])
    return np.allclose(again, logits[rows], _SAME_LOGITS, _SAME_LOGITS, equal_nan=True)
