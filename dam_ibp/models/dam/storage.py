"""The model directory: `model.json`, `model.keras` and `vectors/`."""

from pathlib import Path
from typing import Any

from dam_ibp.models import manifest, parts
from dam_ibp.models.dam import weights
from dam_ibp.models.dam.classifier import DamClassifier

KERAS_CLASS = "dam_ibp.models.dam.network:DecomposableAttention"


def save(classifier: DamClassifier, directory: Path) -> None:
    record = {
        "inputs": classifier.inputs,
        "labels": classifier.labels,
        "vectors": parts.save(classifier.source, classifier.vectors, directory),
        "training": classifier.training,
    }
    manifest.write(directory, "dam", record)


def load(directory: Path, record: dict[str, Any]) -> DamClassifier:
    """Reads the directory whose manifest is `record`."""
    with parts.fields_of(directory):
        labels, training, inputs = tuple(record["labels"]), record["training"], parts.inputs(record)
    network, vectors = parts.load(directory, record, KERAS_CLASS, weights.layout)
    return DamClassifier(network, vectors, labels, training, inputs)
