"""Word vectors from a GloVe or word2vec text file."""

import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dam_ibp.data.vectors import ListedVectors
from dam_ibp.files.errors import error_at
from dam_ibp.files.text import TextFile, is_garbled

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_BINARY = "is not text. Save binary vectors as text, or give the folder of a Hugging Face model."

_logger = logging.getLogger(__name__)


def read_vectors(path: Path, encoding: str | None = None) -> ListedVectors:
    """Reads lines of a word and its numbers, gzipped or not, under an optional word2vec header."""
    return _parse(path, TextFile(path, encoding).lines())


def _parse(path: Path, lines: Iterable[tuple[int, str]]) -> ListedVectors:
    garbled_lines: list[int] = []
    words: list[str] = []
    table = bytearray()
    size, promised = 0, None
    for number, line in lines:
        # Only ASCII spaces separate: GloVe has words that hold other kinds.
        fields = list(filter(None, line.rstrip("\r\n").replace("\t", " ").split(" ")))
        if not fields:
            continue
        if not size and len(fields) == 2 and all(map(str.isdecimal, fields)):
            promised, size = map(int, fields)
            continue
        if not words and (is_garbled(" ".join(fields[1:])) or _CONTROL.search(line)):
            raise error_at(path, None, _BINARY)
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
        if is_garbled(word := " ".join(fields[:-size])):
            # word2vec cuts a long word after so many bytes, even inside a character.
            garbled_lines.append(number)
            continue
        words.append(word)
        table += (vector / (np.linalg.norm(vector) or 1)).astype(np.float16).tobytes()
    if not words:
        raise error_at(path, None, "holds no word vectors.")
    if promised not in (None, count := len(words) + len(garbled_lines)):
        raise error_at(path, None, f"has {count} words, and its header says {promised}.")
    if garbled_lines:
        _logger.warning(
            "%s: words left out for bytes that are not text: %d, the first on line %d.",
            *(path, len(garbled_lines), garbled_lines[0]),
        )
    return ListedVectors(np.frombuffer(table, np.float16).reshape(-1, size), json.dumps(words))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
