import numpy as np
import pytest
from scipy.special import expit

from dam_ibp.models.guarded import fitting


def sample(count, seed, telling=1.0):
    """The label is right with log-odds `1 + telling * evidence + log n`, or else it is a guess."""
    random = np.random.default_rng(seed)
    label, words = random.integers(3, size=count), random.integers(3, 30, count)
    evidence, guess = random.normal(size=(count, 3)), random.random(count) < 0.1
    log_odds = 1 + telling * evidence[np.arange(count), label] + np.log(words)
    right = random.random(count) < np.where(guess, 0.5, expit(log_odds))
    lead = np.where(guess, 1, 6) + random.random(count)
    return fitting.Sample(np.eye(3)[label] * lead[:, None], evidence, words, (label + ~right) % 3)


def test_it_finds_the_true_ceiling_and_leaves_the_guesses_unproved():
    ceiling = fitting.fit(sample(20_000, 0), rate=1, proved_share=0.9, sharpness=1)
    assert ceiling.evidence_scale == pytest.approx([1] * 3, abs=0.15)
    assert ceiling.evidence_offset == pytest.approx([1] * 3, abs=0.2)
    figures = fitting.measure(ceiling, sample(20_000, 1))
    assert figures["proved"] == pytest.approx(0.9, abs=0.01)
    assert figures["accuracy"] - figures["certified_accuracy"] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_the_share_is_met_on_the_sample(share):
    ceiling = fitting.fit(sample(1000, 0), 1, share, sharpness=1.5)
    assert share <= fitting.measure(ceiling, sample(1000, 0))["proved"] <= share + 0.01


def test_misleading_evidence_is_ignored():
    assert fitting.fit(sample(5000, 0, telling=-1), 1, 0.9, 1).evidence_scale == (0, 0, 0)


@pytest.mark.parametrize("count", [1, 2, 50])
@pytest.mark.parametrize("mistake", [0, 1])
def test_a_base_model_that_is_always_right_or_wrong(count, mistake):
    few = sample(count, 0)
    few = few._replace(logits=few.logits * 1e300, gold=(few.logits.argmax(1) + mistake) % 3)
    figures = fitting.measure(fitting.fit(few, 1, 1.0, 2), few)
    assert figures["certified_accuracy"] == 1 - mistake and np.isfinite(figures["nll"])
