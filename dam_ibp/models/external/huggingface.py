"""`hf:NAME_OR_FOLDER`, a sequence classifier that transformers runs on PyTorch."""

import collections
import functools
import hashlib
import json
from pathlib import Path

import numpy as np

from dam_ibp.data.examples import Example, noun
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.scores import label_names

try:
    import torch
    import transformers
except ImportError as error:
    raise InputError(
        f"a Hugging Face model needs transformers and PyTorch, and {error.name} is missing. "
        "Install dam-ibp with its hf extra: pip install '.[hf]'"
    ) from error

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
_MODEL_FILES = ("config.json", "*.safetensors*", "*token*", "vocab*", "merges.txt", "*.model")


class HuggingFaceClassifier(ExternalClassifier):
    """Runs in float32, on a GPU if there is one. `NAME@REVISION` pins a model of the hub."""

    # Over ten times the greatest error that benchmarks/audit_replay.py finds against float64.
    rounding = 1e-4

    def __init__(self, reference: str) -> None:
        super().__init__()
        self.name = f"hf:{reference}"
        self._local = Path(reference).expanduser().is_dir()
        if self._local:
            source, revision = str(Path(reference).expanduser()), ""
        else:
            source, _, revision = reference.partition("@")
        try:
            self._open(source, revision or None)
        except InputError:
            raise
        except Exception as error:  # the hub, safetensors and transformers share no base class
            cause = str(error).strip().partition("\n")[0][:240].rstrip(".")
            raise error_at(
                self.name,
                None,
                f"cannot be loaded ({cause}). It must be a folder or a model of the hub, with "
                "safetensors weights and no code of its own.",
            ) from error
        self.use_device("gpu" if torch.cuda.is_available() else "cpu")

    def _open(self, source: str, revision: str | None) -> None:
        config_file = transformers.utils.cached_file(source, "config.json", revision=revision)
        self._folder = Path(str(config_file)).parent
        # The cache names a snapshot's folder by its commit.
        self.revision = None if self._local else self._folder.name
        pinned = {"revision": self.revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(source, **pinned)
        self._check_head(config)
        self._model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            source, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **pinned
        )
        if missing := sorted(report["missing_keys"]):
            cause = f"has no trained classification head: its weights lack {missing[0]}."
            raise error_at(self.name, None, cause)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source, **pinned)
        # Without its files, transformers makes a tokenizer that knows only the special tokens.
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise error_at(self.name, None, "has no tokenizer. Save it beside the model.")
        self.labels = label_names(config.id2label)
        positions = getattr(config, "max_position_embeddings", None) or -1
        limits = (self._tokenizer.model_max_length, positions)
        self._max_length = min(limit for limit in limits if limit > 0)
        self.files = [path for pattern in _MODEL_FILES for path in self._folder.glob(pattern)]

    def _check_head(self, config: transformers.PreTrainedConfig) -> None:
        kinds = config.architectures or ["ForSequenceClassification"]
        if not any(kind.endswith("ForSequenceClassification") for kind in kinds):
            cause = f"has no classification head: it is a {kinds[0]}."
        elif config.problem_type == "regression" or config.num_labels < 2:
            cause = "has a regression head, or a single score."
        elif config.problem_type == "multi_label_classification":
            cause = "has a multi-label head."
        else:
            return
        raise error_at(self.name, None, f"{cause} An audit needs one class of two or more.")

    def use_device(self, device: str) -> None:
        kind, _, index = device.partition(":")
        if kind == "gpu" and int(index or 0) >= torch.cuda.device_count():
            raise InputError(f"there is no device {device}: PyTorch does not see that GPU.")
        self._model.to(f"cuda:{index or 0}" if kind == "gpu" else "cpu")
        self.device = device

    def fingerprint(self) -> str:
        return self._fingerprint

    @functools.cached_property
    def _fingerprint(self) -> str:
        """Of the files' contents, so a copy of a snapshot has its original's."""
        patterns = ("config.json", "tokenizer_config.json", "*.safetensors")
        paths = [path for pattern in patterns for path in sorted(self._folder.glob(pattern))]
        parts = [*map(file_sha256, paths), sorted(self._tokenizer.get_vocab().items())]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def problem(self, example: Example) -> str | None:
        if problem := super().problem(example):
            return problem
        try:
            length = len(self._encode([example.texts])["input_ids"][0])
        except (TypeError, UnicodeError):
            return f"the {noun(example.inputs)} is not valid Unicode."
        if length > self._max_length:
            return (
                f"the {noun(example.inputs)} has {length:,} of the model's tokens, and the model "
                f"would cut it to {self._max_length:,}."
            )
        return None

    def logits(self, texts: list[Texts]) -> np.ndarray:
        """Batches texts of equal length, so that no padding costs time or changes a result."""
        encoded, by_length = self._encode(texts), collections.defaultdict(list)
        for index, pieces in enumerate(encoded["input_ids"]):
            by_length[len(pieces)].append(index)
        # A cut can, rarely, leave more pieces than the model takes. Its logits stay NaN.
        logits = np.full((len(texts), len(self.labels)), np.nan)
        device = self._model.device
        # A decoder finds a batch's last tokens by the padding token, even if there is none.
        tokens = 0 if self._model.config.pad_token_id is None else _BATCH_TOKENS[device.type]
        for length, indices in by_length.items():
            size = max(tokens // max(length, 1), 1)
            for start in range(0, len(indices) if 0 < length <= self._max_length else 0, size):
                batch = indices[start : start + size]
                inputs = {
                    name: torch.tensor([rows[at] for at in batch], device=device)
                    for name, rows in encoded.items()
                }
                logits[batch] = self._forward(inputs)
        return logits

    def _forward(self, inputs: dict[str, torch.Tensor]) -> np.ndarray:
        try:
            with torch.inference_mode():
                return self._model(**inputs).logits.cpu().numpy()
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise error_at(self.name, None, f"failed on its input: {cause}") from error

    def _encode(self, texts: list[Texts]) -> transformers.BatchEncoding:
        columns = map(list, zip(*texts, strict=True))
        return self._tokenizer(*columns, truncation=False, padding=False, verbose=False)


def load(reference: str) -> HuggingFaceClassifier:
    return HuggingFaceClassifier(reference)
