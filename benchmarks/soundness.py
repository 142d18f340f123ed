"""The soundness campaign: holds verdicts, bounds and witnesses to brute force.

DAM_IBP_DATA=DIR python -m benchmarks.soundness [--size=1] [CHECK ...]

The work grows in proportion to --size. It prints counts, and exits with 1 if it finds a fault. To
add a kind of model, give it a line in `KINDS`, and to add an edit, a line in `EDITS`. The check
`real_edits` then tries every edit on every kind.
"""

import argparse
import collections
import functools
import gzip
import itertools
import math
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import nli_folder  # isort: skip

import numpy as np

import dam_ibp
from benchmarks import own_models
from benchmarks.enumerator import enumerate_logits
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize, unjoined
from dam_ibp.data.words import Words
from dam_ibp.models import storage
from dam_ibp.verify.options import Options
from tests import hostile, plain_edits, random_pipelines, reference
from tests.models.guarded import plain as plain_guard
from tests.models.ngram import plain as plain_ngram

VERIFIERS = ("ibp", "tight", "complete")
TOLERANCE = Options().tolerance
# Texts of so many words have their radius and explanation held to every subset.
LABEL_WORDS = 12
# What a typo may bring in, for most texts.
ALPHABET = "aeinst ."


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


def plain_guarded(classifier):
    return functools.partial(plain_guard.logits, classifier)


def stored(name, plain):
    """Opens a model by its name. `plain` makes the second way to run it, from its classifier."""

    def opened():
        model = dam_ibp.load(name)
        return model.verify, plain(model.classifier)

    return opened


def function():
    """A random linear model of a premise's runs of three characters, so that any edit moves it."""
    weights = np.random.default_rng(0).normal(size=(4096, 3)).tolist()

    def logits(texts):
        text = f" {texts[0]} ".encode()
        rows = (weights[zlib.crc32(text[at : at + 3]) % 4096] for at in range(len(text) - 2))
        return np.array([*map(sum, zip([6, 0, 0], *rows, strict=True))])

    settings = {"probabilities": False, "batch_independent": True, "verifier": "complete"}
    search = functools.partial(dam_ibp.search, lambda pairs: list(map(logits, pairs)), **settings)
    return functools.partial(search, budget=20_000), logits


def pipeline():
    """TF-IDF before a support vector machine, which reads the premise alone."""
    fitted = own_models.fitted("agnews_validation")
    model = dam_ibp.from_sklearn(fitted)

    def verify(pairs, **options):
        return model.verify([premise for premise, _ in pairs], **options)

    return verify, lambda texts: fitted.decision_function(texts[:1])[0]


def ngram():
    """Random weights for the patterns of real premises, against counting substrings."""
    model = plain_ngram.random_model(0, 3, tuple(sorted({premise for premise, _ in snli()})))

    def verify(pairs, **options):
        return model.verify([premise for premise, _ in pairs], **options)

    return verify, lambda texts: plain_ngram.logits(model, texts[:1])[0]


class Kind(NamedTuple):
    """A model, and a way to run it that shares no code with the verifier."""

    open: Callable  # gives its `verify`, and a function from one example's texts to its logits
    units: Callable  # from a text to its `tokens` and their `cut`
    error: float  # by which the two ways may differ
    count: int  # of texts, at size 1


TRANSFORMER = "hf:cross-encoder/nli-MiniLM2-L6-H768"
KINDS = {
    "shipped": Kind(stored("shipped", plain_network), Tokens, 1e-8, 300),
    "function": Kind(function, Words, 1e-8, 300),
    "pipeline": Kind(pipeline, Words, 1e-8, 40),
    "ngram": Kind(ngram, Words, 1e-8, 100),
}
COSTLY_KINDS = {
    "guard": Kind(stored("shipped_guarded", plain_guarded), Words, 1e-2, 2),
    "transformer": Kind(stored(TRANSFORMER, plain_transformer), Words, 1e-3, 2),
}


def deletions(units, result):
    # Each string keeps its least number of deletions, as the fewest come last.
    masks = sorted(itertools.product([False, True], repeat=len(units.tokens)), key=sum)[1:-1]
    return {units.text: 0} | {units.cut(keep): keep.count(False) for keep in masks}


def truncations(units, result):
    return plain_edits.truncations(
        units.text, math.inf, result.premise_tokens or result.text_tokens
    )


def typos(units, result, alphabet=ALPHABET):
    return plain_edits.typos(units.text, 1, alphabet)


def any_typos(units, result):
    return typos(units, result, {*map(chr, range(32, 127)), *units.text})


def substitutions(units, result):
    return plain_edits.substitutions(units.text, 2, neighbours())


@functools.cache
def neighbours():
    """Three substitutes at most for each word."""
    table = collections.defaultdict(list)
    with gzip.open(nli_folder().parent / "edits/counterfitted_neighbours.tsv.gz", "rt") as file:
        for word, new in map(str.split, itertools.islice(file, 1, None)):
            if (word + new).isalpha() and (word + new).islower() and len(table[word]) < 3:
                table[word].append(new)
    return dict(table)


class Edit(NamedTuple):
    strings: Callable  # from a text's units and result to each edited string's number of edits
    options: Callable  # gives the options that ask `verify` about just those strings
    questions: tuple[dict, ...]
    share: float = 1.0  # of the texts


LABEL = ({"property": "label"}, {"abstain_below": 0.6})
EVERY = ({"property": "confidence"}, *LABEL)
EDITS = {
    "delete": Edit(deletions, dict, EVERY),
    "truncate": Edit(truncations, lambda: {"edit": "truncate"}, EVERY),
    "substitute": Edit(
        substitutions,
        lambda: {"edit": "substitute", "substitutes": neighbours(), "max_edits": 2},
        LABEL,
    ),
    "typo": Edit(typos, lambda: {"edit": "typo", "alphabet": ALPHABET}, LABEL),
    "any typo": Edit(any_typos, lambda: {"edit": "typo"}, LABEL, share=0.01),
}


def real_edits(size, random, kinds=KINDS):
    """Every edit of the shortest SNLI premises, against the plain model on each edited string."""
    # Each premise comes once, with its shortest hypothesis.
    pairs = dict(sorted(snli(), key=lambda pair: -len(pair[1]))).items()
    shortest = sorted((pair for pair in pairs if " " in pair[0]), key=lambda pair: len(pair[0]))
    for model, kind in kinds.items():
        verify, plain = kind.open()
        for name, edit in EDITS.items():
            chosen = shortest[: round(math.ceil(size * kind.count) * edit.share)]
            if not chosen:
                continue
            counts = collections.Counter(texts=len(chosen))
            answers = [verify(chosen, **edit.options(), **asked) for asked in edit.questions]
            for (text, other), results in zip(chosen, zip(*answers, strict=True), strict=True):
                strings = edit.strings(kind.units(text), results[0])
                logits = np.array([plain((string, other)) for string in strings])
                counts["strings"] += len(strings)
                for result, asked in zip(results, edit.questions, strict=True):
                    judge(result, asked, strings, logits, kind.error, counts)
            yield f"{model}, {name}", counts


def costly_edits(size, random):
    """The same, on the models that run a transformer."""
    return real_edits(size, random, COSTLY_KINDS)


def linear_pipelines(size, random):
    """The bounds of scikit-learn pipelines, against the pipeline itself on every cut."""
    counts = collections.Counter()
    for _ in range(math.ceil(size * 500)):
        for claim, holds, context in (
            *random_pipelines.trial(random),
            *random_pipelines.edges(random),
        ):
            expect(counts, claim, holds, *context)
    yield "pipelines with random settings", counts
    for corpus, count, longest, options in [
        ("sst2", 50, 11, {"explain": True}),
        ("clinc150", 50, 9, {"explain": True}),
        ("sst2", 40, 24, {"max_deletions": 3}),
        ("imdb", 5, 100, {"max_deletions": 2}),
    ]:
        fitted, counts = own_models.fitted(f"{corpus}_train"), collections.Counter()
        texts, _ = own_models.columns(f"{corpus}_validation")
        texts = [text for text in texts if longest / 2 < len(Words(text).tokens) <= longest]
        chosen = random.permutation(texts)[: math.ceil(size * count)].tolist()
        for result in dam_ibp.from_sklearn(fitted).verify(chosen, **options):
            for claim, holds in random_pipelines.judged(fitted, result, options):
                expect(counts, claim, holds, result)
        yield f"TF-IDF on {corpus}, {options}", counts


def judge(result, asked, strings, logits, error, counts):
    """`strings` start with the text itself, and `logits` has the truth for each of them."""
    question, label = asked.get("property", "abstain"), list(result.logits).index(result.prediction)
    totals = [np.logaddexp.reduce(np.delete(logits, at, 1), 1) for at in range(logits.shape[1])]
    odds = logits - np.transpose(totals)
    # Above 0, a string is a violation.
    if question == "confidence":
        excess = odds[:, label] - odds[0, label]
    elif question == "label":
        excess = np.delete(logits, label, 1).max(1) - logits[:, label]
    else:
        sure = asked["abstain_below"]
        excess = np.delete(odds, label, 1).max(1) - math.log(sure / (1 - sure))

    def check(claim, holds):
        expect(counts, f"{question}: {claim}", holds, result)

    worst = excess[1:].max(initial=-np.inf)
    expect(counts, "same confidence", abs(odds[0, label] - result.confidence) <= error, result)
    if result.verdict == "proved":
        check("proofs", worst <= error - TOLERANCE)
    elif witness := result.witness:
        found = dict(zip(strings, excess, strict=True)).get(witness.text, -np.inf)
        check("witnesses", found > TOLERANCE - error)
    else:
        counts[f"{question}: undecided, {result.reason}"] += 1
    if result.upper_bound is not None:
        check("bounds", odds[0, label] + worst <= result.upper_bound + error)
    if result.radius is not None:
        flips = min(itertools.compress(strings.values(), excess > error), default=math.inf)
        if result.radius_exact and result.witness:
            check("exact radii", flips == result.radius + 1)
        else:
            check("radii as lower bounds", flips > result.radius)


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
    """Every reduction of SNLI pairs of 11 to 15 tokens, under three shipped models."""
    tokens = ([tokenize(text) for text in texts] for texts in snli())
    # The cost of a reduction grows with the hypothesis.
    pairs = [pair for pair in tokens if 11 <= len(pair[0]) <= 15 and len(pair[1]) <= 7]
    models = [storage.load(name) for name in ("shipped_taught", "shipped", "shipped_ibp")]
    counts = collections.Counter()
    for turn, start in enumerate(range(0, len(pairs), 5)):
        if counts["reductions"] < size * 2e5:
            hunt(models[turn % 3], pairs[start : start + 5], {"budget": 50_000}, random, counts)
    yield "real pairs", counts


def hostile_networks(size, random):
    """Every reduction of short pairs, under networks that are built to break a verifier."""
    counts = {name: collections.Counter() for name in hostile.DISGUISES}
    # Shuffled, so that a small run meets all settings too.
    kinds = list(itertools.product(hostile.SETTINGS, hostile.BASES))
    shuffled = itertools.cycle(kinds[at] for at in random.permutation(len(kinds)))
    for setting, base in itertools.islice(shuffled, math.ceil(size * len(kinds))):
        side, budget = setting.get("side", "premise"), min(setting.get("budget", 1500), 1500)
        for disguise, found in counts.items():
            classifier = hostile.classifier(base, disguise, random)
            lengths = (6, 9) if disguise == "equal_units" else (7, 13)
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
    replay(results, plain, KINDS["shipped"].error, counts)
    yield "long pairs", counts


def audit(size, random):
    """A transformer's witnesses, in float64 and one text at a time. It needs no corpus."""
    model, counts = dam_ibp.load(TRANSFORMER), collections.Counter()
    examples = ExampleFile(Path(__file__).parents[1] / "docs" / "examples.csv")
    pairs = [each.texts for each in itertools.islice(examples, math.ceil(size * 4))]
    results = model.verify(pairs, budget=30)
    replay(results, plain_transformer(model.classifier), COSTLY_KINDS["transformer"].error, counts)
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
    """The real errors of the default model's logits, against those that its verdicts allow for."""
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
    """The default model as a SavedModel and in ONNX, against `predict`."""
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


_CHECKS = hostile_networks, real_pairs, long_pairs, real_edits, costly_edits, audit
CHECKS = {check.__name__: check for check in (*_CHECKS, linear_pipelines, rounding, exports)}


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
