"""Frozen word vectors. Every word has one, also a word first met after training."""

import abc
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import tokenizers

from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at

UNKNOWN_WORDS = 100


class WordVectors(abc.ABC):
    """Maps words to vectors of length 1.

    A kind is a float16 `table` and an `index` into it, a JSON text. Training sees the very numbers
    that are stored, so a certificate holds for the model on disk.
    """

    kind: ClassVar[str]
    cased = False

    def __init__(self, table: np.ndarray, index: str) -> None:
        self.table = table
        self.index = index
        self.size = table.shape[1]

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns float32 `[words, size]`."""
        vectors = self._raw(words).astype(np.float64).reshape(len(words), self.size)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    @abc.abstractmethod
    def _raw(self, words: Sequence[str]) -> np.ndarray: ...

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.kind} {self.table.shape} {self.index}".encode())
        digest.update(np.ascontiguousarray(self.table).data)
        return digest.hexdigest()

    def save(self, directory: Path) -> None:
        with atomic.replacing(directory / "table.npy") as scratch:
            np.save(scratch, self.table)
        atomic.write_text(directory / "index.json", self.index)
        atomic.write_text(directory / "sha256", self.fingerprint)

    def is_saved(self, directory: Path) -> bool:
        stamp = directory / "sha256"
        return stamp.is_file() and stamp.read_text() == self.fingerprint


class PieceVectors(WordVectors):
    """A word is the mean of its pieces in a transformer's token table. The index is a tokenizer."""

    kind = "pieces"

    def __init__(self, table: np.ndarray, index: str) -> None:
        super().__init__(table, index)
        self._tokenizer = tokenizers.Tokenizer.from_str(index)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        upper, lower = self._pieces(["The", "the"])
        self.cased = upper != lower

    def _pieces(self, words: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch(list(words), add_special_tokens=False)
        return [list(encoding.ids) for encoding in encodings]

    def _raw(self, words: Sequence[str]) -> np.ndarray:
        return np.array([self.table[ids].sum(0, dtype=np.float64) for ids in self._pieces(words)])


class ListedVectors(WordVectors):
    """GloVe or word2vec. Other words hash to one of 100 random vectors, as in Parikh et al."""

    kind = "listed"

    def __init__(self, table: np.ndarray, index: str) -> None:
        super().__init__(table, index)
        words = json.loads(index)
        self._rows = {word: row for row, word in reversed(list(enumerate(words)))}
        # A few capitals, such as "<UNK>", do not make a list cased.
        self.cased = sum(word != word.lower() for word in words) > 0.05 * len(words)

    def _raw(self, words: Sequence[str]) -> np.ndarray:
        return np.array([self._vector(word) for word in words])

    def _vector(self, word: str) -> np.ndarray:
        row = self._rows.get(word, self._rows.get(word.lower()))
        if row is not None:
            return self.table[row]
        bucket = int.from_bytes(hashlib.sha256(word.encode()).digest()) % UNKNOWN_WORDS
        return _hashed(f"unknown {bucket}", self.size)


class RandomVectors(WordVectors):
    """Each word's vector is made from its hash. The table has no rows."""

    kind = "random"

    @classmethod
    def of_size(cls, size: int) -> "RandomVectors":
        return cls(np.zeros((0, size), np.float16), "null")

    def _raw(self, words: Sequence[str]) -> np.ndarray:
        return np.array([_hashed(word, self.size) for word in words])


def _hashed(text: str, size: int) -> np.ndarray:
    # NumPy's generators may change between releases, and a stored model must not.
    return np.frombuffer(hashlib.shake_256(text.encode()).digest(size), np.uint8) - 127.5


def load_vectors(directory: Path, kind: str) -> WordVectors:
    """Reads what `WordVectors.save` wrote."""
    kinds = {each.kind: each for each in (PieceVectors, ListedVectors, RandomVectors)}
    try:
        table = np.load(directory / "table.npy", mmap_mode="r", allow_pickle=False)
        return kinds[kind](np.asarray(table), (directory / "index.json").read_bytes().decode())
    except Exception as error:  # tokenizers raises plain Exception
        raise error_at(directory, None, f"the word vectors cannot be read: {error}") from error
