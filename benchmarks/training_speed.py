"""Training steps side by side, on the same bucketed batches of SNLI.

DAM_IBP_DATA=DIR python -m benchmarks.training_speed
"""

from benchmarks.common import nli_folder, race  # isort: skip

import keras
import numpy as np
import tensorflow as tf

from benchmarks.plain import numbered, plain_model
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.trainable import DamTrainable
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import open_vectors, read_data
from dam_ibp.training.trainer import Trainer

STEPS, PIPELINE_BATCHES = 20, 2500


def main() -> None:
    config = DamConfig(steps=10_000)
    trainable, vectors = DamTrainable(config), open_vectors(config.embeddings)
    trainable.read(read_data(DataConfig("snli", str(nli_folder()))), vectors)
    dataset = trainable.batches(config, 0, 1)
    sent = list(dataset.take(STEPS))
    batches = [
        {**batch, "vectors": trainable.train.vectors[batch["ids"][1:] - 1]}
        for batch in dataset.take(STEPS).as_numpy_iterator()
    ]
    shape = Architecture(vectors.size, 3, dropout=config.dropout)

    def ours(radius: int = 1, **settings: object):
        # The phase-in is so long that the radius stays where it is put.
        own = DamConfig(steps=10**8, phase_in_steps=47 * 10**6, **settings)
        trainer = Trainer(trainable, own)
        trainer.optimizer.iterations.assign((radius - 1) * 10**6 + 10**5)
        step = tf.function(trainer.train_step, [dataset.element_spec], autograph=False)
        return lambda: [step(batch) for batch in sent]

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
    paper = {"method": "ibp", "phase_in": "linear", "hinge": "probability", "fold": False}
    steps = {
        "standard": ours(),
        "stock Keras layers": lambda: [plain_step(batch) for batch in plain_batches],
        "ibp": ours(method="ibp"),
        **{f"the paper's ibp at radius {n}": ours(n, **paper) for n in (1, 4, 48)},
    }
    others = {
        "product": lambda: tf.matmul(square, square),
        "pipeline": lambda: next(iter(dataset.skip(PIPELINE_BATCHES))),
    }
    seconds = race(steps | others)
    for name in steps:
        cost = seconds[name] / seconds["standard"]
        print(f"{name}: {1000 * seconds[name] / STEPS:.0f} ms a step, {cost:.2f} standard steps")
    size = max(sum(part.numpy().nbytes for part in batch.values()) for batch in sent)
    rate = PIPELINE_BATCHES / seconds["pipeline"]
    print(f"the input pipeline gives {rate:,.0f} batches a second, of {size / 1000:.0f} kB at most")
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
