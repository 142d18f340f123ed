"""The network's compiled functions for verification, and the case that calls them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp.data.batching import Batch, batch_signature
from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.layers.interval import Tensor
from dam_ibp.model.confidence import confidence
from dam_ibp.model.network import Alignment, DecomposableAttention
from dam_ibp.verify import bounds, relaxation, search
from dam_ibp.verify.case import Case
from dam_ibp.verify.node_boxes import Nodes
from dam_ibp.verify.options import Options

# Beyond this, adding a logarithm to a score loses digits that a node bound needs.
_LARGEST_SCORE = 1e5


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
        self.confidences = _compiled(self._confidences, pair, one, masks)
        nodes = Nodes(masks, masks, spec(tf.int32, None))
        self.bound_nodes = {
            affine: _compiled(functools.partial(self._bound_nodes, affine), pair, one, nodes)
            for affine in (False, True)
        }
        self.beam = _compiled(
            self._beam, pair, one, Deletions(flags, one), spec(tf.int32), spec(tf.float64, 1)
        )

    def _first_pass(self, batch: Batch, protected: Tensor) -> FirstPass:
        network, options = self._exact, self.options
        alignment = network.align(batch, self._side)
        limit = options.max_deletions and min(options.max_deletions, MAX_TOKENS)
        rules: dict[str, Any] = {"protected": protected, "max_deletions": limit}
        bounded = options.verifier in ("ibp", "tight", "complete")
        if bounded:
            tight = options.verifier != "ibp"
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
        more = options.shortest or options.verifier not in ("none", "ibp", "tight")
        deletions = allowed_deletions(alignment.mask, **rules)
        return FirstPass(logits, nominal, upper, deletions, alignment if more else ())

    def _confidences(self, pair: Alignment, target: Tensor, keep: Tensor) -> Tensor:
        return confidence(search.scorer(self._exact, pair, self._side)(keep[None]), target)[0]

    def _bound_nodes(self, affine: bool, pair: Alignment, target: Tensor, nodes: Nodes) -> tuple:
        if self.options.max_deletions is None:
            nodes = nodes._replace(most=None)
        return relaxation.bound_nodes(self._exact, pair, self._side, target, nodes, affine)

    def _beam(
        self, pair: Alignment, target: Tensor, deletions: Deletions, width: Tensor, stop: Tensor
    ) -> search.Trail:
        score = search.scorer(self._exact, pair, self._side)
        return search.beam_search(score, pair.mask, deletions, target, width, stop)


def _compiled(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """Traces on first use, and returns NumPy arrays."""
    graph = tf.function(function, input_signature=signature, autograph=False)
    return lambda *arguments: tf.nest.map_structure(lambda t: t.numpy(), graph(*arguments))


class NetworkCase(Case):
    """Pair `index` of a first pass, whose reduced sentence has `words` words."""

    def __init__(self, kernels: Kernels, first: FirstPass, index: int, words: int) -> None:
        deletable, most = first.deletions.deletable[index, : words + 1], first.deletions.most[index]
        nominal = float(first.confidence[index])
        super().__init__(kernels.options, first.logits[index], nominal, deletable, int(most))
        self.upper_bound = float(first.upper_bound[index])
        self._kernels, self._batch, self._index = kernels, first.alignment, index
        self._arguments: tuple[Alignment, Tensor] | None = None

    @property
    def _pair(self) -> tuple[Alignment, Tensor]:
        """The pair's alignment without padding, and its class."""
        if self._arguments is None:
            own = Alignment(*(field[self._index : self._index + 1] for field in self._batch))
            staying, words = slice(own.staying_mask.sum()), slice(len(self.full))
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

    def confidences(self, keep: np.ndarray) -> np.ndarray:
        return self._kernels.confidences(*self._pair, keep)

    def bound_nodes(self, nodes: Nodes, affine: bool) -> relaxation.NodeBounds:
        found = self._kernels.bound_nodes[affine](*self._pair, nodes)
        if np.abs(self._pair[0].scores).max() < _LARGEST_SCORE:
            return found
        return found._replace(upper=np.full_like(found.upper, np.inf))

    def beam(self, width: int, stop_above: float) -> search.Trail:
        deletions = Deletions(self.deletable[None], np.array([self.most], np.int32))
        trail = self._kernels.beam(*self._pair, deletions, width, np.array([stop_above]))
        return search.Trail(*(field[0] for field in trail))
