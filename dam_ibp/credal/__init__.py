"""Credal sum-product networks: how robust each prediction on a table is. No TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dam_ibp.credal.automation.automate import Automation, automate
    from dam_ibp.credal.automation.plan import Plan
    from dam_ibp.credal.learn.classifier import CredalClassifier
    from dam_ibp.credal.model_dir import load, load_automation, save
    from dam_ibp.credal.spn.credal_sets import Intervals, Vertices, contaminated
    from dam_ibp.credal.spn.decisions import Decider
    from dam_ibp.credal.spn.network import Network
    from dam_ibp.credal.spn.nodes import Categorical, Gaussian, Histogram, Indicator, Product, Sum

__all__ = ["Automation", "CredalClassifier", "Plan", "automate", "load", "load_automation", "save"]
__all__ += ["Categorical", "Gaussian", "Histogram", "Indicator", "Product", "Sum"]
__all__ += ["Decider", "Intervals", "Network", "Vertices", "contaminated"]

# Lightest first. Importing on demand keeps scikit-learn out of `python -m dam_ibp.credal --help`.
_MODULES = (
    *("automation.plan", "spn.credal_sets", "spn.nodes", "spn.network", "spn.decisions"),
    *("learn.classifier", "automation.automate", "model_dir"),
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (importlib.import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
