"""The Python interface: load a model, predict, verify, or search a model that is not ours."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dam_ibp.data.examples import PAIR, Example, text_problem
from dam_ibp.files.errors import InputError
from dam_ibp.models import storage
from dam_ibp.models.external.function import FunctionClassifier, ScoreFunction
from dam_ibp.verify import runner
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result, Witness

__all__ = ["Model", "Result", "Witness", "load", "search"]


class Model:
    """A trained classifier of sentence pairs. `load` makes one."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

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
        return list(
            runner.verify(
                self._classifier, _checked(pairs, self._classifier), Options.named(options)
            )
        )


def load(directory: str | Path | None = None) -> Model:
    """Loads a model directory, or "shipped_ibp", or else the shipped SNLI model."""
    return Model(storage.load(directory))


def search(
    function: ScoreFunction,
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
    model = Model(FunctionClassifier(function, labels, probabilities))
    return model.verify(pairs, verifier=verifier, **options)


def _checked(pairs: Iterable[Sequence[str]], classifier: Classifier) -> Iterator[Example]:
    inputs = classifier.inputs or PAIR
    for row, pair in enumerate(pairs):
        if isinstance(pair, Mapping):
            pair = [pair.get(name, "") for name in inputs]
        texts = tuple(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else (pair,)
        if len(texts) != len(inputs) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"pair {row} must be ({', '.join(inputs)}). Received: {pair!r:.80}.")
        if problem := text_problem(example := Example(texts, row=row)):
            raise InputError(f"pair {row}: {problem}")
        yield example
