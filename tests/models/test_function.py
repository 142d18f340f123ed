import numpy as np
import pytest

import dam_ibp

PAIR = [("A dog does not really run.", "A dog runs.")]


def shy_of(word):
    """Each word adds confidence, but this one."""
    return lambda pairs: [[len(p.split()) - 3 * p.split().count(word), 0] for p, _ in pairs]


@pytest.mark.parametrize("verifier", ["beam", "random", "oracle"])
def test_finds_the_witness(verifier):
    [result] = dam_ibp.search(shy_of("not"), PAIR, labels=["yes", "no"], verifier=verifier)
    assert (result.prediction, result.verdict) == ("yes", "violated")
    assert result.witness == dam_ibp.Witness("A dog does really run .", [3], 6)


@pytest.mark.parametrize("verifier", ["beam", "oracle"])
def test_never_says_proved(verifier):
    results = dam_ibp.search(
        shy_of("not"), [*PAIR, ("Dog", "Cat")], verifier=verifier, protect=["not"]
    )
    assert [(r.verdict, r.reason) for r in results] == [("undecided", "incomplete")] * 2


def test_takes_probabilities():
    [result] = dam_ibp.search(lambda pairs: [[0.2, 0.8]] * len(pairs), PAIR, probabilities=True)
    assert (result.prediction, result.reason) == ("1", "tie")
    assert result.confidence == pytest.approx(np.log(4))


def test_refusals():
    with pytest.raises(dam_ibp.InputError, match=r"Received: \(1,\)"):
        dam_ibp.search(lambda pairs: [0.5] * len(pairs), PAIR)
    with pytest.raises(dam_ibp.InputError, match="Received: 'complete'"):
        dam_ibp.search(shy_of("a"), PAIR, verifier="complete")


def test_a_beam_scores_no_reduction_twice():
    seen = []

    def function(pairs):
        seen.append([premise for premise, _ in pairs])
        return shy_of("")(pairs)

    dam_ibp.search(function, [("a b c d e", "f")])
    assert (
        [len(set(call)) for call in seen[1:5]]
        == [len(call) for call in seen[1:5]]
        == [5, 10, 10, 5]
    )
