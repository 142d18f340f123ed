"""`hf:NAME_OR_FOLDER`, a sequence classifier that transformers runs on PyTorch."""

import collections
import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from dam_ibp.data.examples import Example, noun
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.external import thresholds
from dam_ibp.models.external.batcher import Slope, Texts
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.scores import label_names
from dam_ibp.verify.logits import Logits

try:
    import torch
    import transformers

    from dam_ibp.models.external import attention
    from dam_ibp.models.external.pretrained import Pretrained, first_line, load_pretrained
    from dam_ibp.models.external.snapshot import contents_sha256
except ImportError as error:
    raise InputError(
        f"a Hugging Face model needs transformers and PyTorch, and {error.name} is missing. "
        "Install dam-ibp with its hf extra: pip install '.[hf]'"
    ) from error

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
# A backward pass holds what every layer computed.
_SLOPE_BATCH_SHARE = 0.25
# Over ten times the greatest error that a replay in float64 has found.
_FLOAT32_ROUNDING = 1e-4
# In half precision, another batch or processor moves a confidence by a few steps of that type.
_HALF_PRECISION_STEPS = 4
_FAILURES = (RuntimeError, IndexError, ValueError, TypeError)
_ANY_TEXT = ("It is a good film, and not a long one.",)

_logger = logging.getLogger(__name__)


class HuggingFaceClassifier(ExternalClassifier):
    """Runs in the checkpoint's own precision, on a GPU if there is one."""

    def __init__(self, reference: str, loaded: Pretrained | None = None) -> None:
        super().__init__()
        self.name = f"hf:{reference}"
        loaded = loaded or load_pretrained(reference)
        self._snapshot, self._model, self._tokenizer, settings = loaded
        config, snapshot = self._model.config, self._snapshot
        self._model.requires_grad_(False)
        self.revision = snapshot.revision
        self.files = [
            *snapshot.settings_files(),
            *snapshot.folder.glob("*.safetensors*"),
            *snapshot.tokenizer_files(self._tokenizer),
        ]
        self.labels = tuple(map(str, label_names(config.id2label)))
        self._independent = settings.sigmoid or config.problem_type == "multi_label_classification"
        step = torch.finfo(self._model.dtype).eps
        self.rounding = max(_FLOAT32_ROUNDING, _HALF_PRECISION_STEPS * step)
        self._max_length = _max_length(self._model, self._tokenizer, settings.max_length)
        self._table_sizes = _table_sizes(self._model)
        self._attention_types = {
            module: module.attention_type
            for module in self._model.modules()
            if hasattr(module, "set_attention_type") and hasattr(module, "attention_type")
        }
        self._warned = False
        # The weights move at the first call, by when another device may have been chosen.
        self.device = "gpu" if torch.cuda.is_available() else "cpu"

    def use_device(self, device: str) -> None:
        kind, _, index = device.partition(":")
        if kind == "gpu" and int(index or 0) >= torch.cuda.device_count():
            raise InputError(f"there is no device {device}: PyTorch does not see that GPU.")
        self.device = device

    def fingerprint(self) -> str:
        return contents_sha256([], self.weights_sha256, self.tokenizer_sha256, self.thresholds())

    @functools.cached_property
    def weights_sha256(self) -> str:
        """Covers the settings, the weights that were loaded, and the vocabulary."""
        return self._sha256_with(self._snapshot.weight_files(self._model.config))

    @functools.cached_property
    def tokenizer_sha256(self) -> str:
        return contents_sha256(self._snapshot.tokenizer_files(self._tokenizer))

    def folder_sha256(self) -> str:
        """What a guard of format version 2 pins: weights that are not loaded count too."""
        return self._sha256_with(sorted(self._snapshot.folder.glob("*.safetensors")))

    def _sha256_with(self, weights: Sequence[Path]) -> str:
        vocabulary = sorted(self._tokenizer.get_vocab().items())
        return contents_sha256([*self._snapshot.settings_files(), *weights], vocabulary)

    def problem(self, example: Example) -> str | None:
        if problem := super().problem(example):
            return problem
        try:
            [encoded] = self._encode([example.texts])
        except (TypeError, UnicodeError):
            return f"the {noun(example.inputs)} is not valid Unicode."
        cause = self._unreadable(encoded)
        return cause and f"the {noun(example.inputs)} {cause}."

    def _unreadable(self, encoded: Mapping[str, list[int]]) -> str | None:
        """Checked beforehand, as an index past a table leaves a GPU unusable."""
        pieces, (tokens, types) = encoded["input_ids"], self._table_sizes
        if not pieces:
            return "has none of the model's tokens"
        if len(pieces) > self._max_length:
            return (
                f"has {len(pieces):,} of the model's tokens, and the model would cut it to "
                f"{self._max_length:,}"
            )
        if max(pieces) >= tokens:
            token = self._tokenizer.convert_ids_to_tokens(max(pieces))
            return f"has the token {token!r}, for which the model has no embedding"
        if types and max(encoded.get("token_type_ids", [0])) >= types:
            return "has a second sentence, for which the model has no token type"
        return None

    def logits(self, texts: list[Texts]) -> np.ndarray:
        """A text that the model cannot read gets NaN. A cut can, rarely, leave one."""
        encoded = self._encode(texts)
        logits = np.full((len(texts), self._model.config.num_labels), np.nan)
        for batch in self._batches(encoded):
            logits[batch] = self._each_that_works([encoded[at] for at in batch])
        return logits

    def has_slopes(self) -> bool:
        return self._causal is not None

    @functools.cached_property
    def _causal(self) -> bool | None:
        """Which kind of mask gives the model's own logits and a gradient. None if neither does."""
        rows, weights = self._encode([_ANY_TEXT]), np.eye(1, len(self.labels))
        # Only a fast tokenizer says where in the text its tokens are.
        if not (self._tokenizer.is_fast and list(self._batches(rows))):
            return None
        for causal in (False, True):
            with contextlib.suppress(Exception):  # Each architecture refuses in its own way.
                found = self._backward(rows, weights, causal)
                if attention.is_faithful(*found, self._forward(rows), self.rounding):
                    return causal
        return None

    def slopes(self, asked: list[Slope]) -> list[np.ndarray]:
        """Those of a text that the model fails on are 0."""
        slopes, rows = super().slopes(asked), self._encode([each.texts for each in asked])
        for batch in self._batches(rows, _SLOPE_BATCH_SHARE):
            weights = np.array([asked[at].weights for at in batch])
            try:
                _, found = self._backward([rows[at] for at in batch], weights, bool(self._causal))
            except _FAILURES:
                continue
            for at, by_token in zip(batch, found, strict=True):
                texts, side, _ = asked[at]
                [tokens] = self._tokenized([texts]).encodings
                own = [place for place, text in enumerate(tokens.sequence_ids) if text == side]
                spans = np.array(tokens.offsets)[own].tolist()
                slopes[at] = attention.by_character(texts[side], spans, by_token[own])
        return slopes

    def _batches(
        self, encoded: list[dict[str, list[int]]], share: float = 1
    ) -> Iterator[list[int]]:
        """Readable texts of equal length, so that no padding costs time or changes a result."""
        by_length = collections.defaultdict(list)
        for index, row in enumerate(encoded):
            if not self._unreadable(row):
                by_length[len(row["input_ids"])].append(index)
        kind, _, number = self.device.partition(":")
        device = torch.device(f"cuda:{number or 0}" if kind == "gpu" else "cpu")
        if self._model.device != device:
            self._model.to(device)
        for length, indices in by_length.items():
            size = max(int(share * self._batch_tokens(device)) // length, 1)
            yield from (indices[start : start + size] for start in range(0, len(indices), size))

    def _batch_tokens(self, device: torch.device) -> int:
        # A decoder finds a batch's last tokens by the padding token, even if there is none.
        if getattr(self._model.config.get_text_config(), "pad_token_id", None) is None:
            return 0
        # In half precision a batch changes the logits visibly, and a CPU gains little by one.
        if device.type == "cpu" and self.rounding > _FLOAT32_ROUNDING:
            return 0
        return _BATCH_TOKENS[device.type]

    def _each_that_works(self, rows: list[dict[str, list[int]]]) -> np.ndarray:
        """Halves a batch that fails: BART's does if one text spells out its end token."""
        try:
            return self._forward(rows)
        except _FAILURES as error:
            cause = first_line(error)
        if half := len(rows) // 2:
            return np.vstack([*map(self._each_that_works, (rows[:half], rows[half:]))])
        try:
            self._forward(self._encode([("a a a a a a a a",)]))
        except _FAILURES as error:
            raise error_at(self.name, None, f"fails on any text: {first_line(error)}.") from error
        if not self._warned:
            self._warned = True
            _logger.warning(
                f"warning: {self.name} failed on a text ({cause}). An example with such a text or "
                "reduction is never proved, and without a witness it is `numerical`."
            )
        return np.full((1, self._model.config.num_labels), np.nan)

    def _forward(self, rows: list[dict[str, list[int]]]) -> np.ndarray:
        with torch.inference_mode(), _full_precision(self._model.device):
            return self._model(**self._prepared(rows)).logits.cpu().double().numpy()

    def _backward(
        self, rows: list[dict[str, list[int]]], weights: np.ndarray, causal: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        # The user's program may have turned gradients off.
        with torch.inference_mode(False), torch.enable_grad(), _full_precision(self._model.device):
            return attention.token_slopes(self._model, self._prepared(rows), weights, causal)

    def _prepared(self, rows: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
        # After one short text, BigBird would use another attention on all that follow.
        for module, attention_type in self._attention_types.items():
            module.set_attention_type(attention_type)
        device = self._model.device
        return {key: torch.tensor([row[key] for row in rows], device=device) for key in rows[0]}

    def _tokenized(self, texts: list[Texts]) -> transformers.BatchEncoding:
        columns = map(list, zip(*texts, strict=True))
        return self._tokenizer(*columns, truncation=False, padding=False, verbose=False)

    def _encode(self, texts: list[Texts]) -> list[dict[str, list[int]]]:
        encoded = self._tokenized(texts)
        return [{key: rows[at] for key, rows in encoded.items()} for at in range(len(texts))]


class HuggingFaceRegressor(HuggingFaceClassifier):
    """Has one score on a scale of its own, such as stars. Its logit is the score less a cut."""

    _cut: float | None = None

    def label_by_label(
        self, independent: bool = False, threshold: thresholds.Threshold | None = None
    ) -> None:
        if threshold is not None:
            [self._cut] = thresholds.thresholds(threshold, self.labels, raw=True).values()
        self._required_cut()

    def _required_cut(self) -> float:
        if self._cut is None:
            cause = (
                "is a regression model, and only you can say where its score turns from no to "
                "yes. Give that score as --threshold or threshold=, such as 3 for 1 to 5 stars."
            )
            raise error_at(self.name, None, cause)
        return self._cut

    @property
    def notice(self) -> str:  # type: ignore[override]
        return (
            f"The model gives a score, and one above {self._cut:g} counts as {self.labels[0]}. "
            "The confidence is the score's distance from that threshold. The model has no "
            "probabilities: `probability` is only the sigmoid of that distance."
        )

    def fingerprint(self) -> str:
        return contents_sha256([], super().fingerprint(), self._cut)

    def logits(self, texts: list[Texts]) -> np.ndarray:
        return super().logits(texts) - self._required_cut()

    def rounded(self, logits: np.ndarray) -> Logits:
        return Logits(logits, super().rounded(logits + self._required_cut()).error)


def load(reference: str) -> HuggingFaceClassifier:
    loaded = load_pretrained(reference)
    is_regression = loaded.model.config.problem_type == "regression"
    return (HuggingFaceRegressor if is_regression else HuggingFaceClassifier)(reference, loaded)


def _max_length(
    model: transformers.PreTrainedModel,
    tokenizer: transformers.PreTrainedTokenizerBase,
    saved: int | None,
) -> int:
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    limits = [tokenizer.model_max_length, positions, saved or 0]
    for name, table in model.named_modules():
        # RoBERTa and its like count positions from after the padding token's.
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            limits.append(len(table.weight) - table.padding_idx - 1)
    return min(limit for limit in limits if limit > 0)


def _table_sizes(model: transformers.PreTrainedModel) -> tuple[float, int]:
    """How many tokens have an embedding, and how many token types, if it has such a table."""
    config = model.config.get_text_config()
    return getattr(config, "vocab_size", np.inf), getattr(config, "type_vocab_size", 0)


@contextlib.contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """TF32 and autocast err by far more than is allowed for. The program's settings come back."""
    backends = torch.backends
    kernels = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul)
    before = [each.fp32_precision for each in kernels]
    try:
        for each in kernels:
            each.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for each, precision in zip(kernels, before, strict=True):
            each.fp32_precision = precision
