"""Whether validation examples can bear a ceiling, and for what lengths it then speaks."""

import math
from collections.abc import Sequence

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.guarded.ceiling import split_logits
from dam_ibp.models.trainable import TrainingData

# A guard takes texts this many times as long as nearly all that it was fitted to.
LENGTH_FACTOR = 2
_NEARLY_ALL = 0.99
# The fit's regressions have few weights, and need about ten mistakes for each.
_MIN_MISTAKES = 30
_MAX_SHARED = 0.9
_MAX_UNUSABLE = 0.01
_WANTED = "Give a --validation_file of examples that neither network is trained on."


def check_separate(data: TrainingData) -> None:
    """A part of the training file would not do: the base model has usually learnt that file."""
    if not data.identity.get("validation data"):
        raise InputError(
            f"a guard is fitted to the base model's mistakes on examples new to it. {_WANTED}"
        )
    seen = {example.texts for example in data.train}
    shared = sum(example.texts in seen for example in data.validation)
    if shared > _MAX_SHARED * len(data.validation):
        raise InputError(
            f"{shared:,} of the {len(data.validation):,} validation examples are in the training "
            f"data too. {_WANTED}"
        )


def usable(logits: np.ndarray, gold: np.ndarray, name: str, min_error_share: float) -> np.ndarray:
    """Marks the examples that have finite logits. Stops unless enough of them are mistakes."""
    label, log_odds, _ = split_logits(logits)
    finite, total = np.isfinite(log_odds), len(gold)
    if np.mean(~finite) > _MAX_UNUSABLE:
        raise InputError(
            f"{name} has no finite logits for {np.sum(~finite):,} of the {total:,} validation "
            "examples. If it returns probabilities that reach 1, return logits instead."
        )
    mistakes = int(np.sum(finite & (label != gold)))
    found = f"{name} makes too few mistakes to fit to: {mistakes:,} in {total:,} examples"
    if mistakes < _MIN_MISTAKES:
        raise InputError(f"{found}, and a guard needs {_MIN_MISTAKES}. {_WANTED}")
    if mistakes < min_error_share * total:
        raise InputError(
            f"{found}, as if it had been trained on them. {_WANTED} If it truly has not seen "
            "these, lower --min_error_share."
        )
    return finite


def max_words(examples: Sequence[Example]) -> tuple[int, ...]:
    """The limit for each text of an example. Far beyond the fit, a confidence means nothing."""
    lengths = [[len(words.split(text)) for text in example.texts] for example in examples]
    return tuple(math.ceil(LENGTH_FACTOR * each) for each in np.quantile(lengths, _NEARLY_ALL, 0))
