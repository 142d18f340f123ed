"""A function that sometimes gives a default answer gets no false verdict."""

import itertools
import random

import pytest

import dam_ibp

DEFAULT = [1.0, 0.0]


def sound(text):
    return [0.1 * len(text) + 3 * ("fine" in text.split()), 3.5]


def verdicts(function, texts):
    def batch(texts):
        return [function(text) for text in texts]

    return dam_ibp.search(batch, texts, probabilities=False, property="label", max_deletions=1)


@pytest.mark.parametrize("quota", range(9, 70, 4))
def test_a_spent_quota_proves_nothing(quota):
    """Each text flips without "fine", and the default is its own class."""
    calls = itertools.count()
    texts = [f"it was all fine on day {day}" for day in ("1", "22", "333")] * 4
    try:
        results = verdicts(lambda text: sound(text) if next(calls) < quota else DEFAULT, texts)
    except dam_ibp.InputError as error:
        assert "not repeatable" in str(error)
    else:
        assert "proved" not in {result.verdict for result in results}
        assert results[-1].reason == "unrepeatable" and results[-1].radius == 0


def test_calls_that_fail_by_chance_give_no_false_witness_and_no_false_proof():
    stable, fragile, seen = "a b c d e f g h", "it is a fine day", set()
    for seed in range(150):
        chance = random.Random(seed)
        try:
            first, second = verdicts(
                lambda text: DEFAULT if chance.random() < 0.02 else sound(text),  # noqa: B023
                [stable, fragile],
            )
        except dam_ibp.InputError:
            continue
        assert first.verdict != "violated" and second.verdict != "proved"
        seen |= {first.verdict, second.verdict}
    assert seen == {"proved", "violated", "undecided"}
