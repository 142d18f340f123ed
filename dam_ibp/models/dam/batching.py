"""Tokenised pairs in memory, and the batches that the network takes."""

import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from dam_ibp.data.vectors import WordVectors
from dam_ibp.layers.interval import Tensor

SIDES = ("premise", "hypothesis")
Batch = dict[str, np.ndarray]

# oneDNN and XLA compile a kernel for each new shape, which would take half of every step.
_WORDS_STEP = 64
_POOL_BATCHES = 400
# XLA takes seconds over each shape, so for it a sentence has one of so many widths: 16 shapes.
_WIDTHS = 4


class EncodedPairs:
    """Pairs as token ids, with one vector for each distinct word.

    Attributes:
        words: the ids of all sentences, one after another.
        starts, lengths: each sentence's stretch of `words`, `[pairs, 2]`.
        vectors: the vector of each id, from id 1 on.
        vocabulary: the id of each word. Ids count from 1, in the order in which words are met.
        targets: if set, the probabilities to train towards, `[pairs, classes]`.
        edits: how many of those pairs, the last ones, were made for a teacher to label.
    """

    targets: np.ndarray | None = None
    edits = 0

    def __init__(
        self, pairs: Iterable[tuple[Sequence[str], Sequence[str], int]], vectors: WordVectors
    ) -> None:
        """Takes (premise tokens, hypothesis tokens, class) triples."""
        numbers: dict[str, int] = {}
        words, lengths, labels = array.array("i"), array.array("i"), array.array("i")
        for *sentences, label in pairs:
            labels.append(label)
            for tokens in sentences:
                words.extend([numbers.setdefault(token, len(numbers) + 1) for token in tokens])
                lengths.append(len(tokens))
        self.labels = np.array(labels, np.int32)
        self.lengths = np.array(lengths, np.int64).reshape(-1, 2)
        self.starts = np.cumsum(self.lengths).reshape(-1, 2) - self.lengths
        self.words = np.array(words, np.int32)
        self.vocabulary = numbers
        self.vectors = vectors.lookup(list(numbers))

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: np.ndarray) -> Batch:
        """Pads the given pairs, and numbers their distinct words from 1."""
        padded = []
        for starts, lengths in zip(self.starts[indices].T, self.lengths[indices].T, strict=True):
            positions = np.arange(lengths.max())
            words = self.words.take(starts[:, None] + positions, mode="clip")
            padded.append(np.where(positions < lengths[:, None], words, 0))
        distinct = np.unique(np.concatenate([[0], *(words.ravel() for words in padded)]))
        rows = [np.searchsorted(distinct, words).astype(np.int32) for words in padded]
        spare = np.ones(-(len(distinct) - 1) % _WORDS_STEP, int)
        return {
            "vectors": self.vectors[np.concatenate([distinct[1:], spare]) - 1],
            **dict(zip(SIDES, rows, strict=True)),
            "label": self.labels[indices],
        }

    def by_length(self, indices: np.ndarray, batch_size: int) -> np.ndarray:
        """Orders pairs so that neighbours are alike in the lengths of both sentences."""
        premise, hypothesis = self.lengths[indices].T
        bands = max(1, round((len(indices) / batch_size) ** 0.5))
        band_size = batch_size * -(-len(indices) // (batch_size * bands))
        band = np.argsort(np.argsort(premise, kind="stable")) // band_size
        return indices[np.lexsort((hypothesis, band))]

    def groups(self, batch_size: int = 128, cells: int = 60_000) -> Iterator[np.ndarray]:
        """Splits all pairs into batches of about `cells` attention scores at most."""
        ordered = self.by_length(np.arange(len(self)), batch_size)
        for start in range(0, len(self), batch_size):
            group = ordered[start : start + batch_size]
            parts = -(-len(group) * np.prod(self.lengths[group].max(0) + 1) // cells)
            if parts > 1:
                group = group[np.argsort(self.lengths[group].prod(1), kind="stable")]
            yield from np.array_split(group, min(parts, len(group)))


def batch_signature(vector_size: int) -> dict[str, tf.TensorSpec]:
    return {
        "vectors": tf.TensorSpec([None, vector_size], tf.float32),
        **{side: tf.TensorSpec([None, None], tf.int32) for side in SIDES},
        "label": tf.TensorSpec([None], tf.int32),
    }


def training_dataset(
    pairs: EncodedPairs,
    batch_size: int,
    seed: int,
    first_step: int = 0,
    replicas: int = 1,
    few_shapes: bool = False,
    ids: bool = False,
    left_out: int = 0,
) -> tf.data.Dataset:
    """Batches as `EncodedPairs.batch` makes them. Each depends on the seed and its step alone.

    Args:
        replicas: each step's pairs come as so many batches.
        few_shapes: pad further, to one of a few shapes.
        ids: give the `ids` of a batch's distinct words, after a 0, in place of their `vectors`.
        left_out: so many pairs, the last ones, are in no batch.
    """
    count = len(pairs) - left_out
    first_epoch, skip = divmod(first_step, -(-count // batch_size))

    def order(epoch: int) -> np.ndarray:
        steps = shuffled_steps(pairs, count, batch_size, np.random.default_rng([seed, epoch]))
        return steps.reshape(-1, batch_size // replicas)

    def groups(epoch: Tensor) -> tf.data.Dataset:
        # NumPy is asked once an epoch, as its shuffle is the same on every version and device.
        drawn = tf.numpy_function(order, [epoch], tf.int64, stateful=False)
        return tf.data.Dataset.from_tensor_slices(tf.ensure_shape(drawn, [None, None]))

    quiet = tf.autograph.experimental.do_not_convert
    every = tf.data.Dataset.counter(first_epoch).flat_map(quiet(groups)).skip(skip * replicas)
    return every.map(quiet(_Batcher(pairs, few_shapes, ids).batch)).prefetch(4)


def shuffled_steps(
    pairs: EncodedPairs, count: int, batch_size: int, random: np.random.Generator
) -> np.ndarray:
    """One epoch over the first `count` pairs, `[steps, batch_size]`, bucketed by length."""
    steps, pool = -(-count // batch_size), _POOL_BATCHES * batch_size
    order = np.resize(random.permutation(count), steps * batch_size)
    pools = [pairs.by_length(p, batch_size) for p in np.split(order, range(pool, len(order), pool))]
    return random.permutation(np.concatenate(pools).reshape(steps, batch_size))


class _Batcher:
    """Finds a batch's distinct words before the step, as XLA cannot compile an unknown size."""

    def __init__(self, pairs: EncodedPairs, few_shapes: bool, ids: bool) -> None:
        self._pairs, self._few_shapes = pairs, few_shapes
        longest = pairs.lengths.max(0)
        self._width_steps = np.maximum(-(-longest // _WIDTHS), 1) if few_shapes else (1, 1)
        columns = {"label": pairs.labels, "starts": pairs.starts, "lengths": pairs.lengths}
        if pairs.targets is not None:
            edited = np.arange(len(pairs)) >= len(pairs) - pairs.edits
            columns |= {"target": pairs.targets, "edited": edited}
        with tf.device("CPU"):
            self._columns = {name: tf.constant(column) for name, column in columns.items()}
            self._words = tf.constant(np.pad(pairs.words, (1, 0)))  # Padding reads place 0.
            self._vectors = None if ids else tf.constant(pairs.vectors)

    def batch(self, indices: Tensor) -> dict[str, Tensor]:
        batch = {name: tf.gather(column, indices) for name, column in self._columns.items()}
        starts, lengths = (tf.unstack(batch.pop(name), axis=1) for name in ("starts", "lengths"))
        padded = list(map(self._padded, starts, lengths, self._width_steps))
        every = tf.concat([[0], *(tf.reshape(words, [-1]) for words in padded)], 0)
        met, places = tf.unique(every)
        order = tf.argsort(met)
        rows = tf.gather(tf.math.invert_permutation(order), places[1:])
        parts = tf.split(rows, [tf.size(words) for words in padded])
        for side, part, words in zip(SIDES, parts, padded, strict=True):
            batch[side] = tf.reshape(part, tf.shape(words))

        distinct = tf.size(met) - 1
        spare = -distinct % _WORDS_STEP
        if self._few_shapes:
            spare = tf.minimum(tf.size(rows), len(self._pairs.vectors)) - distinct
        ids = tf.concat([tf.gather(met, order), tf.ones([spare], tf.int32)], 0)
        if self._vectors is None:
            return batch | {"ids": ids}
        return batch | {"vectors": tf.gather(self._vectors, ids[1:] - 1)}

    def _padded(self, starts: Tensor, lengths: Tensor, step: int) -> Tensor:
        """The ids `[batch, words]` of some sentences, at a width that `step` divides."""
        longest = tf.reduce_max(lengths)
        places = tf.range(1, longest + -longest % step + 1, dtype=tf.int64)
        inside = tf.cast(places <= lengths[:, None], tf.int64)
        return tf.gather(self._words, (starts[:, None] + places) * inside)
