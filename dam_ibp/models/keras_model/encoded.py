"""One text under a user's Keras model."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.layers.interval import Interval
from dam_ibp.models.keras_model import strings
from dam_ibp.models.keras_model.network import Network
from dam_ibp.verify.bounds import Bounds, NodeBounds, Nodes
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits, log_odds
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions

# The complete verifier's budget is work. A reduction counts once for so many of its numbers.
_CELLS_A_UNIT = 2**14
# What bounding a node is charged, in reductions scored.
_NODE_COST = 10.0


class KerasEncoded(Encoded):
    """The full text and each witness are run by the model itself, on their own strings.

    Other reductions are scored in float64, with an error that covers the model's own precision.
    """

    replays = True

    def __init__(
        self,
        example: Example,
        network: Network,
        labels: Sequence[str],
        split: strings.Split,
        stack: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        self._network, self._split, self._stack = network, split, stack
        [self._text] = example.texts
        units = split(self._text)
        self._words = stack(units)
        self._misleading: set[str] = set()
        super().__init__(example, [units], 0, labels, self._run(self._words))

    def split(self, text: str) -> list[str]:
        return self._split(text)

    def text(self, keep: np.ndarray) -> str:
        text = strings.cut(self._text, self.units, np.flatnonzero(keep).tolist(), self._split)
        if text is None:
            self._misleading.add(text := super().text(keep))
        return text

    def logits(self, keep: np.ndarray) -> Logits:
        box = self._network.texts(self._words, keep)
        return Logits(box.nominal, _error(box.nominal, box))

    def read(self, texts: Sequence[str]) -> Logits:
        rows = [self._read(text) for text in texts]
        return Logits(*map(np.concatenate, zip(*rows, strict=True)))

    def replay(self, text: str) -> Logits:
        """A string that does not split into the kept words is no witness to their deletion."""
        values, error = self._read(text)
        return Logits(values, error + (np.inf if text in self._misleading else 0))

    def _read(self, text: str) -> Logits:
        if units := self._split(text):
            return self._run(self._stack(units))
        return self.logits(np.zeros((1, len(self.units)), bool))

    def _run(self, words: np.ndarray) -> Logits:
        box = self._network.texts(words, np.ones((1, len(words)), bool))
        # A model that passed the check ignores the order of words. This tests what the check could
        # not see into, and that the box is about the same model.
        own = np.array([self._network.logits(order) for order in (words, words[::-1])])
        if ((own < box.lower) | (own > box.upper)).any():
            raise InputError(
                "the model is not repeatable: its logits differ between calls, or with the order "
                "of the words, by more than rounding. Look for a random layer, or one with state, "
                "inside TimeDistributed."
            )
        return Logits(own[:1], _error(own[:1], box))

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds:
        nodes, root = _Bounder(self, goal), reductions.root[None]
        ends = (np.array([end]) for end in (reductions.min_deleted, reductions.max_deleted))
        upper = nodes.upper(Nodes(root, reductions.free[None], *ends))
        if reductions.min_deleted == 0:
            upper = np.maximum(upper, _upper(goal, self._network.texts(self._words, root)))
        return Bounds(goal, reductions, float(upper[0]), nodes)

    def below(self, nodes: Nodes) -> Interval:
        """A box of logits for each node, whatever its `min_deleted`."""
        box = self._network.reductions(self._words, nodes.keep, nodes.free, nodes.max_deleted)
        # The layers leave some word, so the empty text is outside their box.
        empties = np.minimum(nodes.free.sum(1), nodes.max_deleted) >= nodes.keep.sum(1)
        return box._replace(upper=np.where(empties[:, None], np.nan, box.upper))

    @functools.cached_property
    def influence(self) -> np.ndarray:
        """How far deleting each word alone moves the logits apart, `[words]`."""
        every = np.ones(len(self.units), bool)
        changes = self.logits(single_deletions(every, every)).values - self.full.values
        return np.nan_to_num(np.ptp(changes, axis=1))

    @functools.cached_property
    def _splits_word_by_word(self) -> bool:
        return strings.splits_word_by_word(self._text, self._split)

    def obstacle(self, goal: Goal) -> str | None:
        return super().obstacle(goal) if self._splits_word_by_word else "split"

    def affordable(self, budget: int) -> int:
        return budget * _CELLS_A_UNIT // max(len(self.units) * self._network.width, _CELLS_A_UNIT)


class _Bounder:
    """Interval bounds for branch and bound, which have no linear part."""

    def __init__(self, encoded: KerasEncoded, goal: Goal) -> None:
        self._encoded, self._goal = encoded, goal

    def upper(self, nodes: Nodes) -> np.ndarray:
        return _upper(self._goal, self._encoded.below(nodes))

    def __call__(self, nodes: Nodes) -> NodeBounds:
        # All blame goes to one word: a split by the number of deletions would not shrink the box.
        worst = np.where(nodes.free, self._encoded.influence, -1).argmax(1)
        blame = (np.arange(nodes.free.shape[1]) == worst[:, None]).astype(float)
        return NodeBounds(self.upper(nodes), np.full(len(blame), np.inf), 0 * blame, blame)

    def cost(self, free: int) -> float:
        return _NODE_COST


def _upper(goal: Goal, box: Interval) -> np.ndarray:
    """Bounds the goal's value, which rises with its target's logit and falls with the others."""
    classes = np.arange(box.upper.shape[1])
    corners = ((np.where(classes == y, box.upper, box.lower), y) for y in goal.targets)
    return np.max([log_odds(corner, y, goal.rivals) for corner, y in corners], 0)


def _error(logits: np.ndarray, box: Interval) -> np.ndarray:
    """How far any log-odds within the box can be from those of `logits`."""
    return (box.upper - logits).max(1) + (logits - box.lower).max(1)
