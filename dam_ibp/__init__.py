"""Proofs about what a text classifier does when its text is edited.

>>> import dam_ibp
>>> model = dam_ibp.load()
>>> [result] = model.verify([("A dog runs along the beach.", "An animal is outside.")])
>>> result.prediction, result.verdict
('entailment', 'proved')
"""

from typing import TYPE_CHECKING, Any

from dam_ibp.files.errors import InputError

if TYPE_CHECKING:
    from dam_ibp.api import (
        Evaluation,
        Explanation,
        Model,
        Result,
        Witness,
        from_keras,
        from_sklearn,
        load,
        search,
    )
    from dam_ibp.cli.train_call import train
    from dam_ibp.layers import IBPModel
    from dam_ibp.training.hypermodel import HyperModel

__all__ = [
    "Evaluation",
    "Explanation",
    "HyperModel",
    "IBPModel",
    "InputError",
    "Model",
    "Result",
    "Witness",
    "from_keras",
    "from_sklearn",
    "load",
    "search",
    "train",
]


def __getattr__(name: str) -> Any:
    # TensorFlow takes seconds to import, and neither --help nor dam_ibp.credal needs it.
    if name == "IBPModel":
        from dam_ibp.layers import IBPModel

        return IBPModel
    if name == "HyperModel":
        from dam_ibp.training.hypermodel import HyperModel

        return HyperModel
    if name == "train":
        from dam_ibp.cli.train_call import train

        return train
    if name in __all__:
        from dam_ibp import api

        return getattr(api, name)
    raise AttributeError(f"module 'dam_ibp' has no attribute {name!r}")
