"""Texts in which "n't" stands by itself, as in "they do n't swim".

The tokenizer joins it to the word before, and reads `they don ' t swim`. Without "do" it reads
`theyn ' t swim`, and without "n't", `they do swim`: neither is a subset of the first tokens. So the
units of such a text are its user's words, and the network is given every token that a cut can
make. It ignores their order, so each reduction is again a mask, over those tokens.
"""

import dataclasses
import itertools
from collections.abc import Collection

import numpy as np

from dam_ibp.data import tokenizer
from dam_ibp.models.dam.encoded import DamEncoded
from dam_ibp.verify.bounds import Bounds, NodeBounder, NodeBounds, Nodes
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.perturbations.reductions import Reductions


class Pool:
    """All the `tokens` that reductions of some units can have. The first stand for the units."""

    def __init__(self, units: list[str]) -> None:
        self.units = units
        self.negations = [at for at, unit in enumerate(units) if tokenizer.is_negation(unit)]
        self.tokens = [unit[-1] if at in self.negations else unit for at, unit in enumerate(units)]
        # For each negation: its apostrophe, then its "n" alone, then its "n" after each word.
        self._extra: dict[int, tuple[int, np.ndarray]] = {}
        for at in self.negations:
            apostrophe, letter = len(self.tokens), units[at][0]
            self.tokens += ["'", letter]
            joined = np.full(at + 1, apostrophe + 1)
            for before in range(at):
                if tokenizer.is_word(self.tokens[before]):
                    joined[before] = len(self.tokens)
                    self.tokens.append(self.tokens[before] + letter)
            self._extra[at] = apostrophe, joined

    def masks(self, keep: np.ndarray) -> np.ndarray:
        """From `[reductions, units]` to `[reductions, tokens]`."""
        masks = np.pad(keep, [(0, 0), (0, len(self.tokens) - len(self.units))])
        for at, (apostrophe, joined) in self._extra.items():
            rows = np.flatnonzero(keep[:, at])
            before = _last_kept(keep[rows, :at])
            masks[rows, apostrophe] = masks[rows, joined[before]] = True
            joins = joined[before] > apostrophe + 1
            masks[rows[joins], before[joins]] = False
        return masks

    def entangled(self, keep: np.ndarray) -> np.ndarray:
        """Marks the units whose deletion would change more than one token."""
        marks = np.zeros_like(keep)
        for at in self.negations:
            rows = np.flatnonzero(keep[:, at])
            before = _last_kept(keep[rows, :at])
            marks[rows, at] = marks[rows[before >= 0], before[before >= 0]] = True
        return marks


def _last_kept(keep: np.ndarray) -> np.ndarray:
    """The index of each row's last kept unit, or -1."""
    return np.where(keep, np.arange(keep.shape[1]), -1).max(1, initial=-1)


class WithNegations(Encoded):
    """`pooled` is the example with all the tokens of `pool` for its text, and `own` its logits."""

    def __init__(self, pooled: DamEncoded, pool: Pool, own: Logits, cased: bool) -> None:
        self._pooled, self._pool, self._cased, side = pooled, pool, cased, pooled.side
        full = Logits(own.values, np.where(np.isfinite(pooled.full.error), own.error, np.inf))
        tokens = [*pooled.tokens[:side], pool.units, *pooled.tokens[side + 1 :]]
        super().__init__(pooled.example, tokens, side, pooled.labels, full)

    def split(self, text: str) -> list[str]:
        return tokenizer.unjoined(text, self._cased)

    def affordable(self, budget: int) -> int:
        return self._pooled.affordable(budget)

    def logits(self, keep: np.ndarray) -> Logits:
        return self._pooled.logits(self._pool.masks(keep))

    def protected(self, phrases: Collection[str]) -> list[bool]:
        """What protects "don't" protects both of "do" and "n't"."""
        tokens = self._pooled.split(" ".join(self.units))
        by_letter = np.repeat(tokenizer.protected(tokens, phrases), list(map(len, tokens)))
        spans = itertools.pairwise(itertools.accumulate(map(len, self.units), initial=0))
        marks = zip(super().protected(phrases), spans, strict=True)
        return [mark or bool(by_letter[start:end].any()) for mark, (start, end) in marks]

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds | None:
        if len(goal.targets) != 1:
            return None
        return Bounds(goal, reductions, nodes=_Nodes(self._pooled.node_bounder(goal), self._pool))


@dataclasses.dataclass(frozen=True)
class _Nodes:
    """Bounds the nodes whose free units are one token each. The others are blamed on the rest."""

    pooled: NodeBounder
    pool: Pool

    def cost(self, free: int) -> float:
        return self.pooled.cost(free)

    def __call__(self, nodes: Nodes) -> NodeBounds:
        entangled, units = self.pool.entangled(nodes.keep) & nodes.free, len(self.pool.units)
        upper, constant = np.full((2, len(entangled)), np.inf)
        # The last first: without its negation, a word is no longer entangled.
        blame = (np.arange(units) == _last_kept(entangled)[:, None]).astype(float)
        gains = np.zeros_like(blame)
        if (plain := ~entangled.any(1)).any():
            keep = self.pool.masks(nodes.keep[plain])
            free = np.pad(nodes.free[plain], [(0, 0), (0, keep.shape[1] - units)])
            sizes = nodes.min_deleted[plain], nodes.max_deleted[plain]
            found = self.pooled(Nodes(keep, free, *sizes))
            upper[plain], constant[plain] = found.upper, found.constant
            gains[plain], blame[plain] = found.gains[:, :units], found.blame[:, :units]
        return NodeBounds(upper, constant, gains, blame)
