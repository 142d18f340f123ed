"""Any model, asked about real strings whose units are spans of the user's own text."""

import functools
from collections.abc import Callable, Collection, Sequence

import numpy as np

from dam_ibp.data import sentences, tokenizer, words
from dam_ibp.data.examples import Example
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.encoded import NOT_WORDS, Confirmed, Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.edits import EditedTexts

# A budget is work. An example that is read afresh counts once for so many of its words.
_WORDS_A_UNIT = 64


class OnStrings(Encoded):
    """For sentences, and for edits other than deletion.

    The model's own tokens play no part, and nor do its bounds on deleting them.
    """

    def __init__(self, model: Encoded, options: Options) -> None:
        example, side, text = model.example, model.side, model.example.texts[model.side]
        self._model, self._by_sentence = model, options.unit == "sentence"
        self._needs_words = not self._by_sentence and options.edit != "typo"
        tokens = [*model.tokens[:side], self.split(text), *model.tokens[side + 1 :]]
        super().__init__(example, tokens, side, model.labels, model.full)
        self.solver, self.replays, self.overhead = model.solver, model.replays, model.overhead
        if options.edit == "delete" and self.solver in ("exact", "tree"):
            self.solver = "listing"  # No model's bounds count sentences.
        self.output, self.base_probability = model.output, model.base_probability

    def logits(self, keep: np.ndarray) -> Logits:
        return self.read([self.text(row) for row in keep])

    def read(self, texts: Sequence[str]) -> Logits:
        return self._model.read(texts)

    def split(self, text: str) -> list[str]:
        return sentences.Sentences(text).units if self._by_sentence else words.split(text)

    def text(self, keep: np.ndarray) -> str:
        return self._parts.cut(keep)

    @functools.cached_property
    def _parts(self) -> sentences.Sentences | words.Words:
        text = self.example.texts[self.side]
        return sentences.Sentences(text) if self._by_sentence else words.Words(text)

    def replay(self, text: str) -> Logits:
        return self._model.replay(text)

    def confirm(self, witness: str | None, spare: float) -> Confirmed:
        return self._model.confirm(witness, spare)

    def slopes(self, text: str, weights: np.ndarray) -> np.ndarray:
        return self._model.slopes(text, weights)

    def edit_bounds(self, goal: Goal, edits: EditedTexts) -> Bounds | None:
        return self._model.edit_bounds(goal, edits)

    def obstacle(self, goal: Goal) -> str | None:
        if (obstacle := self._model.obstacle(goal)) and obstacle not in NOT_WORDS:
            return obstacle
        return super().obstacle(goal) if self._needs_words else None

    def protected(self, phrases: Collection[str]) -> list[bool]:
        """A sentence stays if it holds a protected word or phrase."""
        if not self._by_sentence:
            return super().protected(phrases)
        split = words.split
        return [any(tokenizer.protected(split(unit), phrases, split)) for unit in self.units]

    def affordable(self, budget: int) -> int:
        return self._model.affordable(budget)


class Reread(Encoded):
    """An example under a model whose own `Encoded` can only lose tokens.

    `logits_of` runs that model afresh on any examples.
    """

    def __init__(
        self,
        example: Example,
        side: int,
        labels: Sequence[str],
        logits_of: Callable[[Sequence[Example]], Logits],
    ) -> None:
        self._logits_of = logits_of
        tokens = list(map(words.split, example.texts))
        super().__init__(example, tokens, side, labels, logits_of([example]))

    def read(self, texts: Sequence[str]) -> Logits:
        return self._logits_of([self.example.with_text(self.side, text) for text in texts])

    def logits(self, keep: np.ndarray) -> Logits:
        return self.read([self.text(row) for row in keep])

    def split(self, text: str) -> list[str]:
        return words.split(text)

    def affordable(self, budget: int) -> int:
        return budget * _WORDS_A_UNIT // max(sum(map(len, self.tokens)), _WORDS_A_UNIT)
