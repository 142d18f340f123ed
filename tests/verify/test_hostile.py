"""The hunt for false proofs, and proof that it finds the faults that verifiers have had."""

import collections
import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from dam_ibp.data.examples import Example
from dam_ibp.models.dam import rounding
from dam_ibp.models.dam.kernel import bound, forward, free_words
from dam_ibp.models.dam.tail import AlignedPair, Dense, Tail
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.solvers import branch_and_bound
from tests import hostile, reference
from tests.interpreted import interpret_the_kernel


@pytest.fixture(autouse=True)
def deep_trees(monkeypatch):
    """Sentences this short would be enumerated, and no bound would be put to the test."""
    monkeypatch.setattr(branch_and_bound, "_WORTH_BOUNDS", 0.2)
    monkeypatch.setattr(branch_and_bound, "_DIFFUSE", 0.3)


def hunt(base, disguise, seed, setting, verifiers=("complete",)):
    random = np.random.default_rng(seed)
    classifier = hostile.classifier(base, disguise, random)
    pairs = hostile.pairs(random, 2, 6, setting.get("side", "premise"))
    rules = {name: setting[name] for name in setting.keys() & {"side", "max_deletions", "protect"}}
    plain = reference.Reference(classifier)
    truths = [
        (nominal, max(reduced.values(), default=-np.inf))
        for nominal, reduced in (plain.confidences(*pair, **rules) for pair in pairs)
    ]
    return collections.Counter(
        fault or result.verdict
        for verifier in verifiers
        for result, fault in hostile.hunt(classifier, pairs, truths, verifier, setting)
    )


@pytest.mark.parametrize("disguise", hostile.DISGUISES)
def test_no_verdict_or_bound_is_false(disguise):
    found, settings = collections.Counter(), itertools.cycle(hostile.SETTINGS)
    for seed, base in enumerate([*hostile.BASES] * 2):
        second = ("ibp", "tight", "oracle")[seed % 3]
        found += hunt(base, disguise, seed, next(settings), ("complete", second))
    assert found.keys() == {"proved", "violated", "undecided"}


def wrap_the_limit(monkeypatch):
    allowed = Reductions.allowed

    def wrapped(protected, max_deletions):
        right = allowed(protected, max_deletions)
        return right.sized(1, min(right.max_deleted, int(np.array(max_deletions).astype(np.int32))))

    monkeypatch.setattr(Reductions, "allowed", wrapped)


def round_the_weights(monkeypatch):
    def cut(arrays):
        return [array.astype("float32").astype(float) for array in arrays]

    def rough(tail, merged, keep):
        """Spares the full pair, which would give the fault away."""
        other = Tail(*(Dense.of(*cut(layer[:2])) for layer in tail[:5]), *tail[5:])
        values, error = score(other, merged._replace(pair=AlignedPair(*cut(merged.pair))), keep)
        return np.where(keep.all(1)[:, None], score(tail, merged, keep)[0], values), error

    score = forward.score
    monkeypatch.setattr(forward, "score", rough)


def lose_the_logarithm(monkeypatch):
    def softmax(scores, counts, weights, row):
        kept = np.where(counts, scores, -np.inf)
        weights[:, row] = counts * np.exp(kept - logsumexp(kept, 1, counts, keepdims=True))
        return kept[-1].argmax()

    def exact_scores(tail, pairs, alpha, score_errors, first_error):
        score_errors[:] = 0
        return honest(tail, pairs, alpha, score_errors, first_error)

    interpret_the_kernel(monkeypatch)
    monkeypatch.setattr(free_words, "softmax", softmax)
    honest = rounding.rounding_of
    monkeypatch.setattr(rounding, "rounding_of", exact_scores)


def forget_the_slack(monkeypatch):
    bound_nodes = bound.bound_nodes

    def halved(*arguments):
        bound_nodes(*arguments)
        arguments[-1].slack[:] /= 2

    monkeypatch.setattr(bound, "bound_nodes", halved)


@pytest.mark.parametrize(
    ("fault", "disguise", "setting"),
    [
        (wrap_the_limit, "none", {"max_deletions": 2**32}),
        (round_the_weights, "cancelling", {}),
        (lose_the_logarithm, "tied_scores", {}),
        (forget_the_slack, "none", {}),
    ],
)
def test_a_fault_put_back_is_caught(fault, disguise, setting, monkeypatch):
    fault(monkeypatch)
    trials = enumerate([*hostile.BASES][::-1] * 6)
    assert any(hunt(base, disguise, seed, setting)["false proof"] for seed, base in trials)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a float wider than 64 bits")
@pytest.mark.parametrize("disguise", hostile.DISGUISES)
def test_the_rounding_error_is_within_its_bound(disguise):
    shares = []
    for seed, base in enumerate(hostile.BASES):
        random = np.random.default_rng(seed)
        classifier = hostile.classifier(base, disguise, random)
        [(premise, hypothesis)] = hostile.pairs(random, 1, 5)
        [[encoded]] = classifier.encode(
            [Example((" ".join(premise), " ".join(hypothesis)))], Options()
        )
        keep, wide = random.random((8, 5)) < 0.7, reference.Reference(classifier, np.longdouble)
        # The last row is the first pass's, and the others are the kernel's.
        values, errors = map(np.concatenate, zip(encoded.logits(keep), encoded.full, strict=True))
        keep = np.vstack([keep, np.ones(5, bool)])
        for row, found, error in zip(
            keep, confidence(values, encoded.prediction), errors, strict=True
        ):
            logits = wide.logits(np.array(premise)[row].tolist(), hypothesis)
            shares.append(abs(reference.log_odds(logits, encoded.prediction) - found) / error)
    assert 0 < np.nanmax(shares) < 1
