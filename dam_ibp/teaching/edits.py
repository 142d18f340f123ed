"""New examples for a teacher to label, each a small change to the training texts.

The network compares aligned words and adds up what it finds. So it learns most from two examples
that differ in one word, and from meeting every word, not the common ones again and again. It cannot
see word order, so no edit only moves words.
"""

import collections
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence

from dam_ibp.data import words
from dam_ibp.data.vectors import WordVectors
from dam_ibp.models.external.batcher import Texts
from dam_ibp.teaching.sentence import Sentence
from dam_ibp.teaching.substitutes import SimilarWords

_MAX_SOURCES = 200_000
# A word is chosen in proportion to this power of its count.
_FLATTENING = 0.6
_MAX_CUT, _MAX_PHRASE = 5, 8
# After so many tries in a row that give nothing new, the texts have no more edits in them.
_PATIENCE = 2000


def edits(sources: Sequence[Texts], vectors: WordVectors | None) -> Iterator[Texts]:
    """Yields edits that differ from the sources and from one another, the same in every run."""
    generator = random.Random(0)
    some = generator.sample(sources, min(len(sources), _MAX_SOURCES))
    tokens = {text: words.split(text.lower()) for texts in some for text in texts}
    if not any(token.isalnum() for each in tokens.values() for token in each):
        return
    editor = (_PairEditor if len(some[0]) == 2 else _TextEditor)(some, tokens, vectors, generator)
    kinds, shares = zip(*editor.shares().items(), strict=True)
    seen, failures = set(sources), 0
    while failures < _PATIENCE:
        [kind] = generator.choices(kinds, shares)
        # A kind that seldom applies, such as another number, gets a few more tries.
        for made in (kind() for _ in range(5)):
            texts = tuple(text for text in made if text)
            failures += 1
            if len(texts) == len(some[0]) and texts not in seen:
                seen.add(texts)
                failures = 0
                yield texts
                break


# An edit's texts. It has failed if one is missing.
_Made = tuple[str | None, ...]


class _Editor:
    def __init__(
        self,
        sources: Sequence[Texts],
        tokens: dict[str, list[str]],
        vectors: WordVectors | None,
        generator: random.Random,
    ) -> None:
        self._sources, self._tokens, self._random = sources, tokens, generator
        self._vectors = vectors
        self._holders = collections.defaultdict(list)
        for text, each in tokens.items():
            for word in dict.fromkeys(filter(str.isalnum, each)):
                self._holders[word].append(text)
        self._words = list(self._holders)
        weights = (len(texts) ** _FLATTENING for texts in self._holders.values())
        self._weights = list(itertools.accumulate(weights))

    def _word(self) -> tuple[Sentence, int]:
        """A word, and a sentence that has it: the shorter of two, which a teacher reads sooner."""
        [word] = self._random.choices(self._words, cum_weights=self._weights)
        sentence = Sentence(min(self._random.choices(self._holders[word], k=2), key=len))
        # Lower case can split a rare word in another way.
        return sentence, sentence.tokens.index(word) if word in sentence.tokens else 0


class _TextEditor(_Editor):
    """On a single text the network adds up its words, so short phrases show it most."""

    def shares(self) -> dict[Callable[[], _Made], float]:
        return {self.phrase: 1}

    def phrase(self) -> _Made:
        sentence, at = self._word()
        size = self._random.randint(1, _MAX_PHRASE)
        start = max(at - self._random.randrange(size), 0)
        return (sentence.part(start, start + size),)


class _PairEditor(_Editor):
    """An `own_` edit sets a sentence against a changed copy. The others change a given pair."""

    def shares(self) -> dict[Callable[[], _Made], float]:
        return {
            self.own_swap: 0.35,
            self.own_cut: 0.06,
            self.own_negation: 0.05,
            self.own_number: 0.02,
            self.swap: 0.17,
            self.swap_new: 0.15,
            self.cut: 0.08,
            self.negation: 0.04,
            self.siblings: 0.08,
        }

    def own_swap(self) -> _Made:
        sentence, at = self._word()
        return self._either_way(sentence.text, self._swapped(sentence, at))

    def own_cut(self) -> _Made:
        """Without these, two sentences that are nearly the same would seldom agree."""
        sentence = self._any()
        return self._either_way(sentence.text, self._cut(sentence))

    def own_negation(self) -> _Made:
        """A quarter deny both sentences, so that a negation alone does not give the label away."""
        sentence = self._any()
        negated = sentence.negated(self._random)
        if negated and self._random.random() < 0.25:
            return self._either_way(negated, self._cut(Sentence(negated)))
        return self._either_way(sentence.text, negated)

    def own_number(self) -> _Made:
        sentence = self._any()
        return self._either_way(sentence.text, sentence.recounted(self._random))

    def swap(self) -> _Made:
        """Changes a word that both sentences have."""
        texts, side, sentence = self._side()
        at = self._rare(sentence, set(self._tokens[texts[1 - side]]))
        return () if at is None else _with(texts, side, self._swapped(sentence, at))

    def swap_new(self) -> _Made:
        """Changes a word that only the hypothesis has. The label often rests on one."""
        premise, hypothesis = self._random.choice(self._sources)
        sentence = Sentence(hypothesis)
        at = self._rare(sentence, set(sentence.tokens).difference(self._tokens[premise]))
        return () if at is None else (premise, self._swapped(sentence, at))

    def cut(self) -> _Made:
        texts, side, sentence = self._side()
        return _with(texts, side, self._cut(sentence))

    def negation(self) -> _Made:
        texts, side, sentence = self._side()
        return _with(texts, side, sentence.negated(self._random))

    def siblings(self) -> _Made:
        """Two hypotheses of one premise."""
        hypotheses = self._hypotheses[self._random.choice(self._sources)[0]]
        return tuple(self._random.sample(hypotheses, 2)) if hypotheses[1:] else ()

    def _any(self) -> Sentence:
        return Sentence(self._random.choice(self._random.choice(self._sources)))

    def _swapped(self, sentence: Sentence, at: int) -> str | None:
        if not (choices := self._substitutes.of(sentence.tokens[at])):
            return None
        # The better of two.
        place = min(self._random.choices(range(len(choices)), k=2))
        return sentence.replaced(at, choices[place])

    def _cut(self, sentence: Sentence) -> str | None:
        size = self._random.randint(1, _MAX_CUT)
        start = self._random.randint(0, max(len(sentence.tokens) - size, 0))
        return sentence.without(start, start + size)

    def _rare(self, sentence: Sentence, among: set[str]) -> int | None:
        """The place of one of these words, a rare one more often."""
        weights = [self._rarity(token) * (token in among) for token in sentence.tokens]
        return self._random.choices(range(len(weights)), weights)[0] if any(weights) else None

    @functools.cached_property
    def _substitutes(self) -> SimilarWords:
        assert self._vectors, "every kind of model that reads pairs has word vectors"
        pairs = [(self._tokens[first], self._tokens[second]) for first, second in self._sources]
        return SimilarWords(list(self._tokens.values()), pairs, self._vectors)

    @functools.cached_property
    def _rarity(self) -> Callable[[str], float]:
        weights = {word: len(texts) ** (_FLATTENING - 1) for word, texts in self._holders.items()}
        return collections.defaultdict(float, weights).__getitem__

    @functools.cached_property
    def _hypotheses(self) -> dict[str, list[str]]:
        by_premise = collections.defaultdict(list)
        for premise, hypothesis in self._sources:
            by_premise[premise].append(hypothesis)
        return by_premise

    def _side(self) -> tuple[Texts, int, Sentence]:
        texts, side = self._random.choice(self._sources), self._random.randrange(2)
        return texts, side, Sentence(texts[side])

    def _either_way(self, text: str, changed: str | None) -> _Made:
        return (text, changed) if self._random.random() < 0.6 else (changed, text)


def _with(texts: Texts, side: int, text: str | None) -> _Made:
    return (*texts[:side], text, *texts[side + 1 :])
