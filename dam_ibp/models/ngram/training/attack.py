"""The worst edits of a whole batch of training texts, from one lattice.

The edits are made to a text's spelling, so a word here is whatever stands between two spaces.
"""

import collections
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.lattice import SOURCE, TARGET, Lattice, Strings, arcs_of, kept, mistyped
from dam_ibp.models.ngram.paths import Longest, Walker
from dam_ibp.models.ngram.training.config import Threat

# A typo brings in a space, or one of so many of the commonest characters.
_ALPHABET = 40
_SPACE = 0


class Texts(NamedTuple):
    """Text i is the strings whose numbers are the `pieces` from `starts[i]` to `starts[i + 1]`."""

    pieces: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], numbers: Mapping[str, int]) -> "Texts":
        pieces = np.fromiter(map(numbers.__getitem__, itertools.chain(*texts)), np.int64)
        return cls(pieces, _starts([len(text) for text in texts]))

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.pieces for part in parts]), _starts(lengths))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def take(self, chosen: np.ndarray) -> "Texts":
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        starts = _starts(lengths)
        places = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], lengths)
        return Texts(self.pieces[places], starts)

    def thinned(self, keep: np.ndarray) -> "Texts":
        """Keeps the marked pieces. A text that would lose all of its pieces keeps them all."""
        keep = keep | np.repeat(np.diff(_starts(keep)[self.starts]) == 0, self.lengths)
        return Texts(self.pieces[keep], _starts(keep)[self.starts])


class Attacker:
    """Numbers all the strings of a run: characters, words, and each word's substitutes."""

    def __init__(
        self, words: collections.Counter[str], substitutes: Mapping[str, Sequence[str]], automaton: Automaton
    ) -> None:
        counts = collections.Counter[str]()
        for word, count in words.items():
            for character in word:
                counts[character] += count
        characters = [" ", *(character for character, _ in counts.most_common())]
        self._alphabet, self._empty = min(len(characters), 1 + _ALPHABET), len(characters)
        strings = [*characters, "", *(f"{word} " for word in words)]
        self.numbers = dict(zip(words, itertools.count(self._empty + 1), strict=False))
        self._letters = Texts.of(strings, {each: at for at, each in enumerate(characters)})
        listed = [substitutes.get(string[:-1], ()) for string in strings]
        self._substitutes = len(strings) + _starts(list(map(len, listed)))
        strings += (f"{new} " for new in itertools.chain(*listed))
        self.strings = Strings.of(strings, automaton)

    def leads(self, walker: Walker, texts: Texts, labels: np.ndarray) -> np.ndarray:
        """Each class's lead over the label on the texts themselves, without the biases."""
        lattice = Lattice.of(self.strings, kept(np.append(texts.pieces, _SPACE)))
        return walker.longest(lattice, _jobs(texts, labels, 0), walker.table.shape[1], 1).leads[:, 0]

    def worst(
        self,
        walker: Walker,
        texts: Texts,
        labels: np.ndarray,
        threat: Threat,
        rivals: np.ndarray | Callable[[np.ndarray], np.ndarray],
    ) -> Texts:
        """Edits texts of words so that each one's rival gains the most on its label.

        `rivals` may be a function that chooses them from the largest leads, `[texts, classes]`.
        Two typos at once would take fifty times as long as one, so they are made in turn.
        """
        if threat.edit != "typo":
            arcs, most = self._word_edits(texts, threat)
            return self._edited(walker, texts, labels, rivals, arcs, most)
        letters = self._letters.take(texts.pieces)
        # A text's last node is the next one's first, so an empty piece keeps insertions from it.
        starts = letters.starts[texts.starts]
        pieces = np.insert(letters.pieces, starts[:-1], self._empty)
        texts = Texts(pieces, starts + np.arange(len(starts)))
        for _ in range(threat.most or 0):
            gaps = np.ones(len(texts.pieces) + 1, bool)
            gaps[texts.starts] = False
            places = np.flatnonzero(gaps), np.flatnonzero(gaps[:-1] & gaps[1:])
            arcs = mistyped(*places, 0, self._alphabet, self._empty)
            texts = self._edited(walker, texts, labels, rivals, arcs, 1)
        return texts

    def _word_edits(self, texts: Texts, threat: Threat) -> tuple[np.ndarray, np.ndarray | int | None]:
        """The arcs, and how many of them a text may take."""
        places = np.arange(len(texts.pieces))
        if threat.edit == "substitute":
            first, last = self._substitutes[texts.pieces], self._substitutes[texts.pieces + 1]
            return arcs_of(places, places + 1, first, last)[first < last], threat.most
        most = np.minimum(texts.lengths - 1, threat.most or len(places)).clip(0)
        if threat.edit == "delete":
            return arcs_of(places, places + 1, _SPACE, _SPACE + 1), most
        ends = np.repeat(texts.starts[1:], texts.lengths)
        return arcs_of(places, ends, _SPACE, _SPACE + 1)[ends - places <= most.repeat(texts.lengths)], 1

    def _edited(
        self,
        walker: Walker,
        texts: Texts,
        labels: np.ndarray,
        rivals: np.ndarray | Callable[[np.ndarray], np.ndarray],
        arcs: np.ndarray,
        most: np.ndarray | int | None,
    ) -> Texts:
        own = kept(np.append(texts.pieces, _SPACE))
        lattice, levels = Lattice.of(self.strings, np.concatenate([own, arcs])), np.max(0 if most is None else most) + 1
        too_many = np.arange(levels) > np.reshape(0 if most is None else most, (-1, 1))

        def longest(first: np.ndarray | int, count: int) -> Longest:
            found = walker.longest(lattice, _jobs(texts, labels, first), count, int(levels), most is None)
            return found._replace(leads=np.where(too_many[..., None], -np.inf, found.leads))

        if callable(rivals):
            rivals = rivals(longest(0, walker.table.shape[1]).leads.max(1))
        found = longest(rivals, 1)
        taken, strings = found.edits(np.arange(len(labels)), found.leads[..., 0].argmax(1)).T
        sources, targets = lattice.arcs[taken, SOURCE], lattice.arcs[taken, TARGET]

        # Each edit's string goes in before the pieces that it spans, and those become empty.
        size = len(texts.pieces) + 1
        spanned = (np.bincount(sources, minlength=size) - np.bincount(targets, minlength=size)).cumsum()
        pieces = np.insert(np.where(spanned[:-1], self._empty, texts.pieces), sources, strings)
        return Texts(pieces, texts.starts + np.searchsorted(np.sort(sources), texts.starts))


def _jobs(texts: Texts, labels: np.ndarray, rivals: np.ndarray | int) -> np.ndarray:
    columns = texts.starts[:-1], texts.starts[1:], labels, np.broadcast_to(rivals, len(labels))
    return np.stack(columns, 1, dtype=np.int64)


def _starts(lengths: Iterable[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
