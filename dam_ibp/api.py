"""The Python interface: load a model, predict, verify, or search a model that is not ours."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dam_ibp.data.pairs import Pair, pair_problem
from dam_ibp.files.errors import InputError
from dam_ibp.model import storage
from dam_ibp.verify import black_box
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result, Witness
from dam_ibp.verify.verifier import Verifier

__all__ = ["Model", "Result", "Witness", "load", "search"]


class Model:
    """A trained classifier of sentence pairs. `load` makes one."""

    def __init__(self, classifier: storage.Classifier) -> None:
        self._classifier = classifier
        self._verifier = functools.lru_cache(16)(functools.partial(Verifier, classifier))

    @property
    def labels(self) -> tuple[str, ...]:
        return self._classifier.labels

    def predict(self, pairs: Iterable[Sequence[str]]) -> list[Result]:
        """Classifies (premise, hypothesis) pairs. The results have no verdict."""
        return self.verify(pairs, verifier="none")

    def verify(self, pairs: Iterable[Sequence[str]], **options: Any) -> list[Result]:
        """Proves for each pair that no reduction is as confident, or finds one that is more so.

        Takes `verifier`, `side`, `max_deletions`, `protect`, `tolerance`, `budget`, `fold`, `seed`
        and `shortest`, which mean what the flags of `evaluate.py` do. The first call with new
        options compiles for a few seconds.
        """
        return list(self._verifier(Options(**options))(_checked(pairs)))


def load(directory: str | Path | None = None) -> Model:
    """Loads a model directory, or "shipped_ibp", or else the shipped SNLI model."""
    return Model(storage.load(directory))


def search(
    function: black_box.ScoreFunction,
    pairs: Iterable[Sequence[str]],
    *,
    labels: Sequence[str] | None = None,
    probabilities: bool = False,
    verifier: str = "beam",
    **options: Any,
) -> list[Result]:
    """Searches any model for witnesses, with "beam", "random" or "oracle". Never says "proved".

    `function` maps a list of (premise, hypothesis) to logits `[pairs, classes]`, or with
    `probabilities` to those. Other options are as for `Model.verify`.
    """
    chosen = Options(verifier=verifier, **options)
    return list(black_box.search(function, _checked(pairs), chosen, labels, probabilities))


def _checked(pairs: Iterable[Sequence[str]]) -> Iterator[Pair]:
    for row, pair in enumerate(pairs):
        if isinstance(pair, Mapping):
            pair = [pair.get("premise"), pair.get("hypothesis")]
        texts = tuple(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else ()
        if len(texts) != 2 or not all(isinstance(text, str) for text in texts):
            raise InputError(f"pair {row} must be (premise, hypothesis). Received: {pair!r:.80}.")
        if problem := pair_problem(*texts):
            raise InputError(f"pair {row}: {problem}")
        yield Pair(texts[0], texts[1], row=row)
