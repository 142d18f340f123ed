"""The files of a Hugging Face model: where they are, which of them are loaded, and their hashes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import transformers

from dam_ibp.files.errors import InputError
from dam_ibp.files.hashing import file_sha256

_WEIGHTS = "model.safetensors"
_TOKENIZER_EXTRAS = ("special_tokens_map.json", "added_tokens.json")
# What transformers builds a tokenizer from, if its class's own files are not there.
_OTHER_VOCABULARIES = ("tokenizer.model", "tiktoken.model", "tekken.json")


class Snapshot:
    """A folder, or one commit of a model of the hub: `NAME` or `NAME@REVISION`.

    Attributes:
        source: the folder or the name, as transformers takes it.
        revision: the commit, or None for a folder.
        folder: where the files are on this machine.
    """

    def __init__(self, reference: str) -> None:
        is_local = Path(reference).expanduser().is_dir()
        if is_local:
            self.source, revision = str(Path(reference).expanduser()), ""
        else:
            self.source, _, revision = reference.partition("@")
        self.revision: str | None = revision or None
        # transformers applies an adapter only if peft is installed, and otherwise says nothing.
        if self._find("adapter_config.json"):
            raise InputError(
                "has an adapter, such as LoRA. Merge the adapter with peft's merge_and_unload(), "
                "and save the model and its tokenizer in a new folder."
            )
        config = transformers.utils.cached_file(self.source, "config.json", revision=self.revision)
        if not config:
            raise FileNotFoundError("it has no config.json")
        self.folder = Path(config).parent
        # The cache names a snapshot's folder by its commit.
        self.revision = None if is_local else self.folder.name

    def stay_in_the_cache(self) -> None:
        """From now on the hub is asked nothing, as the model is read like any folder."""
        self.source = str(self.folder)

    def read_json(self, filename: str) -> Any:
        """Returns None if the model has no such file."""
        path = self._find(filename)
        return json.loads(Path(path).read_bytes()) if path else None

    def _find(self, filename: str) -> str | None:
        return transformers.utils.cached_file(
            self.source,
            filename,
            revision=self.revision,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )

    def weight_files(self, config: transformers.PreTrainedConfig) -> list[Path]:
        """Those that transformers chooses, of all that the folder may hold."""
        usual = _WEIGHTS if (self.folder / _WEIGHTS).is_file() else f"{_WEIGHTS}.index.json"
        path = self.folder / (getattr(config, "transformers_weights", None) or usual)
        if path.suffix != ".json":
            return [path]
        shards = set(json.loads(path.read_bytes())["weight_map"].values())
        return [self.folder / shard for shard in sorted(shards)]

    def tokenizer_files(self, tokenizer: transformers.PreTrainedTokenizerBase) -> list[Path]:
        if tokenizer.is_fast and (self.folder / "tokenizer.json").is_file():
            names = ["tokenizer.json"]
        else:
            names = sorted({*tokenizer.vocab_files_names.values(), *_OTHER_VOCABULARIES})
        return self._present([*names, *_TOKENIZER_EXTRAS])

    def settings_files(self) -> list[Path]:
        return self._present(["config.json", "tokenizer_config.json"])

    def _present(self, names: Iterable[str]) -> list[Path]:
        return [self.folder / name for name in names if (self.folder / name).is_file()]


def contents_sha256(paths: Iterable[Path], *more: object) -> str:
    """Names play no part, so a copy of a snapshot has its original's hash."""
    return hashlib.sha256(json.dumps([*map(file_sha256, paths), *more]).encode()).hexdigest()
