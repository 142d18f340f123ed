"""Tokenised pairs in memory, and the batches that the network takes."""

import array
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from dam_ibp.data.vectors import WordVectors

SIDES = ("premise", "hypothesis")
Batch = dict[str, np.ndarray]

_POOL_BATCHES = 400
# oneDNN and XLA compile a kernel for each new shape, which would take half of every step.
_WORDS_STEP = 64
# XLA takes seconds over each shape, so for it a sentence has one of so many widths: 16 shapes.
_WIDTHS = 4


class EncodedPairs:
    """Pairs as token ids, with one vector for each distinct word.

    Attributes:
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
        self._longest = self.lengths.max(0, initial=0)
        self._starts = np.cumsum(self.lengths).reshape(-1, 2) - self.lengths
        self._words = np.array(words, np.int32)
        self.vocabulary = numbers
        self._vectors = vectors.lookup(list(numbers))

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: np.ndarray, ids: bool = False) -> Batch:
        """Pads the given pairs, and numbers their distinct words from 1.

        `ids` adds the token id of each of those numbers, after a 0 for padding.
        """
        padded = []
        for starts, lengths in zip(self._starts[indices].T, self.lengths[indices].T, strict=True):
            positions = np.arange(lengths.max())
            words = self._words.take(starts[:, None] + positions, mode="clip")
            padded.append(np.where(positions < lengths[:, None], words, 0))
        distinct = np.unique(np.concatenate([[0], *(words.ravel() for words in padded)]))
        rows = [np.searchsorted(distinct, words).astype(np.int32) for words in padded]
        spare = np.ones(-(len(distinct) - 1) % _WORDS_STEP, int)
        listed = np.concatenate([distinct, spare]).astype(np.int32)
        batch = {
            **({"ids": listed} if ids else {}),
            "vectors": self._vectors[listed[1:] - 1],
            **dict(zip(SIDES, rows, strict=True)),
            "label": self.labels[indices],
        }
        if self.targets is not None:
            batch |= {"target": self.targets[indices], "edited": indices >= len(self) - self.edits}
        return batch

    def coarse_batch(self, indices: np.ndarray, ids: bool = False) -> Batch:
        """The same batch, padded further, to one of a few shapes."""
        batch, widths = self.batch(indices, ids), []
        for side, longest in zip(SIDES, self._longest, strict=True):
            step = max(-(-longest // _WIDTHS), 1)
            batch[side] = np.pad(batch[side], [(0, 0), (0, -batch[side].shape[1] % step)])
            widths.append(batch[side].shape[1])
        rows = min(len(indices) * sum(widths), len(self._vectors))
        batch["vectors"] = np.resize(batch["vectors"], (rows, self._vectors.shape[1]))
        if ids:
            batch["ids"] = np.resize(batch["ids"], rows + 1)
        return batch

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


def shuffled_groups(
    pairs: EncodedPairs, batch_size: int, seed: int, first_step: int = 0, left_out: int = 0
) -> Iterator[np.ndarray]:
    """Yields the pairs of each step, for ever. They depend on the seed and the step alone.

    The last `left_out` pairs are never among them.
    """
    count = len(pairs) - left_out
    steps = -(-count // batch_size)
    first_epoch, skip = divmod(first_step, steps)
    for epoch in itertools.count(first_epoch):
        random = np.random.default_rng([seed, epoch])
        order = np.resize(random.permutation(count), steps * batch_size)
        pool = _POOL_BATCHES * batch_size
        pools = [
            pairs.by_length(p, batch_size) for p in np.split(order, range(pool, len(order), pool))
        ]
        yield from random.permutation(np.concatenate(pools).reshape(steps, batch_size))[skip:]
        skip = 0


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
    """Endless batches, bucketed by length; each step's pairs come as one batch for each replica.

    The distinct words are found here, as XLA cannot compile a result of unknown size.
    """

    make = pairs.coarse_batch if few_shapes else pairs.batch

    def batches() -> Iterator[Batch]:
        for group in shuffled_groups(pairs, batch_size, seed, first_step, left_out):
            yield from (make(part, ids) for part in np.array_split(group, replicas))

    signature = batch_signature(pairs.batch(np.arange(1))["vectors"].shape[1])
    if ids:
        signature["ids"] = tf.TensorSpec([None], tf.int32)
    if pairs.targets is not None:
        signature["target"] = tf.TensorSpec([None, pairs.targets.shape[1]], tf.float32)
        signature["edited"] = tf.TensorSpec([None], tf.bool)
    return tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(4)
