"""Word vectors from the token table of a Hugging Face model."""

import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import safetensors
import tokenizers
from tokenizers import normalizers

from dam_ibp.data.vectors import PieceVectors
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256

# The default vectors, on which the shipped models depend.
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_PINS: Mapping[str, Mapping[str, str]] = {
    MINILM: {
        "revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    }
}
_WEIGHTS = "model.safetensors"
_INDEX = f"{_WEIGHTS}.index.json"
_TABLE_NAMES = (
    "word_embeddings.weight",
    "embed_tokens.weight",
    "wte.weight",
    "shared.weight",
    "embed_in.weight",
    "tok_embeddings.weight",
)

_Fetch = Callable[[str], Path | None]


def hub_vectors(name: str, pinned: bool = False) -> PieceVectors:
    """Returns the centred token table of a model in a folder, or on the hub, downloaded once.

    A stored model needs the `pinned` files, so for it a folder of that name must hold those.
    """
    fetch = functools.partial(_fetch, name, pinned=pinned)
    tokenizer, tokens = _read_tokenizer(_require(name, fetch, "tokenizer.json"))
    table = _read_table(_find_weights(name, fetch))
    centred = np.empty(table.shape, np.float16)
    np.subtract(table, table.mean(0, dtype=np.float64), out=centred)
    if not np.isfinite(centred).all():
        raise error_at(name, None, "its token table holds a number that is not finite.")
    if tokens > len(table):
        cause = f"its tokenizer has {tokens:,} tokens, and its table only {len(table):,} rows."
        raise error_at(name, None, cause)
    return PieceVectors(centred, tokenizer)


def _read_tokenizer(path: Path) -> tuple[str, int]:
    """Its JSON, changed if need be to give a lone word its token in running text, and its size."""
    try:
        text = path.read_bytes().decode()
        tokenizer = tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises plain Exception
        raise error_at(path, None, f"is damaged: {error}.") from error
    tokenizer.no_padding()
    size = tokenizer.get_vocab_size(with_added_tokens=False)
    alone, within = (tokenizer.encode(x, add_special_tokens=False).ids for x in ("the", "of the"))
    if within[-len(alone) :] == alone:
        return text, size
    # To GPT-2 and its like, a word includes the space before it. Punctuation has none.
    steps = [normalizers.Prepend(" "), normalizers.Replace(tokenizers.Regex(r"^ (?=\W)"), "")]
    tokenizer.normalizer = normalizers.Sequence([*filter(None, [tokenizer.normalizer]), *steps])
    return tokenizer.to_str(), size


def _find_weights(name: str, fetch: _Fetch) -> Path:
    """The one file that holds the token table: of a sharded model, no other is downloaded."""
    try:
        if whole := fetch(_WEIGHTS):
            return whole
    except InputError:
        # Offline, the hub cannot say that a sharded model has no such file.
        from huggingface_hub import try_to_load_from_cache

        if not isinstance(try_to_load_from_cache(name, _INDEX), str):
            raise
    if not (index := fetch(_INDEX)):
        cause = f"has no {_WEIGHTS}. Weights in a pickle, such as pytorch_model.bin, are not read."
        raise error_at(name, None, cause)
    try:
        shards = dict(json.loads(index.read_bytes())["weight_map"])
    except (KeyError, TypeError, ValueError) as error:
        raise error_at(index, None, "is damaged: it does not list the shards.") from error
    return _require(name, fetch, str(shards[_table_key(index, list(shards))]))


def _read_table(path: Path) -> np.ndarray:
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            key = _table_key(path, tensors.keys())
            if is_bfloat16 := tensors.get_slice(key).get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401 (it teaches NumPy the type)
            table = tensors.get_tensor(key)
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise error_at(path, None, f"is damaged, or of an unknown kind: {error}.") from error
    if table.ndim != 2:
        raise error_at(path, None, f"its token table has the shape {table.shape}.")
    return table.astype(np.float32) if is_bfloat16 else table


def _table_key(path: Path, keys: list[str]) -> str:
    tables = keys if len(keys) == 1 else [key for key in keys if key.endswith(_TABLE_NAMES)]
    if not tables:
        raise error_at(path, None, f"has no token table named {' or '.join(_TABLE_NAMES)}.")
    return tables[0]


def _require(name: str, fetch: _Fetch, filename: str) -> Path:
    if path := fetch(filename):
        return path
    raise error_at(name, None, f"has no {filename}, which word vectors need.")


def _fetch(name: str, filename: str, pinned: bool) -> Path | None:
    """Returns None if the model has no such file."""
    pin, local = _PINS.get(name, {}), Path(name, filename)
    if local.is_file() and not (pinned and pin and file_sha256(local) != pin.get(filename)):
        return local
    if not pin and Path(name).is_dir():
        return None
    path = _download(name, filename, pin.get("revision"))
    if path and pin and file_sha256(path) != pin.get(filename):
        raise error_at(path.resolve(), None, "has the wrong hash. Delete it and try again.")
    return path


def _download(name: str, filename: str, commit: str | None) -> Path | None:
    import huggingface_hub.constants

    # The client that would find a commit's file in the cache takes long to import.
    folder = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    if commit and (cached := folder / "snapshots" / commit / filename).is_file():
        return cached
    try:
        return Path(huggingface_hub.hf_hub_download(name, filename, revision=commit))
    except huggingface_hub.errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise InputError(
            f"cannot download {filename} of {name}: {why_unavailable(error)} "
            "Training works without a download with --embeddings=random or a local file."
        ) from error


def why_unavailable(error: BaseException) -> str:
    """Says why a request to the Hugging Face hub failed, and what to do."""
    from huggingface_hub import errors

    cause: BaseException | None = error
    while cause:
        status = getattr(getattr(cause, "response", None), "status_code", 0)
        if isinstance(cause, errors.GatedRepoError):
            return "it is gated. Accept its terms on the hub, and log in with `hf auth login`."
        if isinstance(cause, errors.HFValidationError) or status in (401, 403, 404):
            return (
                "the hub shows no such model, and no local folder has that name. Check the name, "
                "or log in with `hf auth login` if it is private."
            )
        if status == 429:
            return "the hub has had too many requests (429). Wait, or log in with `hf auth login`."
        if status >= 500:
            return f"the hub is failing ({status}). Try again later."
        if isinstance(cause, OSError) and cause.filename:
            return f"{cause.filename}: {cause.strerror}."
        cause = cause.__cause__ or cause.__context__
    return "it is not in the cache, and the hub cannot be reached or HF_HUB_OFFLINE is set."
