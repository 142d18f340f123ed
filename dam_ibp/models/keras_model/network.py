"""Runs a user's `IBPModel` on one text, and bounds what it gives when words are deleted."""

import hashlib
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.files.errors import InputError
from dam_ibp.layers.enclosure import Enclosure, Scope, enclose
from dam_ibp.layers.graph import Value
from dam_ibp.layers.ibp_model import IBPModel, checked_structure
from dam_ibp.layers.interval import Interval, Tensor
from dam_ibp.layers.rounding import run_words

# How many numbers the words of one piece of work may have: tens of megabytes, in float64.
_CELLS = 2**20


class Network:
    """`words` is one text as the model takes it, `[words, ...]`. The weights are read at each call.

    Attributes:
        input: the model's one input.
        width: how many numbers the Deletion layers take from each word.
    """

    def __init__(self, model: IBPModel) -> None:
        if not isinstance(model, IBPModel):
            raise InputError(
                f"model must be a dam_ibp.IBPModel. Received: {type(model).__name__}. Any other "
                "model can be searched with dam_ibp.search."
            )
        self._model, self._structure = model, checked_structure(model)
        inputs = self._structure.graph.inputs
        if len(inputs) != 1:
            raise InputError(
                f"the model must have one input, and has {len(inputs)}. Compute the mask from the "
                "words, as in keras.ops.not_equal(ids, 0)."
            )
        [self.input] = inputs
        if self._structure.losing[self.input] != 1 or self.input.shape[1] is not None:
            raise InputError(
                "the model must take any number of words, as keras.Input((None,)) does, so that no "
                f"text is cut or padded. Received: an input of shape {self.input.shape}."
            )
        self.classes: int = model.network.outputs[0].shape[1]
        pools = self._structure.pools
        self.width = sum(pool.given["values"].shape[-1] or 1 for pool in pools)

        words = tf.TensorSpec([None, *self.input.shape[2:]], self.input.dtype)
        masks, limits = tf.TensorSpec([None, None], tf.bool), tf.TensorSpec([None], tf.int32)
        self._own = tf.function(self._run, [words], autograph=False)
        self._texts = tf.function(
            lambda words, keep: self._enclose(words, Scope(keep)).text,
            [words, masks],
            autograph=False,
        )
        self._reductions = tf.function(
            lambda words, keep, free, limit: self._enclose(words, Scope(keep, ~free, limit))[1],
            [words, masks, masks, limits],
            autograph=False,
        )

    def _batch(self, words: Tensor) -> object:
        batch = tf.convert_to_tensor(words, self.input.dtype)[None]
        return keras.tree.pack_sequence_as(self._model.network.input, [batch])

    def _run(self, words: Tensor) -> Tensor:
        return tf.cast(self._model(self._batch(words), training=False).nominal[0], tf.float64)

    def _enclose(self, words: Tensor, scope: Scope) -> Enclosure:
        return enclose(self._structure, run_words(self._structure, self._batch(words)), scope)

    def logits(self, words: np.ndarray) -> np.ndarray:
        """What the model itself gives, `[classes]`."""
        return self._own(words).numpy()

    def texts(self, words: np.ndarray, keep: np.ndarray) -> Interval:
        """Boxes that hold what it gives on each of the shorter texts `[rows, words]`."""
        return self._in_pieces(self._texts, words, keep)

    def reductions(
        self, words: np.ndarray, keep: np.ndarray, free: np.ndarray, max_deleted: np.ndarray
    ) -> Interval:
        """The same, once 1 to `max_deleted` `[rows]` of the `free` words go. Some word stays."""
        return self._in_pieces(self._reductions, words, keep, free, max_deleted.astype(np.int32))

    def _in_pieces(
        self, function: Callable[..., Interval], words: np.ndarray, *rows: np.ndarray
    ) -> Interval:
        size = max(_CELLS // (len(words) * self.width), 1)
        pieces = [
            function(words, *(tf.constant(part[at : at + size]) for part in rows))
            for at in range(0, max(len(rows[0]), 1), size)
        ]
        return Interval(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def vocabulary_size(self) -> int | None:
        """How many ids the embeddings know, if the input goes straight to some."""
        sizes = [
            step.operation.input_dim
            for step in self._structure.before
            if step.kind == "layers.Embedding" and _is_input(step.inputs[0])
        ]
        return min(sizes, default=None)

    def fingerprint(self) -> str:
        """A SHA-256 of the steps, their settings and the weights, but not of the layers' names."""
        graph, digest = self._structure.graph, hashlib.sha256()
        values = [*graph.inputs, *(value for step in graph.steps for value in step.outputs)]
        numbers = {value: number for number, value in enumerate(values)}

        def described(leaf: object) -> object:
            if isinstance(leaf, Value):
                return numbers[leaf], leaf.dtype
            return keras.ops.convert_to_numpy(leaf).tolist() if hasattr(leaf, "shape") else leaf

        for step in graph.steps:
            settings = {
                name: getattr(setting, "__name__", setting)
                for name, setting in sorted(vars(step.operation).items())
                if name == "activation" or isinstance(setting, int | float)
                if not name.startswith("_") and not isinstance(setting, keras.Layer)
            }
            leaves = keras.tree.flatten((step.args, step.kwargs, step.outputs))
            kind = type(step.operation).__name__
            digest.update(repr((kind, settings, list(map(described, leaves)))).encode())
        for weight in self._model.get_weights():
            digest.update(weight.tobytes())
        return digest.hexdigest()


def _is_input(value: Value) -> bool:
    step = value.step
    return step is None or (step.kind == "ops.Cast" and _is_input(step.inputs[0]))
