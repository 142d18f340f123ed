"""Word vectors from a GloVe or word2vec text file."""

import gzip
import json
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dam_ibp.data.vectors import ListedVectors
from dam_ibp.files.errors import error_at


def read_vectors(path: Path) -> ListedVectors:
    """Reads lines of a word and its numbers, gzipped or not, under an optional word2vec header."""
    try:
        with path.open("rb") as file:
            start = file.read(4)
        if start.startswith(b"PK\x03\x04"):
            raise error_at(path, None, "is a zip archive. Unpack it first.")
        encoding = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        opener = gzip.open if start.startswith(b"\x1f\x8b") else open
        with opener(path, "rt", encoding=encoding) as lines:
            return _parse(path, lines)
    except UnicodeDecodeError as error:
        raise error_at(path, None, "is not UTF-8 text. Save binary vectors as text.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise error_at(path, None, f"cannot be read: {cause}.") from error


def _parse(path: Path, lines: Iterable[str]) -> ListedVectors:
    words: list[str] = []
    table = bytearray()
    size, promised = 0, None
    for number, line in enumerate(lines, 1):
        # Only ASCII spaces separate: GloVe has words that hold other kinds.
        fields = list(filter(None, line.rstrip("\r\n").replace("\t", " ").split(" ")))
        if not fields:
            continue
        if not size and len(fields) == 2 and all(map(str.isdecimal, fields)):
            promised, size = map(int, fields)
            continue
        size = size or len(fields) - 1
        # The numbers are counted from the end, as a word may hold spaces: ". . .".
        extra = len(fields) - size - 1
        if not size or extra < 0 or (extra and "." in fields[extra] and _is_number(fields[extra])):
            raise error_at(path, number, f"expected a word and {size or 'some'} numbers.")
        try:
            vector = np.array(fields[-size:], np.float64)
        except ValueError as error:
            raise error_at(path, number, f"{error}.") from error
        if not np.isfinite(vector).all():
            raise error_at(path, number, "holds a number that is not finite.")
        words.append(" ".join(fields[:-size]))
        table += (vector / (np.linalg.norm(vector) or 1)).astype(np.float16).tobytes()
    if not words:
        raise error_at(path, None, "holds no word vectors.")
    if promised not in (None, len(words)):
        raise error_at(path, None, f"has {len(words)} words, and its header says {promised}.")
    return ListedVectors(np.frombuffer(table, np.float16).reshape(-1, size), json.dumps(words))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
