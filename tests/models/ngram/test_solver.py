"""The solver's bounds, verdicts and radii, held to every edited string."""

import itertools

import numpy as np
import pytest

from dam_ibp.data.examples import Example
from dam_ibp.data.words import Words
from dam_ibp.verify.allowed import allowed
from dam_ibp.verify.goal import Goal, no_rise, same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from tests import plain_edits
from tests.models.ngram import plain

TABLE = {"a": ["ab", "b b"], "ab": ["bab", "not", "!"], "abba": ["a", "aba"], "not": ["Ba"]}
SEEDS = range(12)


def drawn(seed, words, odd=True):
    generator = np.random.default_rng(seed)
    model = plain.random_model(seed % 6, classes=(2, 3, 5)[seed % 3])
    return generator, model, plain.random_text(generator, words, odd and seed % 2)


def encoded_of(model, text):
    [[encoded]] = model.classifier.encode([Example((text,))], Options())
    return encoded


def values_of(model, encoded, goal, edits):
    batch = np.concatenate(list(edits.listed()))
    texts = map(encoded.text, batch) if isinstance(edits, Reductions) else (e.text for e in batch)
    return goal.values(plain.logits(model, texts))


def assert_exact(model, encoded, edits, bounds_of):
    """With a limit that no text can keep to, the bound must bring a text that breaks it."""
    label = same_label(encoded.full)
    worst = values_of(model, encoded, label, edits).max()
    goal = Goal(label.targets, label.rivals, reference=worst - 2e-6, tolerance=1e-6)
    found = bounds_of(goal, edits)
    assert edits.contains(found.worst).all()
    assert goal.values(encoded.score(found.worst).values)[0] == pytest.approx(worst, abs=2e-6)
    assert worst <= found.upper <= worst + 1e-8


@pytest.mark.parametrize("seed", SEEDS)
def test_the_bound_on_deletions_is_the_worst_case(seed):
    generator, model, text = drawn(seed, 4)
    encoded = encoded_of(model, f"{text} ab a")
    roles = generator.choice(3, len(encoded.units), p=[0.7, 0.15, 0.15])
    free, gone = (tuple(np.flatnonzero(roles == role).tolist()[:9]) for role in (0, 1))
    for fewest, most in [(1, 1), (2, 2), (0, 2), (1, len(free)), (2, 4)]:
        edits = Reductions(len(roles), free, min(most, len(free)), fewest, gone)
        if edits.sizes:
            assert_exact(model, encoded, edits, encoded.bounds)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "asked",
    [
        {"edit": "typo", "alphabet": "abB 好.ß"},
        {"edit": "typo", "alphabet": "a-", "max_edits": 2, "protect": "not,ab,好,-"},
        {"edit": "substitute", "max_edits": "all", "substitutes": TABLE | {"a not": "b"}},
        {"edit": "substitute", "max_edits": 2, "substitutes": TABLE},
        {"edit": "truncate"},
        {"edit": "truncate", "max_deletions": 2},
    ],
    ids=str,
)
def test_the_bound_on_other_edits_is_the_worst_case(seed, asked):
    _, model, text = drawn(seed, 2 if asked["edit"] == "typo" else 5)
    encoded, edits = allowed(encoded_of(model, f"a not {text}"), Options(**asked))
    assert_exact(model, encoded, edits, encoded.edit_bounds)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_bound_on_log_odds_holds(seed):
    _, model, text = drawn(seed, 4)
    encoded = encoded_of(model, f"{text} ab a")
    edits = Reductions.allowed([False] * len(encoded.units), 2)
    floors = [same_label(encoded.full, abstain_below=each) for each in (0.3, 0.5, 0.8)]
    for goal in [no_rise(encoded.full), no_rise(encoded.full, allowed_rise=1), *floors]:
        assert values_of(model, encoded, goal, edits).max() <= encoded.bounds(goal, edits).upper


@pytest.mark.parametrize("seed", SEEDS[:6])
@pytest.mark.parametrize("abstain_below", [0, 0.6])
def test_verdicts_and_radii_are_those_of_brute_force(seed, abstain_below):
    _, model, text = drawn(seed, 2, odd=False)
    text, long = f"not {text}", f"a ab not, abba {text} a Ab ab " + "a " * 22
    units, asked = Words(long).tokens, {"abstain_below": abstain_below}
    for given, strings, options in [
        (
            text,
            plain_edits.typos(text, 2, "ab ", ["not"]),
            {"edit": "typo", "alphabet": "ab ", "max_edits": 2, "protect": "not"},
        ),
        (
            long[:30],
            plain_edits.substitutions(long[:30], 4, TABLE),
            {"edit": "substitute", "substitutes": TABLE, "max_edits": 4},
        ),
        (long, plain_edits.truncations(long, 99, units), {"edit": "truncate"}),
    ]:
        [result] = model.verify([given], **options, **asked)
        plain_edits.check(result, "text", strings, plain.logits(model, strings), abstain_below)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_radius_of_deletions_and_an_explanation(seed):
    _, model, text = drawn(seed, 3)
    cut = Words(text := f"ab a {text} not")
    masks = np.array(list(itertools.product([True, False], repeat=len(cut.tokens))))
    labels = plain.logits(model, map(cut.cut, masks)).argmax(1)
    flips = masks[labels != labels[0]]
    [result] = model.verify([text], explain=True)
    fewest = min((~flips[flips.any(1)]).sum(1), default=len(cut.tokens))
    assert (result.radius, result.radius_exact) == (fewest - 1, True)
    assert not result.witness or len(result.witness.deleted) == fewest
    kept = result.explanation.kept
    assert result.explanation.sufficient and result.explanation.minimal
    assert not flips[:, kept].all(1).any()
    assert all(flips[:, [at for at in kept if at != unit]].all(1).any() for unit in kept)
