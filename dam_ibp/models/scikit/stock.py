"""Tells whether a model is scikit-learn's own work throughout, and so reads each text by itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

# A vectoriser calls the first three with one text, and only fitting calls the others.
_HARMLESS = {"analyzer", "preprocessor", "tokenizer", "score_func", "scoring", "scorer_", "refit"}
_METHODS = ("transform", "predict", "predict_proba", "decision_function")


def foreign_part(model: Any) -> str | None:
    """Names a part whose answer to one text may depend on the rest of the batch, if it has one."""
    return next(_foreign_parts(model, set()), None)


def _foreign_parts(part: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(part, str) or id(part) in seen:
        return
    if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
        for each in part:
            yield from _foreign_parts(each, seen)
    elif any(hasattr(part, method) for method in _METHODS):
        seen.add(id(part))
        name = type(part).__name__
        # A DummyClassifier may draw its answers, one after another.
        if not _is_stock(type(part)) or name == "DummyClassifier":
            yield name
        for key, value in getattr(part, "__dict__", {}).items():
            is_code = callable(value) and not isinstance(value, type) and key not in _HARMLESS
            if is_code and (key in _METHODS or not _is_stock(value)):
                yield f"{name}.{key}"
            yield from _foreign_parts(value, seen)


def _is_stock(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).startswith("sklearn.")
