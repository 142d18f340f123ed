"""Holds a guarded model's proofs to brute force, and measures their cost and how far it falls.

  python benchmarks/guard_checks.py MODEL FILE [brute_force] [speed] [quarter]

Each check reads FILE from its start, and leaves out what the base model cannot read whole.
"""

import itertools
import sys

import numpy as np
from common import race
from scipy.special import softmax

import dam_ibp
from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.words import Words, split
from dam_ibp.models import storage
from dam_ibp.verify.logits import confidence

SHORT_TEXTS, SHORT_WORDS = 20, 7
TIMED_WORDS = 4000
QUARTERED = 1000


def brute_force(model, examples) -> None:
    """Predicts on every shortened string of the first short texts, as a user would."""
    api, side = dam_ibp.Model(model), model.evidence.side
    short = (each for each in examples if 1 < len(split(each.texts[side])) <= SHORT_WORDS)
    verdicts, total = [], 0
    for example in itertools.islice(short, SHORT_TEXTS):
        [result] = api.verify([example.texts], side=model.inputs[side])
        words = Words(example.texts[side])
        masks = list(itertools.product([False, True], repeat=len(words.tokens)))[1:-1]
        reduced = api.predict([example.with_text(side, words.cut(keep)).texts for keep in masks])
        logits = np.array([list(each.logits.values()) for each in reduced])
        highest = confidence(logits, model.labels.index(result.prediction)).max()
        assert highest <= result.upper_bound + 1e-6, example
        assert result.verdict != "proved" or highest < result.confidence, example
        assert result.verdict != "violated" or highest > result.confidence, example
        verdicts.append(result.verdict)
        total += len(masks)
    print(
        f"{total:,} reductions of {len(verdicts)} texts bear out {verdicts.count('proved')} proofs"
    )


def speed(model, examples) -> None:
    """Times the default verifier, from strings to results, against the base model's bare pass."""
    api, texts, words = dam_ibp.Model(model), [], 0
    while words < TIMED_WORDS:
        texts.append(next(examples).texts)
        words += len(split(texts[-1][model.evidence.side]))
    results = api.verify(texts, verifier="ibp")
    texts = [each for each, result in zip(texts, results, strict=True) if result.reason == "bound"]
    seconds = race({"base": lambda: model.base.logits(texts), "proof": lambda: api.verify(texts)})
    print(
        f"{len(texts)} of {len(results)} are proved by the bound, in "
        f"{1000 * seconds['proof'] / len(texts):.1f} ms each: "
        f"{seconds['proof'] / seconds['base']:.3f} passes of the base model"
    )


def quarter(model, examples) -> None:
    """Keeps a random quarter of each text's words, and looks at those whose label survives."""
    side, random = model.evidence.side, np.random.default_rng(0)
    whole, cut = [], []
    for example in itertools.islice(examples, QUARTERED):
        words = Words(example.texts[side])
        keep = random.permutation(len(words.tokens)) < max(round(len(words.tokens) / 4), 1)
        whole.append(example.texts)
        cut.append(example.with_text(side, words.cut(keep)).texts)
    base = [model.base.logits(texts) for texts in (whole, cut)]
    guarded = [
        model.guard(z, model.heights(t)).values for z, t in zip(base, (whole, cut), strict=True)
    ]
    survives = base[0].argmax(1) == base[1].argmax(1)
    for name, both in (("base", base), ("guarded", guarded)):
        before, after = (softmax(logits[survives], 1).max(1).mean() for logits in both)
        print(
            f"{name}: probability {before:.3f}, then {after:.3f}, on {survives.sum()} of {len(cut)}"
        )


def main(name: str, path: str, *checks: str) -> None:
    model = storage.load(name)
    for check in (brute_force, speed, quarter):
        if check.__name__ in checks or not checks:
            format = ExampleFormat(skip_bad_rows=True)
            check(model, iter(ExampleFile(path, format, model.inputs, model.problem)))


if __name__ == "__main__":
    main(*sys.argv[1:])
