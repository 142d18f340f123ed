"""The Python interface: load a model, and predict, verify or evaluate; or search a function."""

from dam_ibp.api.evaluation import Evaluation
from dam_ibp.api.model import Model, from_keras, from_sklearn, load, search
from dam_ibp.verify.results import Explanation, Result, Witness

__all__ = [
    "Evaluation",
    "Explanation",
    "Model",
    "Result",
    "Witness",
    "from_keras",
    "from_sklearn",
    "load",
    "search",
]
