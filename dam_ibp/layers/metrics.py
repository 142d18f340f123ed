"""The figures that `IBPModel` reports."""

import keras
from keras.src.trainers.compile_utils import MetricsList

from dam_ibp.layers.interval import Tensor

_DIRECTIONS = {"accuracy": "up", "verified_accuracy": "up", "hinge": "down"}


def own_means() -> dict[str, keras.metrics.Mean]:
    means = {name: keras.metrics.Mean(name) for name in _DIRECTIONS}
    for name, mean in means.items():
        mean._direction = _DIRECTIONS[name]
    return means


class Directions(MetricsList):
    """Tells `EarlyStopping` and its kin which way each figure improves. It reports nothing.

    They look for a metric's direction only in lists of this kind.
    """

    def __init__(self, means: dict[str, keras.metrics.Mean]) -> None:
        super().__init__([], "directions")
        # Past Keras's tracking: the model already owns these metrics and their variables.
        object.__setattr__(self, "metrics", list(means.values()))

    def reset_state(self) -> None:
        pass

    def result(self) -> dict[str, Tensor]:
        return {}
