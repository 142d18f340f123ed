"""Any model, with sentences for its units."""

from collections.abc import Collection

import numpy as np

from dam_ibp.data import sentences, tokenizer
from dam_ibp.verify.encoded import NOT_WORDS, Confirmed, Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits


class BySentence(Encoded):
    """Asks the model about real strings. Its bounds count words, so none of them is used."""

    def __init__(self, by_word: Encoded) -> None:
        example, side = by_word.example, by_word.side
        self._by_word, self._sentences = by_word, sentences.Sentences(example.texts[side])
        tokens = [*by_word.tokens[:side], self._sentences.units, *by_word.tokens[side + 1 :]]
        super().__init__(example, tokens, side, by_word.labels, by_word.full)
        self.costly, self.replays, self.overhead = by_word.costly, by_word.replays, by_word.overhead
        self.output, self.base_probability = by_word.output, by_word.base_probability
        self.guides = by_word.guides

    def logits(self, keep: np.ndarray) -> Logits:
        return self._by_word.read([self.text(row) for row in keep])

    def split(self, text: str) -> list[str]:
        return sentences.Sentences(text).units

    def text(self, keep: np.ndarray) -> str:
        return self._sentences.cut(keep)

    def replay(self, text: str) -> Logits:
        return self._by_word.replay(text)

    def confirm(self, witness: str | None, spare: float) -> Confirmed:
        return self._by_word.confirm(witness, spare)

    def slopes(self, text: str, weights: np.ndarray) -> np.ndarray:
        return self._by_word.slopes(text, weights)

    def obstacle(self, goal: Goal) -> str | None:
        obstacle = self._by_word.obstacle(goal)
        return None if obstacle in NOT_WORDS else obstacle

    def protected(self, phrases: Collection[str]) -> list[bool]:
        """A sentence stays if it holds a protected word or phrase."""
        split = self._by_word.split
        return [any(tokenizer.protected(split(unit), phrases, split)) for unit in self.units]

    def affordable(self, budget: int) -> int:
        return self._by_word.affordable(budget)
