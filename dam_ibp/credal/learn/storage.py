"""Saves a fitted classifier as JSON, so that loading one runs no code."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dam_ibp.credal.learn.classifier import CredalClassifier
from dam_ibp.credal.spn.network import Network
from dam_ibp.credal.spn.nodes import (
    Categorical,
    Gaussian,
    Histogram,
    Indicator,
    Product,
    SpnNode,
    Sum,
)
from dam_ibp.credal.tables.columns import Column, in_use
from dam_ibp.files.atomic import write_text
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

# Version 2 adds a column's `unit`, and a threshold's `by` and `probability`. Version 3 has
# `promises` in place of `threshold` and `gaps`, and adds a column's `step`, `whole` and
# `match_case`. What a version adds has a default.
FORMAT = Format("dam-ibp credal model", 3)
MODEL_FILE = "credal.json"

_NODES: dict[str, tuple[type[SpnNode], tuple[str, ...]]] = {
    "sum": (Sum, ("weights", "children")),
    "product": (Product, ("children",)),
    "indicator": (Indicator, ("variable", "value")),
    "categorical": (Categorical, ("variable", "weights")),
    "histogram": (Histogram, ("variable", "edges", "weights")),
    "gaussian": (Gaussian, ("variable", "mean", "std", "radius")),
}


def save(classifier: CredalClassifier, directory: str | Path) -> None:
    """Writes a fitted classifier to `directory`, whole or not at all."""
    write(Path(directory), classifier, {})


def write(directory: Path, classifier: CredalClassifier, record: dict[str, Any]) -> None:
    """Writes `record` beside the classifier. Indenting so deep a tree would treble the file."""
    record = FORMAT.stamp(record | {"classifier": to_record(classifier)})
    write_text(
        directory / MODEL_FILE, json.dumps(record, ensure_ascii=False, allow_nan=False) + "\n"
    )


def load(directory: str | Path) -> CredalClassifier:
    """Reads the classifier that `save`, or the `fit` command, wrote to `directory`."""
    with reading(directory) as record:
        return from_record(record["classifier"])


@contextlib.contextmanager
def reading(directory: str | Path) -> Iterator[dict[str, Any]]:
    """Yields a model file's record, and blames the file if the block cannot make sense of it."""
    path = Path(directory) / MODEL_FILE
    if not path.exists():
        raise error_at(directory, None, f"holds no credal model: there is no {MODEL_FILE} in it.")
    record = FORMAT.read(path)
    try:
        yield record
    except KeyError as error:
        raise error_at(path, None, f"is damaged: {error} is missing or unknown.") from error
    except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
        raise error_at(path, None, f"is damaged: {str(error)[:200].rstrip('.')}.") from error


def to_record(classifier: CredalClassifier) -> dict[str, Any]:
    check_is_fitted(classifier)
    parameters = {name: _plain(value) for name, value in classifier.get_params().items()}
    # As pairs, since the keys of a JSON object cannot be an array's column numbers.
    parameters["types"] = [[_plain(name), kind] for name, kind in (classifier.types or {}).items()]
    if isinstance(classifier.random_state, np.random.RandomState):
        parameters["random_state"] = None
    return {
        "parameters": parameters,
        "classes": classifier.classes_.tolist(),
        "named_columns": hasattr(classifier, "feature_names_in_"),
        "columns": [dataclasses.asdict(column) for column in classifier.columns_],
        "network": _node_record(classifier.network_.root),
    }


def from_record(record: dict[str, Any]) -> CredalClassifier:
    parameters = record["parameters"]
    classifier = CredalClassifier(**{**parameters, "types": dict(parameters["types"]) or None})
    classifier.classes_ = np.array(record["classes"])
    classifier.columns_ = [
        Column(**{**c, "categories": tuple(c["categories"]), "limits": tuple(c["limits"])})
        for c in record["columns"]
    ]
    classifier.n_features_in_ = len(classifier.columns_)
    if record["named_columns"]:
        classifier.feature_names_in_ = np.array([c.name for c in classifier.columns_], dtype=object)
    classifier.network_ = Network(_node(record["network"]))
    sizes = [*(column.size for column in in_use(classifier.columns_)), len(classifier.classes_)]
    if classifier.decider_.network.sizes != dict(enumerate(sizes)):
        raise ValueError("its network does not fit its columns and classes")
    return classifier


def _node_record(node: SpnNode) -> dict[str, Any]:
    """A learnt network is a tree with precise weights, so it nests and needs no credal sets."""
    kind = type(node).__name__.lower()
    record: dict[str, Any] = {"node": kind}
    for field in _NODES[kind][1]:
        value = getattr(node, field)
        if field == "children":
            record[field] = [_node_record(child) for child in value]
        else:
            record[field] = _plain(value.centre if field == "weights" else value)
    return record


def _node(record: dict[str, Any]) -> SpnNode:
    kind, fields = _NODES[record["node"]]
    arguments = {field: record[field] for field in fields}
    if "children" in arguments:
        arguments["children"] = [_node(child) for child in arguments["children"]]
    return kind(**arguments)


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()
