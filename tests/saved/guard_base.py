"""The base model that guarded_v2/ pins. Any change to this file changes its hash."""


def predict(pairs):
    return [
        [4.0 * (second.split()[-1] in first), 4.5 * ("happy" in second), len(first) % 5 - 0.7]
        for first, second in pairs
    ]


predict.labels = ("ENTAILMENT", "NEUTRAL", "CONTRADICTION")
