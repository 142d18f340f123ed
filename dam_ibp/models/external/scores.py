"""Turns whatever a user's function returns into logits."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.files.errors import InputError

_SUMS_TO_ONE = 1e-3


class Scores(NamedTuple):
    values: np.ndarray  # [texts, classes]
    labels: tuple[str, ...]
    are_probabilities: bool


def label_names(labels: Iterable[str] | Mapping[int, str] | None) -> tuple[str, ...]:
    """Takes a sequence, scikit-learn's `classes_`, or transformers' `id2label`.

    >>> label_names({1: "yes", 0: "no"})
    ('no', 'yes')
    """
    if labels is None:
        return ()
    if isinstance(labels, Mapping):
        numbers = {str(number): name for number, name in labels.items()}
        if numbers.keys() != set(map(str, range(len(labels)))):
            raise InputError(f"labels must map 0, 1, ... to names. Received: {labels!r:.80}.")
        labels = [numbers[str(number)] for number in range(len(labels))]
    ordered = isinstance(labels, Iterable) and not isinstance(labels, str | set | frozenset)
    names = tuple(np.array(list(labels)).tolist()) if ordered else ()
    if not ordered or len(names) == 1 or len(set(names)) < len(names):
        raise InputError(f"labels must list two or more different names. Received: {labels!r:.80}.")
    return names


def read(output: object, texts: int, labels: tuple[str, ...], probabilities: bool) -> Scores:
    """Takes an array of any library, or what a transformers pipeline returns.

    Without `labels`, the classes are those that a pipeline names, or else "0", "1", ...
    """
    if isinstance(output, Sequence) and output and all(map(_is_named, output)):
        output, labels = _named_scores(output, labels)
        probabilities = probabilities or looks_like_probabilities(output)
    try:
        values = np.asarray(output, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the function must return an array of numbers ({error}).") from error
    classes = len(labels) or (values.shape[-1] if values.ndim else 0)
    if values.shape != (texts, classes) or classes < 2:
        raise InputError(
            f"the function must return a score for each of {texts} inputs and each of "
            f"{len(labels) or 'two or more'} classes. Received: {values.shape}."
        )
    if probabilities and (outside := values[(values < 0) | (values > 1 + _SUMS_TO_ONE)]).size:
        raise InputError(f"probabilities must be from 0 to 1. Received: {outside[0]:g}.")
    return Scores(values, labels or tuple(map(str, range(classes))), probabilities)


def looks_like_probabilities(values: np.ndarray) -> bool:
    return bool((values >= 0).all() and (np.abs(values.sum(1) - 1) < _SUMS_TO_ONE).all())


def _is_named(row: object) -> bool:
    entries = row if isinstance(row, Sequence) and row else [row]
    return all(isinstance(each, Mapping) and {"label", "score"} <= each.keys() for each in entries)


def _named_scores(rows: Sequence, labels: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """A pipeline sorts each row by score, and by default gives only the best class."""
    named = [
        {each["label"]: each["score"] for each in ([row] if isinstance(row, Mapping) else row)}
        for row in rows
    ]
    labels = labels or tuple(sorted(named[0]))
    for scores in named:
        if len(labels) == 2 and len(scores) == 1:
            scores |= dict.fromkeys(set(labels) - scores.keys(), 1 - sum(scores.values()))
        if scores.keys() != set(labels) or len(scores) < 2:
            raise InputError(
                f"the function must score every class, and gave {', '.join(map(str, scores))}. "
                "Call a pipeline with top_k=None, and name the labels as it does."
            )
    return np.array([[scores[label] for label in labels] for scores in named]), labels
