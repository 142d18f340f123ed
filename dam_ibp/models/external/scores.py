"""Turns whatever a user's function returns into an array of scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dam_ibp.files.errors import InputError

SAY_INDEPENDENT = (
    "If each label is a yes or no of its own, say so: --independent, or independent=True."
)
# What a function's one score is called, if nobody names it.
_ONLY_LABEL = "positive"


class Scores(NamedTuple):
    """`form` is "named" for a pipeline's scores, "logits" for a model's output, or "array"."""

    values: np.ndarray  # [texts, labels]
    labels: tuple[str, ...]
    form: str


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
    if not ordered or len(set(names)) < len(names):
        raise InputError(f"labels must list different names. Received: {labels!r:.80}.")
    return names


def read(output: Any, texts: int, labels: tuple[str, ...], independent: bool) -> Scores:
    """Takes an array of any library, or what a model or a pipeline of transformers returns.

    Without `labels`, they are those that a pipeline names, or else "0", "1", ...

    >>> read({"logits": [[2, 0]]}, 1, (), independent=False)
    Scores(values=array([[2., 0.]]), labels=('0', '1'), form='logits')
    """
    form = "array"
    if rows := _zero_shot_rows(output):
        labels = labels or tuple(sorted(rows[0]))
        (output, labels), form = _named_scores(rows, labels, independent), "named"
    elif is_named(output):
        rows = [_by_label(row) for row in output]
        (output, labels), form = _named_scores(rows, labels, independent), "named"
    elif isinstance(output, Mapping) and "logits" in output:
        output, form = output["logits"], "logits"
    elif isinstance(output, tuple) and output and getattr(output[0], "ndim", 0) == 2:
        output = output[0]  # as a model gives with return_dict=False
    try:
        plain = np.asarray(_without_torch(output))
        values = plain.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the function must return an array of numbers ({error}).") from error
    if values.shape == (texts,) and len(labels) < 2:
        if plain.dtype.kind in "biu" and not independent:
            raise InputError(
                "the function returns one whole number for each input, as if it were the class, "
                f"and must return scores. {SAY_INDEPENDENT}"
            )
        values = values[:, None]
    count = len(labels) or (values.shape[-1] if values.ndim == 2 else 0)
    if values.shape != (texts, count) or not count:
        hint = " For a single score, name one label." if values.size == texts else ""
        raise InputError(
            f"the function must return a score for each of {texts} inputs and each of "
            f"{len(labels) or 'its'} classes. Received: {values.shape}.{hint}"
        )
    numbered = tuple(map(str, range(count))) if count > 1 else (_ONLY_LABEL,)
    return Scores(values, labels or numbered, form)


def is_named(output: object) -> bool:
    """Whether this is what a text-classification pipeline returns."""

    def is_named_row(row: object) -> bool:
        entries = row if isinstance(row, Sequence) and row else [row]
        return all(isinstance(one, Mapping) and {"label", "score"} <= one.keys() for one in entries)

    return isinstance(output, Sequence) and bool(output) and all(map(is_named_row, output))


def _without_torch(output: Any) -> Any:
    """NumPy takes no tensor that needs a gradient, is on a GPU, or is of bfloat16."""
    if isinstance(output, list | tuple):
        return [_without_torch(each) for each in output]
    if not hasattr(output, "detach"):
        return output
    tensor = output.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def _zero_shot_rows(output: Any) -> list[dict[str, Any]]:
    """Each text's scores by label, if this is what a zero-shot pipeline returns."""
    rows = output if isinstance(output, Sequence) else [output]
    if not all(isinstance(row, Mapping) and {"labels", "scores"} <= row.keys() for row in rows):
        return []
    return [dict(zip(map(str, row["labels"]), row["scores"], strict=True)) for row in rows]


def _by_label(row: Mapping | Sequence[Mapping]) -> dict[str, Any]:
    return {str(one["label"]): one["score"] for one in ([row] if isinstance(row, Mapping) else row)}


def _named_scores(
    named: list[dict[str, Any]], labels: tuple[str, ...], independent: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """A pipeline sorts each row by score, and by default gives only the best class."""
    is_whole = bool(labels) or independent or len(named[0]) > 1
    labels = labels or tuple(sorted(named[0]))
    names = list(map(str, labels))
    for scores in named:
        [best, *others] = scores.values()
        if len(names) == 2 and not (others or independent) and 0.5 <= best <= 1:
            scores |= dict.fromkeys(set(names) - scores.keys(), 1 - best)
        if scores.keys() != set(names) or not is_whole:
            raise InputError(
                f"the function must score every class, and gave {', '.join(scores)}. Call a "
                f"pipeline with top_k=None, and name the labels as it does. {SAY_INDEPENDENT}"
            )
    return np.array([[scores[name] for name in names] for scores in named]), labels
