"""The model as the paper writes it, in NumPy float64, run on literally shortened text.

It shares nothing with the package but the weights and the word vectors.
"""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax


def softplus(x):
    return np.logaddexp(0, x)


class Reference:
    def __init__(self, classifier, dtype=np.float64):
        def array(variable):
            return np.asarray(variable.numpy(), dtype)

        def layer(dense):
            return array(dense.kernel), array(dense.bias)

        def stacked(halves):
            return np.vstack([array(halves[side].kernel) for side in ("hypothesis", "premise")])

        net = classifier.network
        self.lookup = classifier.vectors.lookup
        self.null, self.projection = array(net.null), array(net.project.kernel)
        self.f = [layer(net.attend_first), layer(net.attend_second)]
        first_bias = array(net.compare_first["hypothesis"].bias)
        self.g = [(stacked(net.compare_first), first_bias), layer(net.compare_second)]
        self.h = [
            (stacked(net.aggregate_first), array(net.aggregate_bias)),
            layer(net.aggregate_second),
        ]
        self.last = layer(net.classify)
        self._words = {}

    def embed(self, tokens):
        for token in set(tokens) - self._words.keys():
            self._words[token] = self.lookup([token]).astype(np.float64) @ self.projection
        return np.vstack([self.null, *(self._words[token] for token in tokens)])

    def logits(self, premise, hypothesis):
        def feed(layers, x):
            for kernel, bias in layers:
                x = softplus(x @ kernel + bias)
            return x

        a, b = self.embed(hypothesis), self.embed(premise)
        e = feed(self.f, a) @ feed(self.f, b).T
        beta, alpha = softmax(e, axis=1) @ b, softmax(e, axis=0).T @ a
        v1 = feed(self.g, np.hstack([a, beta])).sum(0)
        v2 = feed(self.g, np.hstack([alpha, b])).sum(0)
        return feed(self.h, np.hstack([v1, v2])) @ self.last[0] + self.last[1]

    def confidences(self, premise, hypothesis, side="premise", max_deletions=None, protect=()):
        """The nominal confidence, and that of each reduction by its deleted indices."""
        pair = {"premise": premise, "hypothesis": hypothesis}
        full = self.logits(**pair)
        target, tokens = full.argmax(), pair[side]
        reduced = {}
        for gone in deletions([token in protect for token in tokens], max_deletions):
            shorter = [token for at, token in enumerate(tokens) if at not in gone]
            reduced[gone] = log_odds(self.logits(**{**pair, side: shorter}), target)
        return log_odds(full, target), reduced


def log_odds(logits, target):
    return logits[target] - logsumexp(np.delete(logits, target))


def deletions(protected, max_deletions=None):
    """Every set of positions that a reduction may delete."""
    free = [at for at, kept in enumerate(protected) if not kept]
    for size in range(1, min(len(protected) - 1, max_deletions or len(protected)) + 1):
        yield from itertools.combinations(free, size)


def verdict(nominal, reduced, tolerance=1e-4):
    worst = max(reduced.values(), default=-np.inf)
    if worst > nominal + tolerance:
        return "violated"
    return "proved" if worst <= nominal - tolerance else "undecided"
