"""The training step."""

from collections.abc import Iterator, Mapping

import keras
import tensorflow as tf

from dam_ibp.layers import hinge
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.trainable import StepState, Trainable
from dam_ibp.models.training_config import TrainingConfig


class Trainer(keras.Model):
    """Minimises the loss of one stage.

    It wraps the network so that a saved network holds nothing of how it was trained.
    """

    def __init__(self, trainable: Trainable, config: TrainingConfig) -> None:
        super().__init__()
        self.network = trainable.network(config)
        self.seed_generator = keras.random.SeedGenerator(config.seed)
        self._phase_in_steps = config.phase_in_steps or 0
        self._clip_norm = config.clip_norm or None
        state = StepState(self.progress, self.seed_generator)
        self._measure = trainable.loss(self.network, config, state)
        self.means = [keras.metrics.Mean(name) for name in trainable.loss_figures]
        self.steps_in_call = 1  # A callback sets it before each call of `train_function`.
        self.built = True
        optimizer = trainable.optimizer(config, _FlatThenLinear(config))
        self.compile(optimizer, jit_compile=config.jit_compile)
        optimizer.build(self.network.trainable_variables)

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.means)

    def call(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Keras calls this once under a distribution strategy. All the work is in `train_step`."""
        return tf.zeros(())

    def progress(self) -> Tensor:
        """How far the phase-in is, from 0 to 1."""
        return hinge.progress(self.optimizer, self._phase_in_steps)

    def state(self) -> list[keras.Variable]:
        """The weights, the random state and the optimizer's, in the order of a checkpoint."""
        return [*self.network.variables, self.seed_generator.state, *self.optimizer.variables]

    def make_train_function(self, force: bool = False) -> None:
        """Takes `steps_in_call` steps in one call, so that a GPU need not wait for Python.

        Keras's `steps_per_execution` is fixed, and would step past a validation or the end. Keras
        would also trace the step for each of the first few shapes, at seconds each.
        """
        step = self.train_step
        if self.jit_compile:
            step = tf.function(step, autograph=False, jit_compile=True)

        @tf.function(autograph=False)
        def take(batches: Iterator[Mapping[str, Tensor]], steps: Tensor) -> dict[str, Tensor]:
            def one(taken: Tensor) -> list[Tensor]:
                self.distribute_strategy.run(step, (next(batches),))
                return [taken + 1]

            tf.while_loop(lambda taken: taken < steps, one, [0], parallel_iterations=1)
            return {mean.name: mean.result() for mean in self.means}

        self.train_function = lambda batches: take(batches, tf.constant(self.steps_in_call))

    def train_step(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            figures = self._measure(batch)
        variables = self.network.trainable_variables
        hinge.descend(self.optimizer, tape, figures["loss"], variables, self._clip_norm)
        for mean in self.means:
            mean.update_state(figures[mean.name])
        return {mean.name: mean.result() for mean in self.means}


class _FlatThenLinear(keras.optimizers.schedules.LearningRateSchedule):
    """A constant learning rate that falls to 0 over the last `decay_share` of the steps."""

    def __init__(self, config: TrainingConfig) -> None:
        self.rate, self.steps = config.learning_rate, config.steps or 1
        self.decay_steps = max(config.decay_share * self.steps, 1)

    def __call__(self, step: Tensor) -> Tensor:
        left = self.steps - tf.cast(step, tf.float32)
        return self.rate * tf.minimum(left / self.decay_steps, 1.0)

    def get_config(self) -> dict[str, float]:
        """Keras asks for it when it saves weights, and Keras Tuner does that."""
        return {"rate": self.rate, "steps": self.steps, "decay_steps": self.decay_steps}
