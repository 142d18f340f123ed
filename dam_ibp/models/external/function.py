"""A model that is only a Python function. Its confidence is searched, and never proved."""

import contextlib
import hashlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.external import pipelines, scores
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.probabilities import (
    could_be_probabilities,
    from_logits,
    rounding_error,
    to_logits,
)
from dam_ibp.verify.logits import Logits

# From a list of strings, or of (premise, hypothesis), to a score for each class of each.
ScoreFunction: TypeAlias = Callable[[list[Any]], object]
Labels: TypeAlias = Iterable[str] | Mapping[int, str] | None

_PROBED_TEXTS = 4


class FunctionClassifier(ExternalClassifier):
    """The first call settles what nobody has said: the labels, and whether it returns logits.

    With `probabilities=False` it returns logits, and with None that is not known.
    """

    name = "the function"
    provable = hashed = False
    rounding = 1e-6
    batch = 64  # the most texts in one call

    def __init__(
        self, function: ScoreFunction, labels: Labels = None, probabilities: bool | None = None
    ) -> None:
        super().__init__()
        if not callable(function):
            cause = "is not a function, nor a pipeline of scikit-learn or transformers."
            raise error_at(self.name, None, cause)
        self._function, self._caller = function, pipelines.Caller(self._run)
        self.labels: tuple[str, ...] = ()
        self.was_given_labels = False
        self.probabilities = self._said_logits = False  # as the user says
        self._are_probabilities: bool | None = None
        self._has_warned = False
        self.describe(labels, probabilities)
        self._independent = getattr(function, "independent", False) is True
        self.batch_independent = getattr(function, "batch_independent", False) is True

    def describe(self, labels: Labels = None, probabilities: bool | None = None) -> None:
        """Adds to what is known of the function."""
        if not self.labels and (names := scores.label_names(labels)):
            self.labels, self.was_given_labels = names, True
        if probabilities is not None:
            self.probabilities |= bool(probabilities)
            self._said_logits |= not probabilities

    def fingerprint(self) -> str:
        parts = (self.name, self.labels, *self.thresholds().items())
        return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()

    def rounded(self, logits: np.ndarray) -> Logits:
        values, error = super().rounded(logits)
        if self._are_probabilities:
            error += rounding_error(from_logits(logits, self.independent))
        return Logits(values, error)

    def logits(self, texts: list[Texts]) -> np.ndarray:
        order = sorted(range(len(texts)), key=lambda at: sum(map(len, texts[at])))
        empty = [at for at in order if not all(map(str.strip, texts[at]))]
        order = [at for at in order if at not in empty]
        batches = [order[at : at + self.batch] for at in range(0, len(order), self.batch)]
        parts = [self._call([texts[at] for at in batch]) for batch in batches]
        parts += [self._call_if_able(texts[at]) for at in empty]
        return np.concatenate(parts)[np.argsort(order + empty)]

    def _call_if_able(self, texts: Texts) -> np.ndarray:
        """An explanation asks about the empty text, which many a function was not written for."""
        with contextlib.suppress(Exception):
            return self._call([texts])
        return np.full((1, len(self.labels)), np.nan)

    def _call(self, texts: list[Texts]) -> np.ndarray:
        found = self._scores(texts)
        if self._are_probabilities is None:
            self._are_probabilities = self._settle(found, texts)
        if not self._are_probabilities:
            return found.values
        logits = to_logits(found.values, self.independent)
        if np.isinf(logits).any() and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self.name} returns probabilities of exactly 0 or 1, which hide any rise. Such "
                "an example is `numerical`, unless it has another witness. Return logits instead.",
                stacklevel=1,
            )
        return logits

    def _run(self, texts: list[Any]) -> object:
        more = pipelines.keywords(self._function, self.labels, self.independent)
        return self._function(texts, **more)

    def _scores(self, texts: list[Texts]) -> scores.Scores:
        found = scores.read(self._caller(texts), len(texts), self.labels, self.independent)
        self.labels = found.labels
        return found

    def _settle(self, found: scores.Scores, texts: list[Texts]) -> bool | None:
        """Whether it returns probabilities. Read as logits, they would hide nearly every rise."""
        if found.form == "logits" or self.probabilities:
            return found.form != "logits"
        if found.form == "array" and self._said_logits:
            return False
        if not len(values := found.values[~np.isnan(found.values).any(1)]):
            return None
        if not could_be_probabilities(values, self.independent):
            return False
        # Logits may lie between 0 and 1 by chance, and then seldom do for the text's parts too.
        with contextlib.suppress(Exception):
            values = np.vstack([values, self._scores(_parts(texts[:_PROBED_TEXTS])).values])
        if not could_be_probabilities(values, self.independent):
            return False
        if found.form == "named":
            return True
        raise InputError(
            f"{self.name} returns only numbers from 0 to 1. Say which they are: --probabilities "
            "or probabilities=True for probabilities, and --noprobabilities or probabilities=False "
            "for logits."
        )


def _parts(examples: list[Texts]) -> list[Texts]:
    """Each example with one of its texts cut to a half, or to its first or last word."""
    parts = []
    for texts in examples:
        for side, pieces in enumerate(map(str.split, texts)):
            half = len(pieces) // 2
            for part in filter(None, (pieces[:half], pieces[half:], pieces[:1], pieces[-1:])):
                parts.append((*texts[:side], " ".join(part), *texts[side + 1 :]))
    return list(dict.fromkeys(parts))
