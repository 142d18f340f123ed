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


def margins(logits, words):
    """How far the best rival is ahead of the full text's label, by the deleted indices.

    `logits` takes a list of words. The full text and the empty one are included.
    """
    label, found = np.argmax(logits(words)), {}
    for size in range(len(words) + 1):
        for gone in itertools.combinations(range(len(words)), size):
            z = np.array(logits([word for at, word in enumerate(words) if at not in gone]))
            found[gone] = np.delete(z, label).max() - z[label]
    return found


def label_faults(result, margins, protected, max_deletions=None, complete=True, tolerance=1e-4):
    """Yields what is wrong with a radius or an explanation. `complete` demands every answer."""
    allowed = [(), *deletions(protected, max_deletions)]
    unsafe = min((len(gone) for gone in allowed if margins[gone] > -tolerance), default=None)
    flips = min((len(gone) for gone in allowed if margins[gone] > tolerance), default=None)
    if result.radius is not None:
        radius = len(allowed[-1]) if unsafe is None else max(unsafe - 1, 0)
        all_lost = unsafe is None and radius == min(protected.count(False), len(protected) - 1)
        verdict = "violated" if flips else "proved" if unsafe is None else "undecided"
        truth = (verdict, radius, all_lost or flips == radius + 1)
        found, witness = (result.verdict, result.radius, result.radius_exact), result.witness
        if result.radius > radius or (result.verdict == "proved" and unsafe is not None):
            yield "false proof"
        if result.radius_exact and found != truth:
            yield "false radius"
        if witness and (
            tuple(witness.deleted) not in allowed
            or witness.prediction == result.prediction
            or margins[tuple(witness.deleted)] <= tolerance
        ):
            yield "false witness"
        if complete and (found != truth or (witness and len(witness.deleted) != flips)):
            yield "missed the radius"
    if explanation := result.explanation:

        def worst(kept):
            return max(margin for gone, margin in margins.items() if not kept.intersection(gone))

        kept, stays = set(explanation.kept), {at for at, mark in enumerate(protected) if mark}
        if explanation.sufficient and (worst(kept) > -tolerance or not stays <= kept):
            yield "not sufficient"
        if explanation.minimal and any(worst(kept - {at}) <= tolerance for at in kept - stays):
            yield "not minimal"
        has_ties = any(abs(margin) <= tolerance for margin in margins.values())
        if complete and not (has_ties or (explanation.sufficient and explanation.minimal)):
            yield "missed the explanation"


def verdict(nominal, reduced, tolerance=1e-4):
    worst = max(reduced.values(), default=-np.inf)
    if worst > nominal + tolerance:
        return "violated"
    return "proved" if worst <= nominal - tolerance else "undecided"
