"""Credal sum-product networks: how robust each prediction on a table is. No TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dam_ibp.credal.automation import Automation, automate
    from dam_ibp.credal.classifier import CredalClassifier
    from dam_ibp.credal.decisions import Decider
    from dam_ibp.credal.network import Bounds, Network
    from dam_ibp.credal.nodes import Categorical, Gaussian, Histogram, Indicator, Product, Sum
    from dam_ibp.credal.overall import Threshold, choose_threshold
    from dam_ibp.credal.plan import Plan
    from dam_ibp.credal.storage import load, save
    from dam_ibp.credal.weights import Intervals, Vertices, contaminated

__all__ = [
    "Automation",
    "Bounds",
    "Categorical",
    "CredalClassifier",
    "Decider",
    "Gaussian",
    "Histogram",
    "Indicator",
    "Intervals",
    "Network",
    "Plan",
    "Product",
    "Sum",
    "Threshold",
    "Vertices",
    "automate",
    "choose_threshold",
    "contaminated",
    "load",
    "save",
]

# Lightest first. Importing on demand keeps scikit-learn out of `python -m dam_ibp.credal --help`.
_MODULES = (
    *("plan", "weights", "nodes", "network", "decisions", "overall"),
    *("classifier", "storage", "automation"),
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (importlib.import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
