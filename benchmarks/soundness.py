"""The soundness campaign: holds verdicts, bounds and witnesses to brute force.

DAM_IBP_DATA=DIR python -m benchmarks.soundness [--size=1] [CHECK ...]

The work grows in proportion to --size. It prints counts, and exits with 1 if it finds a fault. To
add a kind of model, give it a line in `KINDS`, and to add an edit, a line in `EDITS`. The check
`strings` then tries every edit on every kind.
"""

import argparse
import collections
import itertools
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import nli_folder  # isort: skip

import numpy as np

import dam_ibp
from benchmarks.enumerator import enumerate_logits
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize, unjoined
from dam_ibp.data.words import Words
from dam_ibp.models import storage
from dam_ibp.verify.options import Options
from tests import hostile, reference
from tests.models.guarded import plain as plain_guard

VERIFIERS = ("ibp", "tight", "complete")
TOLERANCE = Options().tolerance
# Texts of so many words have their radius and explanation held to every subset.
LABEL_WORDS = 12
# Texts of so many words have every edited string run.
STRING_WORDS = 6


def snli():
    return [example.texts for example in Corpus("snli", "validation", nli_folder())]


def expect(counts, claim, holds, *context):
    """Counts a claim that was put to the test, and prints it if it is false."""
    counts[claim if holds else "faults"] += 1
    if not holds:
        print(f"FALSE: {claim}", *context, flush=True)


class Tokens:
    """The units of our own network, with the interface of `Words`."""

    def __init__(self, text):
        self.text, self.tokens = text, unjoined(text)

    def cut(self, keep):
        return " ".join(itertools.compress(self.tokens, keep))


def plain_network(classifier):
    plain = reference.Reference(classifier)
    return lambda texts: plain.logits(*map(tokenize, texts))


def plain_transformer(classifier):
    import torch
    import transformers

    name = classifier.name.removeprefix("hf:")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype="float64")
    run = torch.inference_mode()(model)
    return lambda texts: run(**tokenizer(*texts, return_tensors="pt")).logits[0].numpy()


class Kind(NamedTuple):
    """A model, and a way to run it that shares no code with the verifier."""

    name: str
    plain: Callable  # from the classifier to a function from one example's texts to logits
    units: Callable  # from a text to its `tokens` and their `cut`
    error: float  # by which the two ways may differ
    count: int  # of examples, at size 1
    examples: Callable = snli


TRANSFORMER = Kind("hf:cross-encoder/nli-MiniLM2-L6-H768", plain_transformer, Words, 1e-3, 2)
KINDS = [
    Kind("shipped", plain_network, Tokens, 1e-8, 40),
    Kind("shipped_guarded", lambda model: lambda t: plain_guard.logits(model, t), Words, 1e-2, 4),
    TRANSFORMER,
]


def deletions(units):
    for keep in list(itertools.product([False, True], repeat=len(units.tokens)))[1:-1]:
        yield keep.count(False), units.cut(keep)


class Edit(NamedTuple):
    strings: Callable  # from a text's units to (number of edits, edited string) for each case
    options: dict  # that ask `verify` about just those
    properties: tuple[str, ...] = ("confidence", "label")


EDITS = {"delete": Edit(deletions, {})}


def strings(size, random):
    """Every kind of model under every edit, against its plain form on each edited string."""
    for kind in KINDS:
        model = dam_ibp.load(kind.name)
        plain = kind.plain(model.classifier)
        short = [e for e in kind.examples() if 1 < len(kind.units(e[0]).tokens) <= STRING_WORDS]
        chosen = [
            short[at] for at in random.permutation(len(short))[: math.ceil(size * kind.count)]
        ]
        for name, edit in EDITS.items():
            counts = collections.Counter()
            for text, *other in chosen:
                cases = [(0, text), *edit.strings(kind.units(text))]
                logits = {string: plain((string, *other)) for _, string in cases}
                counts["strings"] += len(logits)
                for asked in edit.properties:
                    [result] = model.verify([(text, *other)], property=asked, **edit.options)
                    judge(result, cases, logits, kind.error, counts)
            yield f"{kind.name}, {name}", counts


def judge(result, cases, logits, error, counts):
    """`cases` start with the unedited text, and `logits` has the truth for each string."""
    full, asked = logits[cases[0][1]], result.question["property"]
    label = list(result.logits).index(result.prediction)
    nominal = reference.log_odds(full, label)

    def excess(string):
        """Above 0, the string is a violation."""
        if asked == "label":
            return np.delete(logits[string], label).max() - logits[string][label]
        return reference.log_odds(logits[string], label) - nominal

    def check(claim, holds):
        expect(counts, f"{asked}: {claim}", holds, result)

    worst = max(excess(string) for _, string in cases[1:])
    check("same confidence", abs(nominal - result.confidence) <= error)
    if result.verdict == "proved":
        check("proofs", worst <= error - TOLERANCE)
    if result.upper_bound is not None:
        check("bounds", nominal + worst <= result.upper_bound + error)
    if witness := result.witness:
        check("witnesses", witness.text in logits and excess(witness.text) > TOLERANCE - error)
    if result.radius is not None:
        flips = min((edits for edits, string in cases if excess(string) > error), default=math.inf)
        is_exact = result.radius_exact and witness
        check("radii", flips == result.radius + 1 if is_exact else flips > result.radius)


def truth(classifier, plain, pair, setting, random, counts):
    """The nominal confidence, and that of the most confident reduction."""
    side = setting.get("side", "premise")
    words = np.array(pair[side == "hypothesis"])
    keep = (np.arange(2 ** len(words) - 1, 0, -1)[:, None] >> np.arange(len(words))) % 2 > 0
    keep = keep[keep[:, np.isin(words, setting.get("protect", ()))].all(1)]
    keep = keep[(~keep).sum(1) <= setting.get("max_deletions", len(words))]
    logits = enumerate_logits(plain, pair, side, keep)
    target = logits[0].argmax()
    values = -np.logaddexp.reduce(np.delete(logits, target, 1) - logits[:, [target]], 1)
    counts["pairs"] += 1
    counts["reductions"] += len(keep) - 1

    # The enumerator itself, on the most confident reduction and a random one, as shortened text.
    differences = []
    for row in (values.argmax(), random.integers(len(keep))):
        texts = dict(zip(("premise", "hypothesis"), pair, strict=True))
        shortened = plain.logits(**{**texts, side: words[keep[row]].tolist()})
        differences.append(abs(reference.log_odds(shortened, target) - values[row]))
    counts["checked against the reference"] += 2
    counts["of which differ by over 1e-9"] += sum(bool(each > 1e-9) for each in differences)
    if len(words) <= LABEL_WORDS:
        hunt_label(classifier, plain, pair, setting, counts)
    return values[0], values[1:].max(initial=-np.inf)


def hunt_label(classifier, plain, pair, setting, counts):
    """Holds the radius and the explanation to every subset of the words, the empty one too."""
    side = setting.get("side", "premise")
    words = len(pair[side == "hypothesis"])
    keep = (np.arange(2**words)[::-1, None] >> np.arange(words)) % 2 > 0
    logits = enumerate_logits(plain, pair, side, keep)
    label = logits[0].argmax()
    leads = np.delete(logits, label, 1).max(1) - logits[:, label]
    margins = {tuple(np.flatnonzero(~row)): lead for row, lead in zip(keep, leads, strict=True)}
    for result, faults in hostile.hunt_label(classifier, pair, margins, setting):
        counts[f"label: {result.verdict}"] += 1
        counts["label: minimal explanations"] += result.explanation.minimal
        counts["faults"] += len(faults)
        if faults:
            print(faults, setting, result, flush=True)


def hunt(classifier, pairs, setting, random, counts):
    plain = reference.Reference(classifier)
    truths = [truth(classifier, plain, pair, setting, random, counts) for pair in pairs]
    for verifier in VERIFIERS:
        for result, fault in hostile.hunt(classifier, pairs, truths, verifier, setting):
            counts[f"{verifier}: {fault or result.verdict}"] += 1
            if fault:
                counts["faults"] += 1
                print(fault, setting, result, truths[result.row], flush=True)


def real_pairs(size, random):
    """Every reduction of SNLI pairs of 11 to 15 tokens, under two shipped models."""
    tokens = ([tokenize(text) for text in texts] for texts in snli())
    # The cost of a reduction grows with the hypothesis.
    pairs = [pair for pair in tokens if 11 <= len(pair[0]) <= 15 and len(pair[1]) <= 7]
    models, counts = [storage.load("shipped"), storage.load("shipped_ibp")], collections.Counter()
    for turn, start in enumerate(range(0, len(pairs), 5)):
        if counts["reductions"] < size * 1e5:
            hunt(models[turn % 2], pairs[start : start + 5], {"budget": 50_000}, random, counts)
    yield "real pairs", counts


def hostile_networks(size, random):
    """Every reduction of short pairs, under networks that are built to break a verifier."""
    counts = {name: collections.Counter() for name in hostile.DISGUISES}
    # Shuffled, so that a small run meets all settings too.
    kinds = list(itertools.product(hostile.SETTINGS, hostile.BASES))
    shuffled = itertools.cycle(kinds[at] for at in random.permutation(len(kinds)))
    while sum(each["reductions"] for each in counts.values()) < size * 9e5:
        setting, base = next(shuffled)
        side, budget = setting.get("side", "premise"), min(setting.get("budget", 1500), 1500)
        for disguise, found in counts.items():
            classifier = hostile.classifier(base, disguise, random)
            lengths = (6, 8, 10, 12) if disguise == "equal_units" else (7, 10, 13, 16)
            pairs = [pair for words in lengths for pair in hostile.pairs(random, 1, words, side)]
            hunt(classifier, pairs, {**setting, "budget": budget}, random, found)
            found["networks"] += 1
    yield from counts.items()


def long_pairs(size, random):
    """Holds `complete` to the other verifiers, on pairs of any length."""
    model, pairs, counts = dam_ibp.load(), snli()[: math.ceil(size * 200)], collections.Counter()
    plain, results = plain_network(model.classifier), model.verify(pairs)
    for verifier in ("ibp", "tight", "random", "beam", "oracle"):
        others = model.verify(pairs, verifier=verifier, budget=500)
        for ours, theirs in zip(results, others, strict=True):
            if theirs.verdict != "undecided":
                expect(counts, f"same verdict as {verifier}", ours.verdict == theirs.verdict, ours)
    replay(results, plain, KINDS[0].error, counts)
    yield "long pairs", counts


def audit(size, random):
    """A transformer's witnesses, in float64 and one text at a time. It needs no corpus."""
    model, counts = dam_ibp.load(TRANSFORMER.name), collections.Counter()
    examples = ExampleFile(Path(__file__).parents[1] / "docs" / "examples.csv")
    pairs = [each.texts for each in itertools.islice(examples, math.ceil(size * 4))]
    results = model.verify(pairs, budget=30)
    replay(results, plain_transformer(model.classifier), TRANSFORMER.error, counts)
    yield "audit", counts


def replay(results, plain, error, counts):
    for result in filter(lambda result: result.witness, results):
        (premise, hypothesis), witness = result.texts.values(), result.witness
        label = list(result.logits).index(result.prediction)
        full, again = (
            reference.log_odds(plain((text, hypothesis)), label) for text in (premise, witness.text)
        )
        difference = max(abs(full - result.confidence), abs(again - witness.confidence))
        expect(counts, "witnesses replay", difference <= error and again > full + TOLERANCE, result)


def rounding(size, random):
    """The real errors of the shipped model's logits, against those that its verdicts allow for."""
    classifier, counts = storage.load(), collections.Counter()
    examples = list(
        itertools.islice(Corpus("snli", "validation", nli_folder()), math.ceil(size * 50))
    )
    wide = reference.Reference(classifier, np.longdouble)
    values, errors = classifier.logits_of(examples)
    for example, logits, error in zip(examples, values, errors, strict=True):
        exact = wide.logits(*map(tokenize, example.texts))
        expect(counts, "within their error", np.abs(exact - logits).max() <= error / 2, example)
    yield f"rounding (the median error allowed for is {np.median(errors):.1e})", counts


def exports(size, random):
    """The shipped model as a SavedModel and in ONNX, against `predict`."""
    import onnxruntime
    import tensorflow as tf

    model, pairs = dam_ibp.load(), snli()[: math.ceil(size * 200)]
    wanted = np.array([list(result.logits.values()) for result in model.predict(pairs)])
    batches = [model.encode(pairs[at : at + 50]) for at in range(0, len(pairs), 50)]
    with tempfile.TemporaryDirectory() as scratch:
        model.export(saved := Path(scratch, "saved"))
        model.export(onnx := Path(scratch, "model.onnx"))
        serve = tf.saved_model.load(saved).signatures["serving_default"]
        session = onnxruntime.InferenceSession(onnx)
        for name, run in {
            "SavedModel": lambda batch: serve(**batch)["logits"],
            "ONNX": lambda batch: session.run(["logits"], batch)[0],
        }.items():
            counts = collections.Counter()
            differences = np.abs(np.concatenate(list(map(run, batches))) - wanted).max(1)
            for pair, difference in zip(pairs, differences, strict=True):
                expect(counts, "within 1e-4", difference <= 1e-4, pair)
            yield f"{name} (the greatest difference is {differences.max():.1e})", counts


CHECKS = {
    check.__name__: check
    for check in (hostile_networks, real_pairs, long_pairs, audit, strings, rounding, exports)
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; all by default")
    parser.add_argument("--size", type=float, default=1.0)
    flags, faults = parser.parse_args(), 0
    if unknown := set(flags.checks) - CHECKS.keys():
        parser.error(f"there is no check {unknown.pop()}. They are {', '.join(CHECKS)}.")
    for check in flags.checks or CHECKS:
        for name, counts in CHECKS[check](flags.size, np.random.default_rng(0)):
            print(f"{name}: {dict(sorted(counts.items()))}", flush=True)
            faults += counts["faults"]
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
