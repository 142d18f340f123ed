"""Training steps side by side, on the same bucketed batches of SNLI.

DAM_IBP_DATA=DIR python -m benchmarks.training_speed
"""

import itertools

from benchmarks.common import nli_folder, race  # isort: skip

import keras
import numpy as np
import tensorflow as tf

from benchmarks.plain import numbered, plain_model
from dam_ibp.models.dam.batching import batch_signature, shuffled_groups
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.trainable import DamTrainable
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import open_vectors, read_data
from dam_ibp.training.trainer import Trainer

STEPS = 40


def main() -> None:
    config = DamConfig(steps=10_000)
    trainable, vectors = DamTrainable(config), open_vectors(config.embeddings)
    trainable.read(read_data(DataConfig("snli", str(nli_folder()))), vectors)
    pairs = trainable.train
    groups = itertools.islice(shuffled_groups(pairs, config.batch_size, seed=0), STEPS)
    batches = [pairs.batch(group) for group in groups]
    shape = Architecture(vectors.size, 3, dropout=config.dropout)

    def ours(method: str):
        trainer = Trainer(trainable, DamConfig(steps=10_000, method=method))
        step = tf.function(trainer.train_step, input_signature=[batch_signature(vectors.size)])
        return lambda: [step(batch) for batch in batches]

    # The plain model gets one table, with each batch's words in a stretch of their own.
    plain = plain_model(DecomposableAttention(shape), np.vstack([b["vectors"] for b in batches]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    plain.compile(keras.optimizers.Adam(global_clipnorm=5.0), loss, jit_compile=False)
    starts = np.cumsum([0] + [len(batch["vectors"]) for batch in batches])
    plain_batches = [
        (
            [
                numbered(np.where(b[s] > 0, b[s] + at, 0)).astype("int32")
                for s in ("premise", "hypothesis")
            ],
            b["label"],
        )
        for b, at in zip(batches, starts, strict=False)
    ]
    words = tf.TensorSpec([None, None], tf.int32)
    plain_step = tf.function(
        plain.train_step, input_signature=[([words, words], tf.TensorSpec([None], tf.int32))]
    )

    square = tf.random.normal([2048, 2048])
    seconds = race(
        {
            "plain": lambda: [plain_step(batch) for batch in plain_batches],
            "standard": ours("standard"),
            "ibp": ours("ibp"),
            "product": lambda: tf.matmul(square, square),
        }
    )
    for name in ("plain", "standard", "ibp"):
        print(f"{name:9}{STEPS * config.batch_size / seconds[name]:7,.0f} pairs a second")
    print(f"standard is {seconds['plain'] / seconds['standard']:.2f} times as fast as plain")
    print(f"an IBP step costs {seconds['ibp'] / seconds['standard']:.2f} standard steps")
    rate, peak = sum(map(flops, batches)) / seconds["standard"], 2 * 2048**3 / seconds["product"]
    print(f"standard reaches {rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s: {rate / peak:.0%}")


def flops(batch: dict[str, np.ndarray], units: int = 200) -> int:
    """Of the matrix products of one standard step, forward and backward."""
    (distinct, size), (pairs, j), (_, i) = (
        batch[k].shape for k in ("vectors", "premise", "hypothesis")
    )
    rows = 4 * distinct + pairs * (i + j + 2) + 3 * pairs
    return (
        4 * distinct * size * units + 6 * rows * units**2 + 18 * pairs * (i + 1) * (j + 1) * units
    )


if __name__ == "__main__":
    main()
