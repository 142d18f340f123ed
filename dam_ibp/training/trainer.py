"""The training step."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import DecomposableAttention
from dam_ibp.training.config import TrainingConfig
from dam_ibp.training.objectives import OBJECTIVES

_CLIP_NORM = 5.0


class Trainer(keras.Model):
    """Minimises the log-likelihood loss plus `loss_weight` times an objective's penalty.

    It wraps the network so that a saved network holds nothing of how it was trained.
    """

    def __init__(self, network: DecomposableAttention, config: TrainingConfig) -> None:
        super().__init__()
        self.network = network
        self.settings = config
        self.seed_generator = keras.random.SeedGenerator(config.seed)
        self.objective = OBJECTIVES[config.method](network, config, self.seed_generator)
        names = ("loss", "nll", "penalty", "accuracy", "bound_width")
        self.means = [keras.metrics.Mean(name) for name in names]
        self.built = True
        optimizer = keras.optimizers.Adam(_FlatThenLinear(config))
        self.compile(optimizer, jit_compile=config.jit_compile)
        optimizer.build(network.trainable_variables)

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.means)

    def call(self, batch: Mapping[str, Tensor]) -> Tensor:
        return self.network(batch)

    def progress(self) -> Tensor:
        """How far the phase-in is, from 0 to 1."""
        steps = tf.cast(self.optimizer.iterations, tf.float32) + 1
        return tf.minimum(steps / max(self.settings.phase_in_steps or 0, 1), 1.0)

    def train_step(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        label = batch["label"]
        with tf.GradientTape() as tape:
            alignment = self.network.align(batch, self.settings.side, training=True)
            logits, penalty, width = self.objective(alignment, label, self.progress())
            nll = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(label, logits))
            loss = nll + self.settings.loss_weight * penalty
            # The optimizer sums the replicas' gradients.
            share = loss / tf.distribute.get_strategy().num_replicas_in_sync
        variables = self.network.trainable_variables
        self._apply(list(map(tf.convert_to_tensor, tape.gradient(share, variables))), variables)

        correct = tf.cast(tf.equal(tf.argmax(logits, -1, label.dtype), label), tf.float32)
        values = (loss, nll, penalty, tf.reduce_mean(correct), width)
        for mean, value in zip(self.means, values, strict=True):
            mean.update_state(value)
        return {mean.name: mean.result() for mean in self.means}

    def _apply(self, gradients: list[Tensor], variables: list[keras.Variable]) -> None:
        # Keras would clip each replica's gradient before the sum, and so depend on their number.
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync > 1:
            gradients = replicas.all_reduce("sum", gradients)
        gradients, _ = tf.clip_by_global_norm(gradients, _CLIP_NORM)
        if replicas.num_replicas_in_sync > 1:
            gradients = [gradient / replicas.num_replicas_in_sync for gradient in gradients]
        self.optimizer.apply(gradients, variables)


class _FlatThenLinear(keras.optimizers.schedules.LearningRateSchedule):
    """A constant learning rate that falls to 0 over the last `decay_share` of the steps."""

    def __init__(self, config: TrainingConfig) -> None:
        self.rate, self.steps = config.learning_rate, config.steps or 1
        self.decay_steps = max(config.decay_share * self.steps, 1)

    def __call__(self, step: Tensor) -> Tensor:
        left = self.steps - tf.cast(step, tf.float32)
        return self.rate * tf.minimum(left / self.decay_steps, 1.0)
