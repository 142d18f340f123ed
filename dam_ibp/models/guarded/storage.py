"""A guarded model's directory. It holds the evidence network, and only names the base model."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest, parts
from dam_ibp.models.guarded import held_out, weights
from dam_ibp.models.guarded.base import Pin
from dam_ibp.models.guarded.ceiling import Ceiling
from dam_ibp.models.guarded.classifier import GuardedClassifier
from dam_ibp.models.guarded.evidence import Evidence

KIND = "guarded"
KERAS_CLASS = "dam_ibp.models.guarded.network:EvidenceNetwork"
# Training makes none near this. Far larger ones could cancel, and outgrow the room for rounding.
_LARGEST_WEIGHT = 100


def save(
    evidence: Evidence,
    labels: tuple[str, ...],
    ceiling: Ceiling,
    base: Pin,
    max_words: tuple[int, ...],
    training: Mapping[str, object],
    directory: Path,
) -> None:
    record = {
        "inputs": evidence.inputs,
        "side": evidence.inputs[evidence.side],
        "labels": labels,
        "max_words": max_words,
        "base": dataclasses.asdict(base),
        "ceiling": dataclasses.asdict(ceiling),
        "vectors": parts.save(evidence.source, evidence.vectors, directory),
        "training": training,
    }
    manifest.write(directory, KIND, record)


def load(directory: Path, record: dict[str, Any], base: str | None = None) -> GuardedClassifier:
    """Reads the directory whose manifest is `record`. `base` says where the base model now is."""
    evidence, labels = load_evidence(directory, record)
    with parts.fields_of(directory):
        numbers = dict(record["ceiling"])
        rate, short = float(numbers.pop("rate")), float(numbers.pop("short"))
        discount = float(numbers.pop("discount", 0))
        by_class = {name: tuple(map(float, row)) for name, row in numbers.items()}
        ceiling = Ceiling(rate, **by_class, short=short, discount=discount)
        pin, training = Pin(**record["base"]), record["training"]
        if len(ceiling.base_scale) != len(labels) or not isinstance(pin.name, str):
            raise ValueError("'ceiling' or 'base'")
        max_words = _max_words(record)
    opened = pin.open(base, labels, directory)
    if opened.labels != labels:
        raise error_at(
            directory / manifest.FILENAME, None, "does not have its base model's labels."
        )
    return GuardedClassifier(opened, evidence, ceiling, training, max_words)


def _max_words(record: dict[str, Any]) -> tuple[int, ...]:
    """Version 2 knows only the length that the evidence network's training texts were cut to."""
    if record["format_version"] < 3:
        trained_on = int(record["training"]["flags"]["max_tokens"])
        return (held_out.LENGTH_FACTOR * trained_on,) * len(record["inputs"])
    if len(record["max_words"]) != len(record["inputs"]):
        raise ValueError("'max_words'")
    return tuple(map(int, record["max_words"]))


def load_evidence(directory: Path, record: dict[str, Any]) -> tuple[Evidence, tuple[str, ...]]:
    """The evidence network and its classes, which serve any base model."""
    with parts.fields_of(directory):
        inputs, labels = parts.inputs(record), tuple(record["labels"])
        side = inputs.index(record["side"])
    network, vectors = parts.load(directory, record, KERAS_CLASS, weights.layout)
    if network.sizes["paired"] != (len(inputs) == 2):
        raise error_at(
            directory / manifest.FILENAME, None, "does not describe the network beside it."
        )
    if max(np.abs(each).max() for each in network.get_weights()) > _LARGEST_WEIGHT:
        cause = f"has weights beyond {_LARGEST_WEIGHT}, too large to prove anything with."
        raise error_at(directory / "model.keras", None, cause)
    return Evidence(network, vectors, inputs, side), labels
