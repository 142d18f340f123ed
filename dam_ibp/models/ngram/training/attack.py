"""The worst edits of a whole batch of training texts, from one lattice.

The edits are made to a text's spelling, so a word here is whatever stands between two spaces.
"""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.lattice import SOURCE, TARGET, Lattice, Strings, arcs_of, kept, mistyped
from dam_ibp.models.ngram.paths import Longest, Walker
from dam_ibp.models.ngram.training.config import Threat

# A typo brings in a space, or one of so many of the commonest characters.
_ALPHABET = 40
# It is looked for in so many words of a text, as a typo costs a hundred times any other edit.
_MISTYPED_WORDS = 4
_SPACE = 0


class Aim(NamedTuple):
    """For each text: its label, the class that is to gain on it, and a draw from 0 to 1.

    With the model's `bias`, every class is tried, and the one that comes nearest is the rival.
    """

    labels: np.ndarray
    rivals: np.ndarray
    draws: np.ndarray
    bias: np.ndarray | None = None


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
        self,
        words: collections.Counter[str],
        substitutes: Mapping[str, Sequence[str]],
        automaton: Automaton,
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
        jobs, classes = _jobs(texts, labels, 0), walker.table.shape[1]
        return walker.longest(self._lattice(texts), jobs, classes, 1).leads[:, 0]

    def worst(self, walker: Walker, texts: Texts, threat: Threat, aim: Aim) -> Texts:
        """Edits texts of words so that each one's rival gains the most on its label."""
        if threat.edit == "typo":
            return self._mistyped(walker, texts, threat.most or 0, aim)
        places = np.arange(len(texts.pieces))
        if threat.edit == "substitute":
            first, last = self._substitutes[texts.pieces], self._substitutes[texts.pieces + 1]
            arcs = arcs_of(places, places + 1, first, last)[first < last]
            return self._edited(walker, texts, arcs, threat.most, aim)[0]
        most = np.clip(texts.lengths - 1, 0, threat.most)
        if threat.edit == "delete":
            arcs = arcs_of(places, places + 1, _SPACE, _SPACE + 1)
            return self._edited(walker, texts, arcs, most, aim)[0]
        ends = texts.starts[1:].repeat(texts.lengths)
        arcs = arcs_of(places, ends, _SPACE, _SPACE + 1)
        return self._edited(
            walker, texts, arcs[ends - places <= most.repeat(texts.lengths)], 1, aim
        )[0]

    def _mistyped(self, walker: Walker, texts: Texts, typos: int, aim: Aim) -> Texts:
        """Two typos at once would take fifty times as long as one, so they are made in turn."""
        letters = self._letters.take(texts.pieces)
        is_open = self._weightiest(walker, texts, aim).repeat(letters.lengths)
        # A text's last node is the next one's first, so an empty piece keeps insertions from it.
        starts = letters.starts[texts.starts]
        pieces = np.insert(letters.pieces, starts[:-1], self._empty)
        texts = Texts(pieces, starts + np.arange(len(starts)))
        is_open = np.insert(is_open, starts[:-1], False)
        is_open[:-1] |= is_open[1:]  # the space before a word
        for _ in range(typos):
            is_open[texts.starts[:-1]] = False
            gaps = np.flatnonzero(is_open)
            replaced = gaps[~np.isin(gaps + 1, texts.starts)]
            arcs = mistyped(gaps, replaced, 0, self._alphabet, self._empty)
            texts, places = self._edited(walker, texts, arcs, 1, aim)
            is_open = np.insert(is_open, places, True)
        return texts

    def _weightiest(self, walker: Walker, texts: Texts, aim: Aim) -> np.ndarray:
        """Marks the words of each text that say most for its label, and one that is drawn."""
        alone = Texts(texts.pieces, np.arange(len(texts.pieces) + 1))
        jobs = _jobs(alone, aim.labels.repeat(texts.lengths), aim.rivals.repeat(texts.lengths))
        leads = walker.longest(self._lattice(alone), jobs, 1, 1).leads.ravel()
        drawn = texts.starts[:-1] + (aim.draws * texts.lengths).astype(int)
        leads[drawn[texts.lengths > 0]] = -np.inf
        firsts = texts.starts[:-1].repeat(texts.lengths)
        return np.argsort(np.lexsort((leads, firsts))) - firsts < _MISTYPED_WORDS

    def _edited(
        self,
        walker: Walker,
        texts: Texts,
        arcs: np.ndarray,
        most: np.ndarray | int | None,
        aim: Aim,
    ) -> tuple[Texts, np.ndarray]:
        """Takes up to `most` arcs in each text. Also returns where the new pieces went in."""
        lattice, limits = (
            self._lattice(texts, arcs),
            np.reshape(0 if most is None else most, (-1, 1, 1)),
        )
        levels = int(limits.max()) + 1

        def longest(first: np.ndarray | int, rivals: int) -> Longest:
            found = walker.longest(
                lattice, _jobs(texts, aim.labels, first), rivals, levels, most is None
            )
            return found._replace(
                leads=np.where(np.arange(levels)[:, None] > limits, -np.inf, found.leads)
            )

        rivals = aim.rivals
        if aim.bias is not None and len(aim.bias) > 2:
            rivals = strongest(longest(0, len(aim.bias)).leads.max(1) + aim.bias, aim.labels)
        found = longest(rivals, 1)
        taken, strings = found.edits(np.arange(len(rivals)), found.leads[..., 0].argmax(1)).T
        sources, targets = lattice.arcs[taken, SOURCE], lattice.arcs[taken, TARGET]

        # Each edit's string goes in before the pieces that it spans, and those become empty.
        begun, ended = (
            np.bincount(each, minlength=len(texts.pieces) + 1) for each in (sources, targets)
        )
        pieces = np.where((begun - ended).cumsum()[:-1], self._empty, texts.pieces)
        starts = texts.starts + np.searchsorted(np.sort(sources), texts.starts)
        return Texts(np.insert(pieces, sources, strings), starts), sources

    def _lattice(self, texts: Texts, *edits: np.ndarray) -> Lattice:
        own = kept(np.append(texts.pieces, _SPACE))
        return Lattice.of(self.strings, np.concatenate([own, *edits]))


def strongest(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's highest class, other than its label."""
    return np.where(np.equal.outer(labels, range(scores.shape[1])), -np.inf, scores).argmax(1)


def _jobs(texts: Texts, labels: np.ndarray, rivals: np.ndarray | int) -> np.ndarray:
    columns = texts.starts[:-1], texts.starts[1:], labels, np.broadcast_to(rivals, len(labels))
    return np.stack(columns, 1, dtype=np.int64)


def _starts(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
