"""Makes each independent label a question with two classes: yes or no, at its threshold."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from scipy import special

from dam_ibp.data.label_names import listed
from dam_ibp.files.errors import InputError

# One probability for all labels, or one for each that is named: {"toxic": 0.8} or "toxic:0.8".
Threshold: TypeAlias = float | str | Mapping[str, float]

DEFAULT = 0.5


def thresholds(given: Threshold | None, labels: Sequence[str]) -> dict[str, float]:
    """Each label's threshold.

    >>> thresholds("insult:0.8", ["toxic", "insult"])
    {'toxic': 0.5, 'insult': 0.8}
    """
    if isinstance(given, str) and ":" in given:
        parts = [part.rpartition(":") for part in given.split(",")]
        named: list[tuple[str, object]] = [(label.strip(), value) for label, _, value in parts]
    elif isinstance(given, Mapping):
        named = [(str(label), value) for label, value in given.items()]
    else:
        named = [(label, DEFAULT if given is None else given) for label in labels]
    chosen: dict[str, float] = {}
    for label, value in named:
        if label not in labels or label in chosen:
            raise InputError(
                f"threshold must name labels of {listed(labels)}, each once. Received: {given!r}."
            )
        chosen[label] = _probability(value)
    return dict.fromkeys(labels, DEFAULT) | chosen


def notice(chosen: Mapping[str, float]) -> str:
    shown = listed([f"{label} {threshold:g}" for label, threshold in chosen.items()])
    return (
        "Each label is a yes or no with a result of its own. Its confidence and its probability "
        f"are measured from its threshold: {shown}."
    )


def answers(label: str) -> tuple[str, str]:
    return f"not {label}", label


def yes_or_no(logits: np.ndarray, threshold: float) -> np.ndarray:
    """From one label's logits `[texts]` to those of its `answers`, `[texts, 2]`."""
    return np.column_stack([np.zeros(len(logits)), logits - special.logit(threshold)])


def _probability(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = np.nan
    if not 0 < number < 1:
        raise InputError(f"threshold must be above 0 and below 1. Received: {value!r}.")
    return number
