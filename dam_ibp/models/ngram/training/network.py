"""The n-gram model in Keras, and its optimizer. Both touch only the patterns of a batch."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.layers.interval import Tensor

# Keeps the first steps of a rare pattern small, the more so as it has more weights to fit.
_DAMPING_A_CLASS = 6e-7


class NgramNetwork(keras.Model):
    """A weight for each pattern and class, and a bias for each class."""

    def __init__(self, rows: int, classes: int) -> None:
        super().__init__()
        self.table = self.add_weight((rows, classes), "zeros", name="table")
        self.bias = self.add_weight((classes,), "zeros", name="bias")
        self.built = True

    def call(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Logits `[texts, classes]`, from the sparse "counts" `[texts, rows]` of some "rows"."""
        weights = tf.gather(self.table.value, batch["rows"])
        return tf.sparse.sparse_dense_matmul(batch["counts"], weights) + self.bias


class RowAdagrad(keras.optimizers.Optimizer):
    """Adagrad with one sum of squares for each row, so that a step keeps its direction.

    Keras's own Adagrad would visit every row at each step.

    Args:
        paces: multiplies the learning rate, for each row of the table.
        bias_pace: does so for the bias.
    """

    def __init__(self, learning_rate: object, paces: np.ndarray, bias_pace: float) -> None:
        super().__init__(learning_rate)
        self._paces, self._bias_pace = tf.constant(paces, tf.float32), bias_pace

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._squares = [self.add_variable(each.shape[:-1], name="squares") for each in variables]

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        squares = self._squares[self._get_variable_index(variable)].value
        damping = _DAMPING_A_CLASS * variable.shape[-1]
        if not isinstance(gradient, tf.IndexedSlices):  # the bias
            total = squares.assign_add(tf.reduce_sum(tf.square(gradient)))
            rate = learning_rate * self._bias_pace * tf.math.rsqrt(total + damping)
            variable.assign_sub(rate * gradient)
            return
        rows, values = gradient.indices, gradient.values  # No row comes twice.
        total = tf.gather(squares, rows) + tf.reduce_sum(tf.square(values), -1)
        squares.scatter_update(tf.IndexedSlices(total, rows))
        rates = learning_rate * tf.gather(self._paces, rows) * tf.math.rsqrt(total + damping)
        variable.scatter_sub(tf.IndexedSlices(rates[:, None] * values, rows))
