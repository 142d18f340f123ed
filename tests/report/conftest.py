import pytest


@pytest.fixture
def record():
    """Makes a line of `--output`: a proved pair, or a violated one if given a `rise`."""

    def make(rise=None, **changes):
        proved = {
            "row": 0,
            "premise_tokens": ["a", "big", "old", "dog", "runs"],
            "hypothesis_tokens": ["it", "moves"],
            "label": "yes",
            "prediction": "yes",
            "logits": {"yes": 1.0, "no": 0.0},
            "probability": 0.75,
            "confidence": 1.0,
            "verdict": "proved",
            "reason": "bound",
            "witness": None,
        }
        if rise is None:
            return proved | changes
        witness = {"text": "a dog runs", "deleted": [1, 2], "confidence": 1.0 + rise}
        return proved | {"verdict": "violated", "reason": None, "witness": witness} | changes

    return make
