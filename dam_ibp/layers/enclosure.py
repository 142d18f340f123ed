"""Boxes in float64 that hold a model's logits as it computes them, in its own precision.

The model's own `Interval` is rounded like any other output, which will do for training. Here its
steps are taken again, and each box is widened by the rounding that the step may add.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from dam_ibp.layers.activation import ACTIVATIONS
from dam_ibp.layers.attention import DeletionAttention
from dam_ibp.layers.deletions import Deletions, Limit, allowed_deletions, count, masked_min
from dam_ibp.layers.dense import affine, matmul_rows
from dam_ibp.layers.graph import Call, Value, filled
from dam_ibp.layers.interval import Interval, Tensor, full_size, monotone
from dam_ibp.layers.pooling import DeletionMax, DeletionSum
from dam_ibp.layers.rounding import Precision, WordOutputs, double
from dam_ibp.layers.structure import ACTIVATING, PRODUCTS, Structure, Term

# Below every real value, and above what the layers put in place of a word that is gone.
_UNSEEN = -1e300


class Scope(NamedTuple):
    """A text for each row, and its reductions, in the terms of the Deletion layers."""

    keep: Tensor  # the words that the text has, [rows, words]
    protected: Tensor | None = None
    max_deletions: Limit = None
    null: bool = False

    @property
    def deletions(self) -> Deletions:
        return allowed_deletions(*self)


class Enclosure(NamedTuple):
    """Two boxes of logits `[rows, classes]`. They are NaN where nothing is known."""

    text: Interval
    reductions: Interval


def own_scope(structure: Structure, inputs: Any) -> Scope:
    """The reductions that the model's layers are given, for a batch."""
    pool = structure.pools[0]
    given = [pool.given.get(name) for name in ("mask", "protected", "max_deletions")]
    mask, protected, max_deletions = filled(given, structure.graph.run(inputs, given))
    return Scope(tf.cast(mask, tf.bool), protected, max_deletions, pool.operation.null)


def enclose(structure: Structure, words: WordOutputs, scope: Scope) -> Enclosure:
    """Bounds the logits of each row's text, and of its reductions.

    `words` are those of one text, or of one for each row. The logits depend on neither `protected`
    nor `max_deletions`, so any scope will do, whatever the model's layers were given.
    """
    text, reductions = {}, {}
    vacuous = scope.deletions.vacuous
    for step in structure.pools:
        box, error = _POOLS[step.kind](step, words, scope)
        box, column = full_size(box), [-1] + [1] * (len(box.nominal.shape) - 1)
        error = tf.where(tf.reshape(words.unsteady, column), double(float("nan")), error)
        text[step] = _widened(Interval(box.nominal, box.nominal, box.nominal), error)
        choose = functools.partial(tf.where, tf.reshape(vacuous, column))
        reductions[step] = monotone(choose, text[step], _widened(box, error))
    return Enclosure(*(_carry(structure.logits, words, boxes) for boxes in (text, reductions)))


def _widened(box: Interval, error: Tensor) -> Interval:
    return Interval(box.nominal, box.lower - error, box.upper + error)


def _size(box: Interval) -> Tensor:
    return tf.maximum(tf.abs(box.lower), tf.abs(box.upper))


def _given(step: Call, name: str, words: WordOutputs) -> tuple[Tensor, Tensor]:
    """An argument of a Deletion layer, and its error."""
    value = step.given[name]
    tensor = double(words.tensors[value])
    return tensor, words.errors.get(value, tf.zeros_like(tensor))


def _seen(step: Call, words: WordOutputs, scope: Scope) -> Tensor:
    """A text may have words that the model masks. They can be deleted, and count for nothing."""
    return scope.keep & tf.cast(words.tensors[step.given["mask"]], tf.bool)


def _only(mask: Tensor, values: Tensor, others: float = 0.0) -> Tensor:
    return tf.where(mask, values, double(others))


def _sum(step: Call, words: WordOutputs, scope: Scope) -> tuple[Interval, Tensor]:
    seen = _seen(step, words, scope)
    values, errors = (_only(seen[..., None], part) for part in _given(step, "values", words))
    size = tf.reduce_sum(tf.abs(values) + errors, 1)
    error = tf.reduce_sum(errors, 1) + Precision(step).error(size, 2, count(seen)[:, None])
    return DeletionSum(scope.null).call(values, *scope[:3]), error


def _max(step: Call, words: WordOutputs, scope: Scope) -> tuple[Interval, Tensor]:
    seen, (values, errors) = _seen(step, words, scope), _given(step, "values", words)
    errors += Precision(step).error(tf.abs(values) + errors, 1)
    box = DeletionMax(scope.null).call(_only(seen[..., None], values, _UNSEEN), *scope[:3])
    # Where only masked words are left, the layer gives 0.
    some, every = box.lower <= _UNSEEN, box.upper <= _UNSEEN
    floor = _only(~every, tf.minimum(masked_min(values, seen), 0))
    box = Interval(
        _only(~(box.nominal <= _UNSEEN), box.nominal),
        tf.where(some, floor, box.lower),
        tf.where(some, tf.maximum(box.upper, 0), box.upper),
    )
    return box, tf.reduce_max(_only(seen[..., None], errors), 1)


def _attention(step: Call, words: WordOutputs, scope: Scope) -> tuple[Interval, Tensor]:
    seen, precision = _seen(step, words, scope)[:, None], Precision(step)
    values, errors = (_only(scope.keep[..., None], part) for part in _given(step, "values", words))
    scores, shifts = _given(step, "scores", words)
    size = tf.reduce_max(tf.abs(values) + errors, 1, keepdims=True)
    shifts += precision.error(tf.abs(scores), 3)
    # Scores that move by d multiply each weight by at most exp(2 d).
    shift = tf.reduce_max(_only(seen, shifts), 2, keepdims=True)
    error = tf.minimum(tf.math.expm1(2 * shift), 2) * size + tf.reduce_max(errors, 1, keepdims=True)
    error += precision.error(size, 8, 2 * count(scope.keep)[:, None, None] + 16)
    layer = DeletionAttention(scope.null)
    return layer.call(_only(seen, scores, _UNSEEN), values, *scope[:3]), error


_POOLS: dict[str, Callable[[Call, WordOutputs, Scope], tuple[Interval, Tensor]]] = {
    "DeletionSum": _sum,
    "DeletionMax": _max,
    "DeletionAttention": _attention,
}


def _carry(term: Any, words: WordOutputs, boxes: dict[Call, Interval]) -> Interval:
    """The box of a term, given those of the Deletion layers. `boxes` gains all that it needs."""
    if not isinstance(term, Term):
        value = double(words.tensors[term] if isinstance(term, Value) else term)
        return Interval(value, value, value)
    if term.step not in boxes:
        operands = [_carry(operand, words, boxes) for operand in term.operands]
        boxes[term.step] = _take(term.step, operands, words)
    return boxes[term.step]


def _take(step: Call, operands: list[Interval], words: WordOutputs) -> Interval:
    kind, layer, precision, first = step.kind, step.operation, Precision(step), operands[0]
    if kind == "IntervalDense":
        kernel, bias = double(layer.kernel), double(layer.bias) if layer.use_bias else None
        size = matmul_rows(_size(first), tf.abs(kernel), None if bias is None else tf.abs(bias))
        box = _widened(affine(first, kernel, bias), precision.error(size, 4, kernel.shape[0]))
        return _activated(box, layer.activation, precision)
    if kind == "IntervalSum":
        mask = tf.cast(operands[1].nominal, tf.bool)[..., None]
        box = monotone(lambda end: tf.reduce_sum(_only(mask, end), -2), first)
        size = tf.reduce_sum(_only(mask, _size(first)), -2)
        return _widened(box, precision.error(size, 2, tf.shape(mask)[-2]))
    if kind in ("IntervalAdd", "ops.Add"):
        size = sum(map(_size, operands))
        return _widened(sum(operands[1:], first), precision.error(size, len(operands)))
    if kind in PRODUCTS:
        box = first * operands[1] if kind == "ops.Multiply" else first / operands[1].nominal
        # A factor that overflows in the model's type spoils the product, however small the other.
        spoilt = sum(0 * precision.error(_size(factor), 1) for factor in operands)
        return _widened(box, precision.error(_size(box), 4) + spoilt)

    # Each of the others rounds only as it reads its operands.
    operands = [_widened(box, precision.error(_size(box), 1)) for box in operands]
    if kind in ("IntervalActivation", "IntervalSoftplus", *ACTIVATING):
        name = kind.removeprefix("ops.").removeprefix("Interval").lower()
        return _activated(operands[0], getattr(layer, "activation", name), precision)
    if kind == "IntervalConcatenate":
        return monotone(functools.partial(_joined, layer.axis), *operands)
    if kind == "ops.Negative":
        return -operands[0]
    if kind in ("IntervalDropout", "ops.Cast"):
        return operands[0]
    settings = filled(list(step.given.values())[1:], words.tensors)
    return monotone(lambda end: layer.call(end, *settings), operands[0])


def _joined(axis: int, *parts: Tensor) -> Tensor:
    """A text that loses no words has one row, which stands for all."""
    rows = tf.reduce_max([tf.shape(part)[0] for part in parts])
    return tf.concat([tf.repeat(x, rows // tf.maximum(tf.shape(x)[0], 1), 0) for x in parts], axis)


def _activated(box: Interval, name: str, precision: Precision) -> Interval:
    box = monotone(ACTIVATIONS[name], box)
    if name in ("linear", "relu"):
        return box
    return _widened(box, precision.of_function(_size(box), name))
