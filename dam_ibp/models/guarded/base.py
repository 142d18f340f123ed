"""The base model: which one a ceiling was fitted to."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dam_ibp.files.errors import error_at
from dam_ibp.models import schemes
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.function import FunctionClassifier

if TYPE_CHECKING:  # It needs the hf extra.
    from dam_ibp.models.external.huggingface import HuggingFaceClassifier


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
