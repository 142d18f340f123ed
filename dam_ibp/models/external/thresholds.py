"""Makes each independent label a question with two classes: yes or no, at its threshold."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from dam_ibp.data.label_names import listed
from dam_ibp.files.errors import InputError

# One probability for all labels, or one for each that is named: {"toxic": 0.8} or "toxic:0.8".
Threshold: TypeAlias = float | str | Mapping[str, float]

DEFAULT = 0.5


def thresholds(
    given: Threshold | None, labels: Sequence[str], raw: bool = False
) -> dict[str, float]:
    """Each label's threshold: a probability, or with `raw` a score on the model's own scale.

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
        chosen[label] = _number(value, raw)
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
    return np.column_stack([np.zeros(len(logits)), logits - np.log(threshold / (1 - threshold))])


def _number(value: object, raw: bool) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = np.nan
    if raw and not np.isfinite(number):
        raise InputError(f"threshold must be a finite number. Received: {value!r}.")
    if not (raw or 0 < number < 1):
        raise InputError(
            f"threshold is a probability, and must be above 0 and below 1. Received: {value!r}. "
            "To cut a score on another scale, audit a function that subtracts the cut from it."
        )
    return number
