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
# Of the other rows that have a word, this share must have one label for the word to tell it.
_TELLING = 0.75


class LabelEvidence:
    """Knows which words go with which label in the single texts that it is given."""

    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self._rows: collections.Counter[str] = collections.Counter()
        self._by_label: dict[object, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )
        for example in itertools.takewhile(lambda each: each.inputs == SINGLE, examples):
            if example.label is not None:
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
        tells = functools.partial(self._tells, record.get("label"))
        return any(map(tells, gone)) and not any(map(tells, left))

    def _tells(self, label: object, word: str) -> bool:
        # The row itself is left out. One row with another label is imagined, as few prove little.
        agreeing = self._by_label.get(label, {}).get(word, 0) - 1
        return agreeing > 0 and agreeing >= _TELLING * self._rows[word]


def is_named(record: Mapping[str, Any], side: str, deleted: Sequence[int]) -> bool:
    """Whether the deletion takes a negation, or a word of the predicted class's name."""
    tokens = record[f"{side}_tokens"]
    if any(is_negation(tokens[at].lower()) for at in deleted):
        return True
    names = _words([_CAMEL_CASE.sub(" ", str(record["prediction"]))])
    gone, _ = _parted(tokens, deleted)
    return any(_is_alike(word, name) for word in gone for name in names)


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
    """
    >>> [_is_alike(word, "translate") for word in ("translation", "transfer")]
    [True, False]
    """
    if not (word + name).isalpha():
        return word == name
    stem = max(min(len(word), len(name)) - 2, _SHORTEST_STEM)
    return len(name) >= _SHORTEST_NAME and word[:stem] == name[:stem]
