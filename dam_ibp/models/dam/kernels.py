"""The network's compiled functions for verification, and the case that calls them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks, bounds, node_boxes, relaxation
from dam_ibp.models.dam.batching import Batch, batch_signature
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.verify.case import Case
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.nodes import NodeBounds, Nodes
from dam_ibp.verify.options import Options

# Beyond this, adding a logarithm to a score loses digits that a node bound needs.
_LARGEST_SCORE = 1e5
_ROUNDING = 1e-10


class FirstPass(NamedTuple):
    """What one batched pass tells about each pair. `alignment` is empty if no more is needed."""

    logits: Tensor
    confidence: Tensor
    upper_bound: Tensor
    deletions: Deletions
    alignment: Any


class Kernels:
    """Every reduction is scored in float64."""

    def __init__(self, network: DecomposableAttention, options: Options) -> None:
        self.options = options
        self._exact = network.copy("float64")
        self._side = options.side

        def spec(dtype: tf.DType, *shape: int | None) -> tf.TensorSpec:
            return tf.TensorSpec(shape, dtype)

        rows, flags = spec(tf.float64, 1, None, network.architecture.units), spec(tf.bool, 1, None)
        pair = Alignment(spec(tf.float64, 1, None, None), rows, flags, rows, rows, rows, flags)
        masks, one = spec(tf.bool, None, None), spec(tf.int32, 1)
        batch = batch_signature(network.architecture.vector_size)
        self.first_pass = _compiled(self._first_pass, batch, masks)
        self.logits = _compiled(self._logits, pair, masks)
        nodes = node_boxes.Nodes(masks, masks, spec(tf.int32, None))
        self.bound_nodes = {
            affine: _compiled(functools.partial(self._bound_nodes, affine), pair, one, nodes)
            for affine in (False, True)
        }

    def _first_pass(self, batch: Batch, protected: Tensor) -> FirstPass:
        network, options = self._exact, self.options
        alignment = network.align(batch, self._side)
        limit = options.max_deletions and min(options.max_deletions, MAX_TOKENS)
        rules: dict[str, Any] = {"protected": protected, "max_deletions": limit}
        bounded = options.method.bound
        if bounded:
            tight = bounded == "tight"
            features = network.features(
                bounds.box(network, alignment, self._side, tight=tight, **rules)
            )
            logits = network.classify(features.nominal)[:, 0]
        else:
            logits = network.score(alignment, self._side, alignment.mask[:, None])[:, 0]
        target = tf.argmax(logits, -1, tf.int32)
        nominal = confidence(logits, target)
        upper = tf.fill(tf.shape(nominal), tf.constant(np.inf, tf.float64))
        if bounded:
            upper = bounds.upper_confidence(network, features, target, options.fold)[:, 0]
        more = options.shortest or options.method.scores
        deletions = allowed_deletions(alignment.mask, **rules)
        return FirstPass(logits, nominal, upper, deletions, alignment if more else ())

    def _logits(self, pair: Alignment, keep: Tensor) -> Tensor:
        return attacks.scorer(self._exact, pair, self._side)(keep[None])[0]

    def _bound_nodes(
        self, affine: bool, pair: Alignment, target: Tensor, nodes: node_boxes.Nodes
    ) -> tuple:
        if self.options.max_deletions is None:
            nodes = nodes._replace(most=None)
        return relaxation.bound_nodes(self._exact, pair, self._side, target, nodes, affine)


def _compiled(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """Traces on first use, and returns NumPy arrays."""
    graph = tf.function(function, input_signature=signature, autograph=False)
    return lambda *arguments: tf.nest.map_structure(lambda t: t.numpy(), graph(*arguments))


class NetworkCase(Case):
    """Example `index` of a first pass."""

    def __init__(
        self,
        example: Example,
        tokens: Sequence[list[str]],
        labels: Sequence[str],
        options: Options,
        kernels: Kernels,
        first: FirstPass,
        index: int,
    ) -> None:
        super().__init__(example, tokens, labels, _rounded(first.logits).row(index), options)
        self.upper_bound = float(first.upper_bound[index])
        self.bounder = _Bounder(self)
        self._kernels, self._batch, self._index = kernels, first.alignment, index
        self._arguments: tuple[Alignment, Tensor] | None = None

    @property
    def _pair(self) -> tuple[Alignment, Tensor]:
        """The pair's alignment without padding, and its class."""
        if self._arguments is None:
            own = Alignment(*(field[self._index : self._index + 1] for field in self._batch))
            staying, words = slice(own.staying_mask.sum()), slice(len(self.full) + 1)
            pair = Alignment(
                own.scores[:, staying, words],
                *(field[:, staying] for field in own[1:3]),
                *(field[:, words] for field in own[3:]),
            )
            self._arguments = Alignment(*map(tf.constant, pair)), tf.constant([self.target])
        return self._arguments

    @property
    def cells(self) -> int:
        """The size of the pair's attention matrix."""
        return int(np.prod(self._pair[0].scores.shape))

    def logits(self, keep: np.ndarray) -> Logits:
        return _rounded(self._kernels.logits(self._pair[0], _with_null(keep, True)))

    def bound_nodes(self, nodes: Nodes, affine: bool) -> NodeBounds:
        nodes = Nodes(_with_null(nodes.keep, True), _with_null(nodes.free, False), nodes.most)
        anchor, upper, blame = self._kernels.bound_nodes[affine](
            *self._pair, node_boxes.Nodes(*nodes)
        )
        if np.abs(self._pair[0].scores).max() >= _LARGEST_SCORE:
            upper = np.full_like(upper, np.inf)
        return NodeBounds(anchor, upper, blame[:, 1:])


class _Bounder:
    def __init__(self, case: NetworkCase) -> None:
        self._case = case

    @property
    def cells(self) -> int:
        return self._case.cells

    def __call__(self, nodes: Nodes, affine: bool) -> NodeBounds:
        return self._case.bound_nodes(nodes, affine)


def _with_null(masks: np.ndarray, value: bool) -> np.ndarray:
    return np.pad(masks, [(0, 0), (1, 0)], constant_values=value)


def _rounded(logits: np.ndarray) -> Logits:
    return Logits(logits, _ROUNDING * (1 + np.abs(logits).max(1)))
