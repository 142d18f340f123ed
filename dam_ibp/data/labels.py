"""Which classes a training file has."""

import collections
import difflib
import logging
from pathlib import Path

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.label_names import NLI_LABELS, label_key
from dam_ibp.files.errors import InputError, error_at

_TYPO_SHARE = 0.001
_MAX_SPELLINGS = 1000

_logger = logging.getLogger(__name__)


def infer_labels(path: str | Path, format: ExampleFormat) -> tuple[str, ...]:
    """Returns `format.labels`, or else the file's labels: in NLI order, or sorted.

    0, 1 and 2 are taken for the NLI labels, as TFDS and Hugging Face number them. A label on under
    0.1% of the labelled rows is taken for a typo and left out, so reading its row will fail.
    """
    if len(format.labels) == 1:
        raise InputError(f'--labels needs two or more labels, and got only "{format.labels[0]}".')
    if format.labels:
        return format.labels
    spellings = _count_spellings(path, format)
    total = sum(counts.total() for counts in spellings.values())
    labels = {
        key: key if key.isdecimal() else min(counts, key=lambda text: (-counts[text], text))
        for key, counts in spellings.items()
        if counts.total() >= _TYPO_SHARE * total
    }
    if len(labels) < 2:
        found = f'only "{next(iter(labels.values()))}"' if labels else "none"
        raise error_at(path, None, f"training needs two or more labels, and it has {found}.")
    if labels.keys() == {"0", "1", "2"}:
        return NLI_LABELS
    if labels.keys() <= set(NLI_LABELS):
        return tuple(label for label in NLI_LABELS if label in labels)
    for key in sorted(labels.keys() - NLI_LABELS):
        # In a small file, one typo is more than 0.1% of the rows.
        close = difflib.get_close_matches(key, labels.keys() & NLI_LABELS, cutoff=0.85)
        if close and close[0] not in key:
            _logger.warning("%s: %r is taken as a class, not as %r.", path, labels[key], close[0])
    in_order = sorted(labels, key=lambda key: (key.zfill(20) if key.isdecimal() else key, key))
    return tuple(labels[key] for key in in_order)


def _count_spellings(
    path: str | Path, format: ExampleFormat
) -> dict[str, collections.Counter[str]]:
    pairs = ExampleFile(path, format)
    if not pairs.has_labels:
        raise error_at(path, None, "has no label column. Name it with --label_column.")
    counts: collections.Counter[str] = collections.Counter()
    for pair in pairs:
        if pair.label is not None:
            counts[pair.label] += 1
        if len(counts) > _MAX_SPELLINGS:
            cause = f"has over {_MAX_SPELLINGS:,} different labels. Check --label_column."
            raise error_at(path, None, cause)
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for label, count in counts.items():
        spellings[label_key(label)][label] = count
    return spellings
