"""Which classes a training file has."""

import collections
import difflib
import shlex
from collections.abc import Callable
from pathlib import Path

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import PAIR, Example, text_problem
from dam_ibp.data.label_names import NLI_LABELS, label_key
from dam_ibp.files.errors import InputError, error_at

_TYPO_SHARE = 0.001
_MAX_SPELLINGS = 1000
_TOTALS = ("total", "total:", "totals", "grandtotal", "sum")
_WELL_KNOWN = {*NLI_LABELS, "positive", "negative"}


def infer_labels(
    path: str | Path, format: ExampleFormat, problem: Callable[[Example], str | None] = text_problem
) -> tuple[str, ...]:
    """Returns `format.labels`, or else the file's labels: in NLI order, or sorted.

    For pairs, 0, 1 and 2 are the NLI labels, as TFDS and Hugging Face number them. A label on under
    0.1% of the labelled rows is taken for a typo and left out, so reading its row will fail.
    """
    if len(format.labels) == 1:
        raise InputError(f'--labels needs two or more labels, and got only "{format.labels[0]}".')
    if format.labels:
        return format.labels
    source = ExampleFile(path, format, problem=problem)
    spellings = _count_spellings(source)
    total = sum(counts.total() for counts in spellings.values())
    labels = {
        key: key if key.isdecimal() else min(counts, key=lambda text: (-counts[text], text))
        for key, counts in spellings.items()
        if counts.total() >= _TYPO_SHARE * total
    }
    if len(labels) < 2:
        found = f'only "{next(iter(labels.values()))}"' if labels else "none"
        raise error_at(path, None, f"training needs two or more labels, and it has {found}.")
    if labels.keys() == {"0", "1", "2"} and source.inputs == PAIR:
        return NLI_LABELS
    if labels.keys() <= set(NLI_LABELS):
        return tuple(label for label in NLI_LABELS if label in labels)
    for key in sorted(labels.keys() - _WELL_KNOWN):
        # In a small file, one typo is more than 0.1% of the rows.
        close = difflib.get_close_matches(key, labels.keys() & _WELL_KNOWN, cutoff=0.85)
        if close and close[0] not in key:
            rename = shlex.quote(f"{labels[key]}:{labels[close[0]]}")
            cause = f'the label "{labels[key]}" looks like a typo. Give --rename_labels={rename},'
            raise error_at(path, None, f"{cause} or name every class in --labels.")
    in_order = sorted(labels, key=lambda key: (key.zfill(20) if key.isdecimal() else key, key))
    return tuple(labels[key] for key in in_order)


def _count_spellings(source: ExampleFile) -> dict[str, collections.Counter[str]]:
    if not source.has_labels:
        raise error_at(source.name, None, "has no label column. Name it with --label_column.")
    counts: collections.Counter[str] = collections.Counter()
    for example in source:
        if example.label is not None:
            counts[example.label] += 1
        if len(counts) > _MAX_SPELLINGS:
            cause = f"has over {_MAX_SPELLINGS:,} different labels. Check --label_column."
            raise error_at(source.name, None, cause)
    if label_key(example.texts[0]) in _TOTALS and counts[example.label or ""] == 1:
        cause = f'ends with a row of totals, "{example.texts[0]}". Delete it, or give --labels.'
        raise error_at(source.name, None, cause)
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for label, count in counts.items():
        spellings[label_key(label)][label] = count
    return spellings
