"""What a label means: its spellings, and which of a model's classes count as it."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dam_ibp.files.grid import fold

NLI_LABELS = ("entailment", "neutral", "contradiction")

_WHOLE_FLOAT = re.compile(r"(-?\d+)(?:[.,]0+)?(?:e[+-]?0+)?")
_NEGATION = re.compile(r"no[tn]-?(.{3,})")


@functools.lru_cache(maxsize=1024)
def label_key(label: str) -> str:
    """What two spellings of one label share. pandas writes 1 as 1.0 in a column with blanks."""
    key = fold(str(label))  # The classes of a scikit-learn model may be numbers.
    key = key.rstrip(".") or key
    whole = _WHOLE_FLOAT.fullmatch(key)
    return whole[1] if whole else key


def classes_of(label: str, classes: Iterable[str]) -> list[str]:
    """The classes that are right for a label. There are none if the model does not know it.

    >>> classes_of("Neutral", NLI_LABELS), classes_of("not_entailment", NLI_LABELS)
    (['neutral'], ['neutral', 'contradiction'])
    >>> classes_of("contradiction", ["ENTAILMENT", "NOT_ENTAILMENT"])
    ['NOT_ENTAILMENT']
    """
    key, keys = label_key(label), {name: label_key(name) for name in classes}
    if label in keys:
        return [label]
    if same := [name for name in keys if keys[name] == key]:
        return same
    if (opposite := denied(key)) in keys.values():
        return [name for name in keys if keys[name] != opposite]
    if key in NLI_LABELS[1:]:
        return [name for name in keys if denied(keys[name]) == NLI_LABELS[0]]
    return []


def is_correct(record: Mapping[str, Any]) -> bool | None:
    """Whether a line of `--output` has the right prediction, or None if it has no label."""
    label, prediction = record.get("label"), record["prediction"]
    if label is None:
        return None
    return label == prediction or prediction in classes_of(label, record.get("logits", ()))


def listed(names: Sequence[str], limit: int = 20) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(str(name)[:40] for name in names[:limit]) + more


def denied(key: str) -> str | None:
    """The key that "not" or "non" precedes in this one, if any."""
    return negation[1] if (negation := _NEGATION.fullmatch(key)) else None
