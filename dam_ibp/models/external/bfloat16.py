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
        config = self._model.config
        if config.model_type == "deberta-v2" and getattr(config, "position_buckets", 0) > 0:
            _skip_far_distances(self._model.base_model.encoder)

    def fingerprint(self) -> str:
        return contents_sha256([], super().fingerprint(), "bfloat16")

    def _batch_tokens(self, device: "torch.device") -> int:
        tokens = super()._batch_tokens(device)
        return min(tokens, _CPU_BATCH_TOKENS) if device.type == "cpu" else tokens


def _skip_far_distances(encoder: "torch.nn.Module") -> None:
    """DeBERTa scores each word against all 512 distances, and then picks those that occur.

    Leaving out the others changes no logit, and saves two fifths of the time on sentences.
    """
    if (table := encoder.get_rel_embedding()) is None:
        return
    whole_table, middle = encoder.get_rel_embedding, len(table) // 2

    def narrow(_: object, inputs: tuple["torch.Tensor", ...]) -> None:
        tokens = inputs[0].shape[1]
        # From half of the span on, several distances share a row.
        span = tokens if tokens <= middle // 2 else middle
        encoder.get_rel_embedding = lambda: whole_table()[middle - span : middle + span]
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = span

    encoder.register_forward_pre_hook(narrow)
