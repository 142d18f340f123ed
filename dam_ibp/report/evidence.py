"""Guesses whether a deletion took the evidence for a label, so that the label ought to change.

"I am awaiting my [refund]" should lose its class, and "My [actual] card is broken" should not.
This only orders findings and chooses training rows. No verdict and no gate rests on it.
"""

import collections
import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dam_ibp.data.examples import SINGLE, Example

_NEGATIONS = frozenset(("not", "no", "never", "cannot", "nobody", "nothing", "neither", "nor"))
_WORD = re.compile(r"[^\W_]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Shorter words are mostly function words, and two words with so long a start mostly share a stem.
_SHORTEST_NAME, _SHORTEST_STEM = 3, 4
# Of the rows that have a word, this share must have one label for the word to tell it.
_TELLING = 0.75


class LabelEvidence:
    """Knows which words go with which label in the single texts that it is given."""

    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self._rows: collections.Counter[str] = collections.Counter()
        self._labels: collections.Counter[object] = collections.Counter()
        self._by_label: dict[object, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )
        for example in itertools.takewhile(lambda each: each.inputs == SINGLE, examples):
            if example.label is not None:
                self._labels[example.label] += 1
                self._rows.update(words := _words(example.texts))
                self._by_label[example.label].update(words)

    @classmethod
    def of_records(cls, records: Iterable[Mapping[str, Any]]) -> "LabelEvidence":
        return cls(Example(tuple(each["texts"].values()), each["label"]) for each in records)

    def is_lost(self, record: Mapping[str, Any], side: str, deleted: Sequence[int]) -> bool:
        """Whether `is_named`, or all the words went that tell the row's label."""
        if is_named(record, side, deleted):
            return True
        gone, left = _parted(record[f"{side}_tokens"], deleted)
        if side != "text":  # The evidence in one text of a pair is what the other speaks of.
            other = _words(record["hypothesis_tokens" if side == "premise" else "premise_tokens"])
            return any(len(word) > _SHORTEST_NAME for word in gone & other)
        share = functools.partial(self._share, record.get("label"))
        return max(map(share, left), default=0) < _TELLING <= max(map(share, gone), default=0)

    def is_all_lost(self, record: Mapping[str, Any], side: str, deleted: Sequence[int]) -> bool:
        """Whether a negation went, or every word that even hints at the label.

        While one hint is left, a model can learn to get the text right without its main word.
        """
        tokens, label = record[f"{side}_tokens"], record["label"]
        if side != "text" or _has_negation(tokens, deleted):
            return self.is_lost(record, side, deleted)
        # The share that makes a hint is 0.79 for one of two labels, and 0.19 for one of 150.
        enough = (self._labels[label] / max(self._labels.total(), 1)) ** (1 / 3)

        def hints(words: set[str]) -> bool:
            return _names(words, label) or any(self._share(label, w) >= enough for w in words)

        gone, left = _parted(tokens, deleted)
        return hints(gone) and not hints(left)

    def _share(self, label: object, word: str) -> float:
        """Of the rows with this word. The row itself counts against it: few rows prove little."""
        return (self._by_label[label][word] - 1) / max(self._rows[word], 1)


def is_named(record: Mapping[str, Any], side: str, deleted: Sequence[int]) -> bool:
    """Whether the deletion takes a negation, or a word of the predicted class's name."""
    tokens = record[f"{side}_tokens"]
    return _has_negation(tokens, deleted) or _names(
        _parted(tokens, deleted)[0], record["prediction"]
    )


def _has_negation(tokens: Sequence[str], deleted: Sequence[int]) -> bool:
    return any(is_negation(tokens[at].lower()) for at in deleted)


def _names(words: set[str], label: object) -> bool:
    names = _words([_CAMEL_CASE.sub(" ", str(label))])
    return any(_is_alike(word, name) for word in words for name in names)


def is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.endswith(("n't", "n\N{RIGHT SINGLE QUOTATION MARK}t"))


def _parted(tokens: Sequence[str], deleted: Sequence[int]) -> tuple[set[str], set[str]]:
    """The words that are nowhere left, and those that are."""
    lost = set(deleted)
    left = _words(token for at, token in enumerate(tokens) if at not in lost)
    return _words(tokens[at] for at in lost) - left, left


def _words(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).casefold()))


def _is_alike(word: str, name: str) -> bool:
    """Whether a word is the name, its singular, a longer form of it, or has its stem.

    >>> pairs = ["tax taxes", "minimum min", "translation translate", "transfer translate"]
    >>> [_is_alike(*pair.split()) for pair in pairs]
    [True, True, True, False]
    """
    if not (word + name).isalpha():
        return word == name
    stem = max(min(len(word), len(name)) - 2, _SHORTEST_STEM)
    is_form = word.startswith(name) or name in (f"{word}s", f"{word}es")
    return len(name) >= _SHORTEST_NAME and (is_form or word[:stem] == name[:stem])
