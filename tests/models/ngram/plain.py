"""Random n-gram models, and their logits by counting substrings."""

import functools
import re

import numpy as np

from dam_ibp import Model
from dam_ibp.models.ngram.classifier import NgramClassifier
from dam_ibp.models.ngram.patterns import Patterns
from dam_ibp.models.ngram.spelling import spelt, words_of
from dam_ibp.models.ngram.weights import Weights

WORDS = ["a", "ab", "Ba", "abba", "bab", "not", "aaaaaa", "b1", "ab'a", "1.1", "ABAB"]
ODD_WORDS = ["aß", "İb", "ába", "áb", "我好", "好", "😀", "ǅ", "½", "a\u200db", "ก่า", "ﬁb"]
GAPS = [" ", " ", " ", ", ", "-", "  ", "\n", ". ", " (", ") ", "_"]


def random_text(generator, most, odd=False):
    words = generator.choice(WORDS + ODD_WORDS * odd, generator.integers(1, most + 1))
    gaps = generator.choice(GAPS + [""] * 3 * odd, len(words))
    return "".join(map(str.__add__, words, gaps)).rstrip(" -")


@functools.cache
def random_model(seed, classes, texts=()):
    """Its biases are large, so that many predictions survive an edit or more."""
    generator = np.random.default_rng(seed)
    texts = texts or [random_text(generator, 6, odd=True) for _ in range(60)]
    patterns = Patterns.commonest(map(words_of, texts), 1, 1, 10_000)
    table = generator.normal(size=(1 + len(patterns.strings), classes)) * 0.2
    table[0], bias = 0, generator.normal(size=classes) * generator.choice([0.3, 1, 2])
    weights = Weights.rounded(patterns, table, bias)
    return Model(NgramClassifier(weights, [f"class {at}" for at in range(classes)]))


@functools.cache
def _rows_and_sizes(weights):
    rows = {pattern: row for row, pattern in enumerate(weights.patterns.strings, 1)}
    return rows, set(map(len, rows))


def logits(model, texts):
    weights, found = model.classifier.weights, []
    rows, sizes = _rows_and_sizes(weights)
    for text in texts:
        spelling = re.sub(" +", " ", f" {''.join(map(spelt, text))} ")
        parts = (spelling[at : at + n] for n in sizes for at in range(len(spelling) - n + 1))
        found.append(weights.table[[rows[part] for part in parts if part in rows]].sum(0))
    return (np.array(found) + weights.bias) * weights.unit
