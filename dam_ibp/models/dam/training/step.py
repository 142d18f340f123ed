"""What an objective is given at each step of training."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import Alignment, Lexicon


class Step(NamedTuple):
    """A batch, and the work on it that every term of the loss shares."""

    batch: Mapping[str, Tensor]
    lexicon: Lexicon  # the batch's distinct words
    alignment: Alignment  # all that no deletion changes; `mask` marks the words of the reduced side
    label: Tensor  # [batch]
    progress: Tensor  # of the phase-in, from 0 to 1

    def ids(self, side: str) -> Tensor:
        """A sentence's token ids `[batch, words]`, in line with its mask: 0 for NULL or padding."""
        rows = tf.pad(tf.cast(self.batch[side], tf.int32), [[0, 0], [1, 0]])
        return tf.gather(self.batch["ids"], rows)

    @property
    def edited(self) -> Tensor:
        """`[batch]`: the edits that a teacher labelled. They teach words, and pay no penalty."""
        return tf.cast(self.batch.get("edited", tf.zeros_like(self.label)), tf.bool)

    def some(self, pairs: int | None) -> tuple[Alignment, Tensor, Tensor]:
        """The `alignment`, `label` and `edited` of so many pairs, with as few edits as can be."""
        whole = (self.alignment, self.label, self.edited)
        if not pairs:
            return whole
        chosen = self.rows(pairs, ~self.edited)
        return tf.nest.map_structure(lambda field: tf.gather(field, chosen), whole)

    def rows(self, pairs: int, wanted: Tensor) -> Tensor:
        """The places of so many pairs. Those that `wanted` `[batch]` marks come first."""
        # A batch is sorted by length, so the first pairs would be the shortest.
        count = tf.shape(self.label)[0]
        turn = tf.range(count) % tf.maximum(count // pairs, 1) + tf.where(wanted, 0, count)
        return tf.math.top_k(-tf.cast(turn, tf.float32), tf.minimum(pairs, count)).indices
