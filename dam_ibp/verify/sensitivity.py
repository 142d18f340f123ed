"""A check that the model reads the sentence that its certificates are about."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from dam_ibp.data.batching import SIDES, EncodedPairs
from dam_ibp.data.pairs import Pair
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.model.storage import Classifier

_SAMPLE = 96
_FEWEST = 24
_IGNORED_BELOW = 0.03


def warnings(classifier: Classifier, pairs: Iterable[Pair], side: str) -> list[str]:
    """Swaps that sentence for a lone full stop, and warns if the labels hardly ever notice."""
    vectors = classifier.vectors
    sample = [
        [tokenize(text, vectors.cased) for text in pair[:2]] for pair in islice(pairs, _SAMPLE)
    ]
    if len(sample) < _FEWEST:
        return []
    blanked = [
        [["."] if name == side else tokens for name, tokens in zip(SIDES, pair, strict=True)]
        for pair in sample
    ]
    encoded = EncodedPairs(
        ((premise, hypothesis, 0) for premise, hypothesis in sample + blanked), vectors
    )
    labels = np.empty(len(encoded), int)
    for group in encoded.groups():
        labels[group] = np.argmax(classifier.network(encoded.batch(group)), 1)
    changed = int((labels[: len(sample)] != labels[len(sample) :]).sum())
    if changed >= _IGNORED_BELOW * len(sample):
        return []
    return [
        f"The model all but ignores the {side}: without it, the label changes on {changed} of the "
        f"first {len(sample)} pairs. A certificate about deleting its words says little."
    ]
