"""The model's side of verification: one example, ready to have one of its texts edited."""

import abc
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data import tokenizer, words
from dam_ibp.data.examples import Example
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits, confidence
from dam_ibp.verify.perturbations.base import is_masks
from dam_ibp.verify.perturbations.edits import EditedTexts
from dam_ibp.verify.perturbations.reductions import Reductions

# The obstacles which say that the units are not really the words of the text.
NOT_WORDS = ("unspaced", "split")


class Confirmed(NamedTuple):
    """Whether a model repeats its answers: to the witness and the full text, and to the others."""

    witness: bool = True
    others: bool = True


class Encoded(abc.ABC):
    """Knows no question and no budget, so any number of searches can share it.

    Attributes:
        tokens: of each text. Those of the text `side` are the `units`, which can be deleted.
        full: the logits of the full example, as one row.
        solver: the name of the one that suits it, from `solvers/strategies.py`.
        unordered: whether the model sees only how often each unit occurs, and not where.
        replays: whether a witness must hold when it is run again, as the model's answer may depend
            on what else it saw.
        overhead: how much of the budget goes on checks, the first replay included.
        output: which output of a model with independent labels this is about.
        base_probability: what a guarded model's base model gave the prediction.
    """

    solver = "bounds"
    unordered = False
    replays = False
    overhead = 0
    output: str | None = None
    base_probability: float | None = None

    def __init__(
        self,
        example: Example,
        tokens: Sequence[list[str]],
        side: int,
        labels: Sequence[str],
        full: Logits,
    ) -> None:
        self.example, self.tokens, self.side, self.units = example, tokens, side, tokens[side]
        self.labels, self.full = labels, full
        self.prediction = int(np.argmax(full.values[0]))
        self.confidence = float(confidence(full.values[0], self.prediction))

    @abc.abstractmethod
    def logits(self, keep: np.ndarray) -> Logits:
        """Runs the model on `[reductions, units]`. A row that it cannot read is NaN.

        An explanation also asks about the empty text.
        """

    @abc.abstractmethod
    def split(self, text: str) -> list[str]:
        """Splits a text as the units were split."""

    def score(self, batch: np.ndarray) -> Logits:
        """Runs the model on a batch of perturbations of any kind."""
        return self.logits(batch) if is_masks(batch) else self.read([each.text for each in batch])

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Of the units in the text. Only for units that are spelt as the text spells them."""
        return words.located(self.example.texts[self.side], self.units)

    def text(self, keep: np.ndarray) -> str:
        """The text that one reduction leaves."""
        return " ".join(unit for unit, kept in zip(self.units, keep, strict=True) if kept)

    def read(self, texts: Sequence[str]) -> Logits:
        """Runs the model with these strings for its text.

        A string that is no reduction of it gets NaN, unless the classifier `reads_strings`.
        """
        keep, found = np.zeros((len(texts), len(self.units)), bool), np.ones(len(texts), bool)
        for row, text in enumerate(texts):
            at = -1
            try:
                for unit in self.split(text):
                    keep[row, at := self.units.index(unit, at + 1)] = True
            except ValueError:
                found[row] = False
        values, error = self.logits(keep)
        return Logits(np.where(found[:, None], values, np.nan), error)

    def replay(self, text: str) -> Logits:
        """Runs a witness again, by itself."""
        return self.read([text])

    def confirm(self, witness: str | None, spare: float) -> Confirmed:
        """Comes last, for a model that may not answer the same twice. `spare` is unspent budget."""
        return Confirmed()

    def slopes(self, text: str, weights: np.ndarray) -> np.ndarray:
        """Estimates how `weights @ logits` rises as each character of a reduction's text goes."""
        return np.zeros(len(text))

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        """Whatever bounds the model has for this very goal and these very reductions."""
        return None

    def edit_bounds(self, goal: Goal, edits: EditedTexts) -> Bounds | None:
        """The same for any other edit. It is apart, so that no model forgets to tell them apart."""
        return None

    def obstacle(self, goal: Goal) -> str | None:
        """The `reason` why this goal cannot be proved even by scoring every reduction, if any."""
        unsplit = words.has_unsplit_words(self.example.texts[self.side], self.units)
        return "unspaced" if unsplit else None

    def protected(self, phrases: Collection[str]) -> list[bool]:
        """Marks the units that `--protect` keeps."""
        return tokenizer.protected(self.units, phrases, self.split)

    def affordable(self, budget: int) -> int:
        """How many of this example's reductions a budget of work pays for."""
        return budget

    def is_confidence(self, goal: Goal) -> bool:
        """Whether a goal limits the confidence in the prediction, and not that in a rival."""
        return goal.targets == (self.prediction,) and len(goal.rivals) == len(self.labels) - 1
