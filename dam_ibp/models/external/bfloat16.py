"""A transformer in bfloat16, for a teacher: its labels need no proof, and it has many to give."""

from typing import TYPE_CHECKING

from dam_ibp.models.external.huggingface import HuggingFaceClassifier
from dam_ibp.models.external.snapshot import contents_sha256

if TYPE_CHECKING:  # Without PyTorch, the import above says what to install.
    import torch

# A larger batch leaves a processor's caches, which halves the speed.
_CPU_BATCH_TOKENS = 700


class Bfloat16Classifier(HuggingFaceClassifier):
    """It is not the model that its owner runs, so it proves nothing and has a hash of its own."""

    provable = False

    def __init__(self, reference: str) -> None:
        super().__init__(reference)
        self._model.bfloat16()

    def fingerprint(self) -> str:
        return contents_sha256([], super().fingerprint(), "bfloat16")

    def _batch_tokens(self, device: "torch.device") -> int:
        tokens = super()._batch_tokens(device)
        return min(tokens, _CPU_BATCH_TOKENS) if device.type == "cpu" else tokens
