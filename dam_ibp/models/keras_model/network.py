"""Runs a user's `IBPModel`, and bounds what it gives when words are deleted."""

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.files.errors import InputError
from dam_ibp.layers.enclosure import Enclosure, Scope, enclose
from dam_ibp.layers.graph import Value
from dam_ibp.layers.ibp_model import IBPModel, checked_structure
from dam_ibp.layers.interval import Interval, Tensor
from dam_ibp.layers.rounding import run_words
from dam_ibp.verify.logits import Logits

# One example as the model takes it: an array `[words, ...]` for each of its texts.
Texts: TypeAlias = Sequence[np.ndarray]

# How many numbers the words of one piece of work may have: tens of megabytes, in float64.
_CELLS = 2**20
# How many words, or pairs of words, a batch of whole examples may have.
_WORDS = 2**14


class Input(NamedTuple):
    """What the model takes for each word. `ids` is how many its embeddings know, if it has any."""

    shape: tuple[int | None, ...]
    dtype: str
    ids: int | None


class KerasNetwork:
    """The weights are read at each call.

    Attributes:
        names: `SINGLE` or `PAIR`.
        inputs: one for each of those.
        side: the text whose words go through the Deletion layers.
    """

    def __init__(self, model: IBPModel) -> None:
        if not isinstance(model, IBPModel):
            raise InputError(
                f"model must be a dam_ibp.IBPModel. Received: {type(model).__name__}. Any other "
                "model can be searched with dam_ibp.search."
            )
        self._model, self.structure = model, checked_structure(model)
        self.names, self._values = _texts_of(model, self.structure.graph.inputs)
        losing = self.structure.losing
        if len(losing) != 1:
            raise InputError("only one text of a pair may go through the Deletion layers.")
        for value in self._values:
            if losing.get(value, 1) != 1 or value.shape[1:2] != (None,):
                raise InputError(
                    "the model must take any number of words, as keras.Input((None,)) does, so "
                    f"that no text is cut or padded. Received: an input of shape {value.shape}."
                )
        self.side = self._values.index(next(iter(losing)))
        self.inputs = [Input(x.shape[2:], x.dtype, self._known_ids(x)) for x in self._values]
        self.classes: int = model.network.outputs[0].shape[1]
        self._width = sum(pool.given["values"].shape[-1] or 1 for pool in self.structure.pools)

        batch = [tf.TensorSpec([None, None, *each.shape], each.dtype) for each in self.inputs]
        masks, limits = tf.TensorSpec([None, None], tf.bool), tf.TensorSpec([None], tf.int32)
        self._own = tf.function(self._call, [batch], autograph=False)
        self._shortened = tf.function(
            lambda batch, keep: self._enclose(batch, Scope(keep)).text,
            [batch, masks],
            autograph=False,
        )
        self._reductions = tf.function(
            lambda batch, keep, free, limit: self._enclose(batch, Scope(keep, ~free, limit))[1],
            [batch, masks, masks, limits],
            autograph=False,
        )

    def _known_ids(self, value: Value) -> int | None:
        sizes = [
            step.operation.input_dim
            for step in self.structure.before
            if step.kind == "layers.Embedding" and _uncast(step.inputs[0]) is value
        ]
        return min(sizes, default=None)

    def _packed(self, batch: Sequence[Tensor]) -> object:
        given = dict(zip(self._values, batch, strict=True))
        flat = [tf.convert_to_tensor(given[x], x.dtype) for x in self.structure.graph.inputs]
        return keras.tree.pack_sequence_as(self._model.network.input, flat)

    def _call(self, batch: Sequence[Tensor]) -> Tensor:
        return tf.cast(self._model(self._packed(batch), training=False).nominal, tf.float64)

    def _enclose(self, batch: Sequence[Tensor], scope: Scope) -> Enclosure:
        return enclose(self.structure, run_words(self.structure, self._packed(batch)), scope)

    def cells(self, texts: Texts) -> int:
        """About how many numbers it takes to score one reduction."""
        return math.prod(map(len, texts)) * self._width

    def logits(self, examples: Sequence[Texts]) -> Logits:
        """What the model itself gives, in batches of one length. An empty text gets NaN."""
        values, error = np.full((len(examples), self.classes), np.nan), np.zeros(len(examples))
        alike = collections.defaultdict(list)
        for row, texts in enumerate(examples):
            if all(map(len, texts)):
                alike[tuple(text.shape for text in texts)].append(row)
        for shapes, rows in alike.items():
            size = max(_WORDS // math.prod(shape[0] for shape in shapes), 1)
            for at in range(0, len(rows), size):
                piece = rows[at : at + size]
                values[piece], error[piece] = self._batch_logits([examples[row] for row in piece])
        return Logits(values, error)

    def _batch_logits(self, examples: Sequence[Texts]) -> Logits:
        batch = [np.stack(texts) for texts in zip(*examples, strict=True)]
        keep = tf.ones(batch[self.side].shape[:2], tf.bool)
        box = Interval(*map(np.asarray, self._shortened(batch, keep)))

        def is_outside(logits: np.ndarray) -> bool:
            rows = len(logits)
            return bool(((logits < box.lower[:rows]) | (logits > box.upper[:rows])).any())

        # The other text of a pair may go through any layer, even one that mixes a batch's rows.
        is_shared = len(batch) > 1 and len(examples) > 1
        if is_shared and is_outside(self._own([text[:1] for text in batch]).numpy()):
            alone = (self._batch_logits([texts]) for texts in examples)
            return Logits(*map(np.concatenate, zip(*alone, strict=True)))
        # A model that passed the check ignores the order of words. This tests what the check could
        # not see into, and that the box is about the same model.
        turned = [text[:, ::-1] if at == self.side else text for at, text in enumerate(batch)]
        own = self._own(batch).numpy()
        if is_outside(own) or is_outside(self._own(turned).numpy()):
            raise InputError(
                "the model is not repeatable: its logits differ between calls, or with the order "
                "of the words, by more than rounding. Look for a random layer, or one with state."
            )
        return within(own, box)

    def shortened(self, texts: Texts, keep: np.ndarray) -> Interval:
        """Boxes that hold what it gives on each of the shorter texts `[rows, words]`."""
        return self._in_pieces(self._shortened, texts, keep)

    def reductions(
        self, texts: Texts, keep: np.ndarray, free: np.ndarray, max_deleted: np.ndarray
    ) -> Interval:
        """The same, once 1 to `max_deleted` `[rows]` of the `free` words go. Some word stays."""
        return self._in_pieces(self._reductions, texts, keep, free, max_deleted.astype(np.int32))

    def _in_pieces(
        self, function: Callable[..., Interval], texts: Texts, *rows: np.ndarray
    ) -> Interval:
        size, batch = max(_CELLS // self.cells(texts), 1), [text[None] for text in texts]
        pieces = [
            function(batch, *(tf.constant(part[at : at + size]) for part in rows))
            for at in range(0, max(len(rows[0]), 1), size)
        ]
        return Interval(*map(np.concatenate, zip(*pieces, strict=True)))


def within(logits: np.ndarray, box: Interval) -> Logits:
    """Their error is how far any log-odds within the box can be from theirs."""
    return Logits(logits, (box.upper - logits).max(1) + (logits - box.lower).max(1))


def _texts_of(model: IBPModel, inputs: list[Value]) -> tuple[tuple[str, ...], list[Value]]:
    """The names of an example's texts, and the model's input for each."""
    if len(inputs) == 1:
        return SINGLE, inputs
    given = model.network.input
    names = sorted(given) if isinstance(given, Mapping) else [value.name for value in inputs]
    if len(inputs) != len(PAIR) or set(names) != set(PAIR):
        raise InputError(
            'the model must have one input, or two that are named "premise" and "hypothesis". '
            f"Received: {names}. Compute a mask from the words, as in keras.ops.not_equal(ids, 0)."
        )
    return PAIR, [inputs[names.index(name)] for name in PAIR]


def _uncast(value: Value) -> Value:
    return _uncast(value.step.inputs[0]) if value.step and value.step.kind == "ops.Cast" else value
