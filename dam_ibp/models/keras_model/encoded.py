"""One example under a user's Keras model."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.layers.interval import Interval
from dam_ibp.models.keras_model import strings
from dam_ibp.models.keras_model.network import KerasNetwork, Texts, within
from dam_ibp.models.keras_model.reader import Reader, Splitter
from dam_ibp.verify.bounds import Bounds, NodeBounds, Nodes
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits, log_odds
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions

# The complete verifier's budget is work. A reduction counts once for so many of its numbers.
_CELLS_A_UNIT = 2**14
# What bounding a node is charged, in reductions scored.
_NODE_COST = 10.0


class RunSetup(NamedTuple):
    """What the examples of one run share. The text `side` loses words, and `read` encodes them."""

    network: KerasNetwork
    labels: Sequence[str]
    side: int
    split: Splitter
    read: Reader
    max_deletions: int | None


class KerasEncoded(Encoded):
    """Runs the model itself on each reduction. That serves for a text which has no bounds."""

    replays = True

    def __init__(
        self,
        setting: RunSetup,
        example: Example,
        tokens: Sequence[list[str]],
        texts: Texts,
        full: Logits,
    ) -> None:
        super().__init__(example, tokens, setting.side, setting.labels, full)
        self._setting, self._network, self._texts = setting, setting.network, texts
        self._text = example.texts[self.side]
        self._misleading: set[str] = set()

    def split(self, text: str) -> list[str]:
        return self._setting.split(text)

    def text(self, keep: np.ndarray) -> str:
        text = strings.cut(self._text, self.units, np.flatnonzero(keep).tolist(), self.split)
        if text is None:
            self._misleading.add(text := super().text(keep))
        return text

    def logits(self, keep: np.ndarray) -> Logits:
        return self._run([self._texts[self.side][row] for row in keep])

    def read(self, texts: Sequence[str]) -> Logits:
        return self._run([self._setting.read(self.split(text)) for text in texts])

    def replay(self, text: str) -> Logits:
        """A string that does not split into the kept words is no witness to their deletion."""
        values, error = self.read([text])
        return Logits(values, error + (np.inf if text in self._misleading else 0))

    def _run(self, versions: Sequence[np.ndarray]) -> Logits:
        before, after = self._texts[: self.side], self._texts[self.side + 1 :]
        return self._network.logits([[*before, words, *after] for words in versions])

    @functools.cached_property
    def _cuts_cleanly(self) -> bool:
        return self._setting.split.cuts_cleanly(self._text, self._setting.max_deletions)

    def obstacle(self, goal: Goal) -> str | None:
        return super().obstacle(goal) if self._cuts_cleanly else "split"

    def affordable(self, budget: int) -> int:
        return budget * _CELLS_A_UNIT // max(self._network.cells(self._texts), _CELLS_A_UNIT)


class BoundedEncoded(KerasEncoded):
    """For the text that goes through the Deletion layers.

    The full text and each witness are run by the model itself, on their own strings. Other
    reductions are scored in float64, with an error that covers the model's own precision.
    """

    def logits(self, keep: np.ndarray) -> Logits:
        box = self._network.shortened(self._texts, keep)
        return within(box.nominal, box)

    def _run(self, versions: Sequence[np.ndarray]) -> Logits:
        """The layers also say what the empty text gets, which an explanation asks about."""
        values, error = super()._run(versions)
        if empty := [row for row, words in enumerate(versions) if not len(words)]:
            values[empty], error[empty] = self.logits(np.zeros((1, len(self.units)), bool))
        return Logits(values, error)

    def bounds(self, goal: Goal, reductions: Reductions) -> Bounds:
        nodes, root = _Bounder(self, goal), reductions.root[None]
        ends = (np.array([end]) for end in (reductions.min_deleted, reductions.max_deleted))
        upper = nodes.upper(Nodes(root, reductions.free[None], *ends))
        if reductions.min_deleted == 0:
            upper = np.maximum(upper, _upper(goal, self._network.shortened(self._texts, root)))
        return Bounds(goal, reductions, float(upper[0]), nodes)

    def below(self, nodes: Nodes) -> Interval:
        """A box of logits for each node, whatever its `min_deleted`."""
        box = self._network.reductions(self._texts, nodes.keep, nodes.free, nodes.max_deleted)
        # The layers leave some word, so the empty text is outside their box.
        empties = np.minimum(nodes.free.sum(1), nodes.max_deleted) >= nodes.keep.sum(1)
        return box._replace(upper=np.where(empties[:, None], np.nan, box.upper))

    @functools.cached_property
    def influence(self) -> np.ndarray:
        """How far deleting each word alone moves the logits apart, `[words]`."""
        every = np.ones(len(self.units), bool)
        changes = self.logits(single_deletions(every, every)).values - self.full.values
        return np.nan_to_num(np.ptp(changes, axis=1))


class _Bounder:
    """Interval bounds for branch and bound, which have no linear part."""

    def __init__(self, encoded: BoundedEncoded, goal: Goal) -> None:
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
