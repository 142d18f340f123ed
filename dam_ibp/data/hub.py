"""Word vectors from the token table of a Hugging Face model."""

from collections.abc import Mapping
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors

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
_TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight")


def hub_vectors(name: str) -> PieceVectors:
    """Downloads the model's tokenizer and weights once, and returns its centred token table."""
    tokenizer, weights = _fetch(name, "tokenizer.json"), _fetch(name, "model.safetensors")
    with safetensors.safe_open(weights, "numpy") as tensors:
        keys = tensors.keys()
        tables = keys if len(keys) == 1 else [key for key in keys if key.endswith(_TABLE_NAMES)]
        if not tables:
            raise error_at(name, None, f"has no token table named {' or '.join(_TABLE_NAMES)}.")
        table = tensors.get_tensor(tables[0])
    centred = (table - table.mean(0, dtype=np.float64)).astype(np.float16)
    return PieceVectors(centred, tokenizer.read_bytes().decode())


def _fetch(name: str, filename: str) -> Path:
    pin = _PINS.get(name, {})
    try:
        path = Path(huggingface_hub.hf_hub_download(name, filename, revision=pin.get("revision")))
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise InputError(
            f"cannot download {filename} of {name} from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the network. Training works without "
            "a download with --embeddings=random or a local file."
        ) from error
    if pin and file_sha256(path) != pin[filename]:
        raise error_at(path.resolve(), None, "has the wrong hash. Delete it and try again.")
    return path
