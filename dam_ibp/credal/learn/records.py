"""A fitted classifier as a record for JSON, so that loading one runs no code."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dam_ibp.credal.learn.classifier import CredalClassifier
from dam_ibp.credal.spn import nodes
from dam_ibp.credal.spn.network import Network
from dam_ibp.credal.spn.nodes import SpnNode
from dam_ibp.credal.tables.columns import Column, in_use

_NODES: dict[str, tuple[type[SpnNode], tuple[str, ...]]] = {
    "sum": (nodes.Sum, ("weights", "children")),
    "product": (nodes.Product, ("children",)),
    "indicator": (nodes.Indicator, ("variable", "value")),
    "categorical": (nodes.Categorical, ("variable", "weights")),
    "histogram": (nodes.Histogram, ("variable", "edges", "weights")),
    "gaussian": (nodes.Gaussian, ("variable", "mean", "std", "radius")),
}


def to_record(classifier: CredalClassifier) -> dict[str, Any]:
    check_is_fitted(classifier)
    parameters = classifier.get_params()
    # As pairs, since the keys of a JSON object cannot be an array's column numbers.
    parameters["types"] = list((classifier.types or {}).items())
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
            record[field] = value.centre if field == "weights" else value
    return record


def _node(record: dict[str, Any]) -> SpnNode:
    kind, fields = _NODES[record["node"]]
    arguments = {field: record[field] for field in fields}
    if "children" in arguments:
        arguments["children"] = [_node(child) for child in arguments["children"]]
    return kind(**arguments)
