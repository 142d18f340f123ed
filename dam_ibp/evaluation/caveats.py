"""Warnings that a run's certificates say less than they seem to."""

import itertools
from collections.abc import Iterable

from dam_ibp.data.examples import Example, ExampleSource, noun
from dam_ibp.evaluation.runner import verify
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

_SAMPLE = 96
_FEWEST = 24
_IGNORED_BELOW = 0.03


def ignored_side(
    classifier: Classifier, source: ExampleSource, options: Options, limit: int | None
) -> list[str]:
    """Swaps the reduced text for a lone full stop, and warns if the labels hardly ever notice."""
    sample = list(itertools.islice(source, min(limit or _SAMPLE, _SAMPLE)))
    if len(sample) < _FEWEST or classifier.costly:
        return []
    side = options.side_of(source.inputs)

    def predictions(examples: Iterable[Example]) -> list[str]:
        return [each.prediction for each in verify(classifier, examples, Options("none"), 1)]

    blanked = predictions(example.with_text(side, ".") for example in sample)
    changed = sum(a != b for a, b in zip(predictions(sample), blanked, strict=True))
    if changed >= _IGNORED_BELOW * len(sample):
        return []
    return [
        f"The model all but ignores the {source.inputs[side]}: without it, the label changes on "
        f"{changed} of the first {len(sample)} {noun(source.inputs)}s. A certificate about "
        "editing it says little."
    ]
