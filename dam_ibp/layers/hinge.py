"""The parts of IBP training that any model needs: the hinge, its phase-in, and the descent."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Interval, Tensor

HINGES = ("log_odds", "probability")


def hinge(reduced: Tensor, nominal: Tensor, kind: str, margin: float) -> Tensor:
    """The cost of a reduction's confidence, or of a bound on it. Both are log-odds.

    "probability" is the paper's, `max(0, p(reduced) - p(nominal))`, which has no gradient once the
    bound is loose. "log_odds" is `log(1 + 5 max(0, reduced - nominal + margin))`.

    >>> float(hinge(tf.constant(1.0), tf.constant(2.0), "log_odds", margin=0.5))
    0.0
    """
    if kind == "probability":
        return tf.nn.relu(tf.sigmoid(reduced) - tf.sigmoid(nominal))
    # Concave, so that hopeless examples do not drown the ones that are nearly there.
    return tf.math.log1p(5 * tf.nn.relu(reduced - nominal + margin))


def ibp_loss(upper: Tensor, nominal: Tensor, vacuous: Tensor, kind: str, margin: float) -> Tensor:
    """Each example's `hinge` on its `upper` bound. A `vacuous` one has no reduction, and costs 0.

    All three are `[batch]`, and so is the result.

    >>> upper, vacuous = tf.constant([2.2, 2.2]), tf.constant([False, True])
    >>> [round(float(cost), 3) for cost in ibp_loss(upper, 2.0, vacuous, "log_odds", margin=0)]
    [0.693, 0.0]
    """
    return tf.where(vacuous, tf.zeros_like(upper), hinge(upper, nominal, kind, margin))


def progress(optimizer: keras.Optimizer, phase_in_steps: int, warmup_steps: int = 0) -> Tensor:
    """How far the phase-in is at the step about to be taken: 0 in the warm-up, then up to 1."""
    steps = tf.cast(optimizer.iterations, tf.float32) + (1 - warmup_steps)
    return tf.clip_by_value(steps / max(phase_in_steps, 1), 0.0, 1.0)


def shrink(box: Interval, point: Tensor, scale: Tensor) -> Interval:
    """The box of a phase-in: `point` at a `scale` of 0, and the whole box at 1."""
    lower, upper = (point + scale * (end - point) for end in (box.lower, box.upper))
    return Interval(box.nominal, lower, upper)


def descend(
    optimizer: keras.Optimizer,
    tape: tf.GradientTape,
    loss: Tensor,
    variables: Sequence[keras.Variable],
    clip_norm: float | None = None,
) -> None:
    """Takes one step down `loss`, which `tape` recorded: the mean over this replica's batch."""
    replicas = tf.distribute.get_replica_context()
    share = 1 / replicas.num_replicas_in_sync  # The optimizer sums the replicas' gradients.
    seed = optimizer.scale_loss(tf.constant(share, loss.dtype))
    gradients = tape.gradient(loss, variables, output_gradients=seed)
    if clip_norm is not None:
        gradients = list(map(tf.convert_to_tensor, gradients))
        # Keras would clip each replica's gradient before the sum, and so depend on their number.
        if share < 1:
            gradients = replicas.all_reduce("sum", gradients)
        gradients, _ = tf.clip_by_global_norm(gradients, clip_norm)
        if share < 1:
            gradients = [gradient * share for gradient in gradients]
    optimizer.apply(gradients, variables)
