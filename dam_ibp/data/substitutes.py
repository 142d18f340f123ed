"""A user's table of the words that may stand for one another."""

import collections
import functools
import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from dam_ibp.data import words
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256
from dam_ibp.files.table import open_table

MAX_ROWS = 1_000_000
MAX_CHARACTERS = 100
_COLUMNS = ("word", "replacement")


class Substitutes:
    """Matches a word or a phrase in any letter case, and gives its replacements in the text's.

    >>> Substitutes([("good", "fine"), ("no good", "bad")]).found_in("GOOD, or no good?")
    [(0, 4, ('FINE',)), (9, 16, ('bad',)), (12, 16, ('fine',))]
    """

    def __init__(self, pairs: Iterable[tuple[str, str]], name: str = "substitutes") -> None:
        self.name, self.pairs = name, sorted(set(pairs))

    @classmethod
    def of(cls, given: object, encoding: str | None = None) -> "Substitutes":
        """Takes a file's path, or a mapping from each word to one replacement or several."""
        if isinstance(given, Substitutes):
            return given
        if isinstance(given, str | os.PathLike):
            path = os.fspath(given)
            # A pipe can be read only once, and the reader says why a file cannot be read at all.
            can_hash = os.access(path, os.R_OK) and Path(path).is_file()
            return _from_file(path, encoding, file_sha256(path) if can_hash else object())
        if isinstance(given, Mapping):
            return cls(_from_mapping(given))
        raise InputError(f"substitutes must be a path or a mapping. Received: {given!r:.80}.")

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.pairs).encode()).hexdigest()

    def found_in(self, text: str) -> list[tuple[int, int, tuple[str, ...]]]:
        """The spans of whole words that have replacements, in order, each with those."""
        spans, found = words.Words(text).spans, []
        for first, (start, _) in enumerate(spans):
            for _, end in spans[first : first + self._most_words]:
                written = text[start:end]
                listed = self._by_key.get(_key(written), ())
                spelt = (new if word == written else _cased(new, written) for word, new in listed)
                if choices := tuple(dict.fromkeys(each for each in spelt if each != written)):
                    found.append((start, end, choices))
        return found

    @functools.cached_property
    def _by_key(self) -> dict[str, list[tuple[str, str]]]:
        by_key = collections.defaultdict(list)
        for pair in self.pairs:
            by_key[_key(pair[0])].append(pair)
        return dict(by_key)

    @functools.cached_property
    def _most_words(self) -> int:
        phrases = (key for key in self._by_key if not (key.isascii() and key.isalpha()))
        return max((len(words.split(key)) for key in phrases), default=1)


def _key(phrase: str) -> str:
    folded = unicodedata.normalize("NFKC", phrase).casefold()
    return " ".join(folded.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


def _cased(replacement: str, like: str) -> str:
    if like.islower():
        return replacement.lower()
    if like.isupper() and len(like) > 1:
        return replacement.upper()
    return replacement[:1].upper() + replacement[1:] if like[0].isupper() else replacement


@functools.lru_cache(1)
def _from_file(path: str, encoding: str | None, content: object) -> Substitutes:
    """A program may verify many times with one table, which takes a second to read."""
    return Substitutes(_read(path, encoding), path)


def _read(path: str, encoding: str | None) -> Iterator[tuple[str, str]]:
    table, rows = open_table(path, expected=_COLUMNS, encoding=encoding), 0
    places = [at for name in _COLUMNS if (at := table.find(name)) is not None]
    if len(places) < len(_COLUMNS):
        cause = f"needs the columns word and replacement, and has {', '.join(table.columns):.200}."
        raise error_at(path, None, cause)
    for rows, (line, cells) in enumerate(table.rows(max(places) + 1, None, places), 1):
        word, replacement = (cells[at] for at in places)
        if problem := _problem(word, replacement, rows):
            raise error_at(path, line, problem)
        yield word, replacement
    if not rows:
        raise error_at(path, None, "has no rows.")


def _from_mapping(given: Mapping[object, object]) -> Iterator[tuple[str, str]]:
    rows = 0
    for word, value in given.items():
        for new in value if isinstance(value, Iterable) and not isinstance(value, str) else [value]:
            if not (isinstance(word, str) and isinstance(new, str)):
                raise InputError(
                    f"substitutes must map words to words. Received: {word!r}: {new!r}."
                )
            if cause := _problem(word.strip(), new.strip(), rows := rows + 1):
                raise InputError(f"substitutes: the entry for {word!r:.60} {cause}")
            yield word.strip(), new.strip()


def _problem(word: str, replacement: str, row: int) -> str | None:
    if row > MAX_ROWS:
        return f"is past the limit of {MAX_ROWS:,} substitutes."
    for name, cell in zip(_COLUMNS, (word, replacement), strict=True):
        if not cell:
            return f"has no {name}."
        if len(cell) > MAX_CHARACTERS or "\n" in cell or "\t" in cell:
            return f"has a {name} that is not one line of up to {MAX_CHARACTERS} characters."
    return None
