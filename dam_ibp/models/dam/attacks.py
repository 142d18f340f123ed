"""Searches for confident reductions that run inside a training step, on a whole batch.

A reduction is a boolean mask `keep` over a sentence's words, and a search sees its model through a
`Scorer`.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import Deletions, count
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.verify.solvers.black_box import BEAM_WIDTH

# From keep [batch, reductions, words] to logits [batch, reductions, classes].
Scorer: TypeAlias = Callable[[Tensor], Tensor]

# Rows of G's second layer in one piece of work: few enough to stay in a CPU's cache.
_CPU_ROWS = 1200
_GPU_ROWS = 250_000


def scorer(network: DecomposableAttention, alignment: Alignment, side: str) -> Scorer:
    """Scores any number of reductions in bounded memory, without gradients."""
    alignment = tf.nest.map_structure(tf.stop_gradient, alignment)
    limit = _GPU_ROWS if tf.config.get_visible_devices("GPU") else _CPU_ROWS

    def score(keep: Tensor) -> Tensor:
        batch, reductions, words = tf.unstack(tf.shape(keep))
        rows = tf.size(alignment.staying_mask) * reductions
        size = -(-reductions // tf.minimum(-(-rows // limit), reductions))
        pieces = -(-reductions // size)
        keep = tf.pad(keep, [[0, 0], [0, pieces * size - reductions], [0, 0]], constant_values=True)
        classes = network.architecture.classes
        logits = tf.map_fn(
            lambda piece: network.score(alignment, side, piece),
            tf.transpose(tf.reshape(keep, [batch, pieces, size, words]), [1, 0, 2, 3]),
            fn_output_signature=tf.as_dtype(network.compute_dtype),
            parallel_iterations=1,
        )
        logits = tf.reshape(tf.transpose(logits, [1, 0, 2, 3]), [batch, pieces * size, classes])
        return tf.stop_gradient(logits[:, :reductions])

    return score


def single_deletions(mask: Tensor, deletions: Deletions) -> tuple[Tensor, Tensor]:
    """Returns `keep` without word r for each r after NULL, and which of those are reductions."""
    gone = tf.eye(tf.shape(mask)[1], dtype=tf.bool)[1:]
    return mask[:, None] & ~gone, deletions.deletable[:, 1:] & ~deletions.vacuous[:, None]


def random_reductions(mask: Tensor, deletions: Deletions, samples: int, seed: Tensor) -> Tensor:
    """Draws how many words go, uniformly, and then which. `seed` is two integers."""
    batch, words = tf.unstack(tf.shape(mask))
    noise = tf.random.stateless_uniform([batch, samples, words + 1], seed)
    max_deleted = tf.cast(deletions.max_deleted, tf.float32)[:, None, None]
    how_many = tf.minimum(tf.floor(noise[..., :1] * max_deleted) + 1, max_deleted)
    order = tf.argsort(tf.where(deletions.deletable[:, None], noise[..., 1:], 2.0))
    return mask[:, None] & (tf.cast(tf.argsort(order), tf.float32) >= how_many)


class Trail(NamedTuple):
    """A beam's most confident reduction after 1, 2, ... deletions."""

    keep: Tensor  # [batch, depth, words]
    confidence: Tensor  # [batch, depth], -inf where a sentence has no such reduction
    same_label: Tensor  # [batch, depth]


def beam_search(
    score: Scorer,
    mask: Tensor,
    deletions: Deletions,
    target: Tensor,
    width: int = BEAM_WIDTH,
    stop_above: Tensor | None = None,
) -> Trail:
    """Deletes one word a step, and keeps the `width` reductions most confident in `target`.

    It goes on until no word may go, or until every pair has passed `stop_above` `[batch]`.
    """
    words = tf.shape(mask)[1]
    # A batch without any reduction takes one empty step, so that the trail has a shape.
    depths = tf.maximum(tf.reduce_max(deletions.max_deleted), 1)
    kinds = Trail(tf.bool, tf.float64, tf.bool)

    def step(depth: Tensor, beam: Tensor, alive: Tensor, done: Tensor, trail: Trail) -> tuple:
        allowed = beam & deletions.deletable[:, None] & ~_repeats(beam, alive)
        allowed &= (alive & (depth < deletions.max_deleted)[:, None])[..., None]
        allowed = tf.reshape(allowed, [tf.shape(mask)[0], -1])
        children = tf.maximum(tf.reduce_max(count(allowed)), 1)
        valid, moves = tf.math.top_k(tf.cast(allowed, tf.int32), children)
        keep = tf.gather(beam, moves // words, batch_dims=1)
        keep &= tf.not_equal(tf.range(words), (moves % words)[..., None]) | (valid < 1)[..., None]
        logits = score(keep)
        values = tf.where(valid > 0, tf.cast(confidence(logits, target), tf.float64), -float("inf"))
        values, best = tf.math.top_k(values, tf.minimum(width, children))
        beam, alive = tf.gather(keep, best, batch_dims=1), values > -float("inf")
        label = tf.argmax(tf.gather(logits, best[:, 0], batch_dims=1), -1, target.dtype)
        found = Trail(beam[:, 0], values[:, 0], alive[:, 0] & tf.equal(label, target))
        trail = Trail(*(each.write(depth, new) for each, new in zip(trail, found, strict=True)))
        if stop_above is not None:
            done |= found.confidence > stop_above
        return depth + 1, beam, alive, done, trail

    start = tf.ones_like(mask[:, :1])
    *_, trail = tf.while_loop(
        lambda depth, beam, alive, done, trail: (depth < depths) & ~tf.reduce_all(done),
        step,
        (
            0,
            mask[:, None],
            start,
            ~start[:, 0],
            Trail(*(tf.TensorArray(k, 0, True) for k in kinds)),
        ),
        shape_invariants=(
            tf.TensorShape([]),
            *(tf.TensorShape([None] * rank) for rank in (3, 2, 1)),
            Trail(*[tf.TensorShape(None)] * 3),
        ),
    )
    keep, values, same_label = (each.stack() for each in trail)
    return Trail(
        tf.transpose(keep, [1, 0, 2]), *(tf.transpose(t, [1, 0]) for t in (values, same_label))
    )


def _repeats(beam: Tensor, alive: Tensor) -> Tensor:
    """Marks the deletions `[batch, beam, words]` whose result an earlier entry reaches too."""
    # Two entries of one length share a child if each has just one word that the other lacks.
    own = beam[:, :, None] & ~beam[:, None]
    entries = tf.range(tf.shape(beam)[1])
    neighbours = tf.equal(count(own), 1) & (entries[:, None] > entries) & alive[:, None]
    return tf.reduce_any(own & neighbours[..., None], 2)
