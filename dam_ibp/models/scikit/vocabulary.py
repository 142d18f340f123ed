"""How a vectoriser reads the units of a text, where that does not depend on which are kept."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

# A pattern of word characters and \b alone. It sees no further than a run of word characters.
_LOCAL_PATTERN = re.compile(
    r"(\(\?u\))?(\\b)?((\\w|\[(a-z|A-Z|0-9|_)+\])(\+|\{[1-9]\d*,\d*\})?)+(\\b)?"
)
_WORD_CHARACTER = re.compile(r"\w")
# UAX 29 never parts two of these, and so a cut always leaves a space between them.
_JOINING = regex.compile(
    r"(?V1)[\w&&[\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}\p{WB=ExtendNumLet}]]"
)
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}]")
MAX_ORDER = 3


class Trie(NamedTuple):
    """The n-grams of a vocabulary, and their beginnings. A feature's node is its column.

    Node n leads by `words[e]` to `children[e]`, for each e from `first[n]` up to `first[n + 1]`.
    A word is the node of its own 1-gram.
    """

    first: np.ndarray
    words: np.ndarray
    children: np.ndarray


class Vocabulary:
    """The terms that a vectoriser can count: those within its `orders`."""

    def __init__(self, columns: Mapping[str, int], orders: tuple[int, int]) -> None:
        self.columns, self.orders = columns, orders
        spaces = range(orders[0] - 1, orders[1])
        nodes = {term: int(at) for term, at in columns.items() if term.count(" ") in spaces}
        edges, waiting = [], [term for term in nodes if " " in term]
        for term in waiting:
            head, _, word = term.rpartition(" ")
            if head not in nodes and " " in head:
                waiting.append(head)
            ends = [nodes.setdefault(each, len(columns) + len(nodes)) for each in (head, word)]
            edges.append((*ends, nodes[term]))
        parents, words, children = np.array(edges, np.int32).reshape(-1, 3).T
        order, every = np.lexsort((words, parents)), np.arange(len(columns) + len(nodes) + 1)
        self.trie = Trie(np.searchsorted(parents[order], every), words[order], children[order])
        self.words = {term: node for term, node in nodes.items() if " " not in term}


def unsupported(vectoriser: Any) -> str | None:
    """Names a setting under which the tokens of a cut text are not known from its units."""
    fewest, most = vectoriser.ngram_range
    holds = {
        "input": vectoriser.input == "content",
        "analyzer": vectoriser.analyzer == "word",
        "preprocessor": vectoriser.preprocessor is None,
        "tokenizer": vectoriser.tokenizer is None,
        "strip_accents": vectoriser.strip_accents in (None, "ascii", "unicode"),
        "token_pattern": _LOCAL_PATTERN.fullmatch(str(vectoriser.token_pattern)),
        "ngram_range": 1 <= fewest <= most <= MAX_ORDER,
        "dtype": np.dtype(vectoriser.dtype) in (np.int64, np.float64),
    }
    return next((name for name, is_met in holds.items() if not is_met), None)


class UnitReader:
    """Reads units with the vectoriser's own preprocessor, pattern and stop words."""

    def __init__(self, vectoriser: Any, vocabulary: Vocabulary) -> None:
        self._prepare = vectoriser.build_preprocessor()
        self._tokenize = vectoriser.build_tokenizer()
        self._stop_words = vectoriser.get_stop_words() or ()
        self._lowers, self._nodes = vectoriser.lowercase, vocabulary.words
        self._known: dict[str, list[int]] = {}

    def words(self, text: str, spans: Sequence[tuple[int, int]]) -> list[list[int]] | None:
        """The nodes of each unit's tokens, with -1 for an unknown one.

        The tokens of any `Words.cut` of the text are then those of its kept units, in order.
        Returns None if that is not certain.
        """
        if not (text.isascii() or self._stay_apart(text, spans)):
            return None
        return [self._read(text[start:end]) for start, end in spans]

    def _read(self, unit: str) -> list[int]:
        if (words := self._known.get(unit)) is None:
            tokens = self._tokenize(self._prepare(unit))
            words = [self._nodes.get(each, -1) for each in tokens if each not in self._stop_words]
            self._known[unit] = words
        return words

    def _stay_apart(self, text: str, spans: Sequence[tuple[int, int]]) -> bool:
        """Whether no cut can join the word characters of two units, as it might "8" and "½".

        A cut leaves no gap only after an opening mark, or between units that UAX 29 keeps apart
        by itself. The second then had no gap before it, and the first had none after it or the
        second begins with no letter or digit. All of ASCII passes.
        """
        # The lower case of a capital sigma depends on the letters around it.
        if self._lowers and "\N{GREEK CAPITAL LETTER SIGMA}" in text:
            return False
        edges = [0, *itertools.chain(*spans), len(text)]
        gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        for gap in set(gaps) - {""}:
            if not (read := self._prepare(gap)) or _WORD_CHARACTER.search(read):
                return False
        for at, (start, end) in enumerate(spans):
            if (unit := text[start:end]).isascii():
                continue
            if not (read := self._prepare(unit)):
                return False
            may_follow = at and not gaps[at] and _WORD_CHARACTER.match(read[0])
            may_lead = at + 1 < len(spans) and not gaps[at + 1] and _WORD_CHARACTER.match(read[-1])
            if may_follow and not _JOINING.match(unit[0]):
                return False
            if may_lead and (_OPENING.match(unit) or not _JOINING.match(unit[-1])):
                return False
        return True
