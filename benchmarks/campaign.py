"""A long hunt for false proofs: every reduction is enumerated, and held against the verdicts.

DAM_IBP_DATA=DIR python -m benchmarks.campaign [REDUCTIONS]

A tenth of the reductions are of SNLI validation pairs, under shipped and shipped_ibp, and the rest
under the hostile networks of the tests. It exits with 1 if it finds a fault.
"""

import collections
import itertools
import sys

from benchmarks.common import nli_folder  # isort: skip

import numpy as np

from dam_ibp.data.corpora import Corpus
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models import storage
from tests import hostile, reference

VERIFIERS = ("ibp", "tight", "complete")
LABEL_WORDS = 12


def softplus(x):
    return np.log1p(np.exp(x)) if x.max() < 700 else np.logaddexp(0, x)


def feed(layers, x):
    for kernel, bias in layers:
        x = softplus((x.reshape(-1, len(kernel)) @ kernel + bias).reshape(*x.shape[:-1], -1))
    return x


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def enumerate_logits(plain, pair, side, keep):
    """Logits for each row of `keep`. It shares no code with the package."""
    ordered = (lambda x, y: (x, y)) if side == "premise" else (lambda x, y: (y, x))
    reduced, staying = map(plain.embed, ordered(*pair))
    scores = feed(plain.f, staying) @ feed(plain.f, reduced).T
    compared = feed(plain.g, np.hstack(ordered(softmax(scores.T) @ staying, reduced)))
    (kernel, bias), second = plain.g
    staying_kernel, reduced_kernel = ordered(*np.split(kernel, 2))
    own, values = staying @ staying_kernel + bias, reduced @ reduced_kernel
    size, logits = max(80_000 // own.size, 1), []
    for part in np.split(np.insert(keep, 0, True, 1), range(size, len(keep), size)):
        weights = softmax(np.where(part[:, None], scores, -np.inf))
        first = (weights.reshape(-1, len(values)) @ values).reshape(len(part), *own.shape) + own
        sums = ordered(feed([second], softplus(first)).sum(1), part @ compared)
        logits.append(feed(plain.h, np.hstack(sums)) @ plain.last[0] + plain.last[1])
    return np.vstack(logits)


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


def real_pairs(reductions, random):
    tokens = (
        [tokenize(text) for text in e.texts] for e in Corpus("snli", "validation", nli_folder())
    )
    # The cost of a reduction grows with the hypothesis.
    pairs = [pair for pair in tokens if 11 <= len(pair[0]) <= 15 and len(pair[1]) <= 7]
    models, counts = [storage.load("shipped"), storage.load("shipped_ibp")], collections.Counter()
    for turn, start in enumerate(range(0, len(pairs), 20)):
        if counts["reductions"] < reductions:
            hunt(models[turn % 2], pairs[start : start + 20], {"budget": 50_000}, random, counts)
    return {"real pairs": counts}


def hostile_networks(reductions, random):
    counts = {name: collections.Counter() for name in hostile.DISGUISES}
    kinds = itertools.cycle(itertools.product(hostile.SETTINGS, hostile.BASES, hostile.DISGUISES))
    while sum(each["reductions"] for each in counts.values()) < reductions:
        setting, base, disguise = next(kinds)
        classifier, side = (
            hostile.classifier(base, disguise, random),
            setting.get("side", "premise"),
        )
        lengths = (6, 8, 10, 12) if disguise == "equal_units" else (7, 10, 13, 18)
        pairs = [pair for words in lengths for pair in hostile.pairs(random, 1, words, side)]
        hunt(
            classifier,
            pairs,
            {**setting, "budget": min(setting.get("budget", 1500), 1500)},
            random,
            counts[disguise],
        )
        counts[disguise]["networks"] += 1
    return counts


def main(reductions="1e8"):
    random, faults = np.random.default_rng(0), 0
    for part, share in ((hostile_networks, 0.9), (real_pairs, 0.1)):
        for name, counts in part(share * float(reductions), random).items():
            print(f"{name}: {dict(sorted(counts.items()))}", flush=True)
            faults += counts["faults"]
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
