"""Networks built to break a verifier, and a hunt that holds its verdicts to the truth.

A network is a base, which is random or hides a violation, with a disguise that strains rounding.
"""

import dataclasses
import functools
import json
import sys

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.vectors import ListedVectors
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from tests import reference, toy

UNITS = 8
SPECIAL = ("not", "red")
# Softplus adds nothing to an input this large, so a unit with this bias is linear.
LINEAR = 32.0
HIDDEN = ("attend_first", "attend_second", "compare_second", "aggregate_second")
HALVES = ("compare_first", "aggregate_first")


def random_base(random, scale=None):
    """Random weights, and a path through the first units that makes each word add confidence."""
    scale = scale or random.choice([0.1, 0.3, 0.6])
    weights = {name: random.normal(0, scale, (UNITS, UNITS)) for name in HIDDEN}
    weights |= {name: random.normal(0, scale, (2 * UNITS, UNITS)) for name in HALVES}
    weights |= {f"{name} bias": random.normal(0, scale, UNITS) for name in (*HIDDEN, *HALVES)}
    weights["words"] = random.normal(0, 3 * scale, (len(toy.WORDS) + 1, UNITS))
    weights["classify"] = random.normal(0, scale, (UNITS, 3))
    counting = random.choice([0, 1.5]) * (scale > 0.01)
    weights["aggregate_first"][UNITS, 0] += counting
    weights["aggregate_second"][0, 0] += counting
    weights["classify"][0, 0] += counting
    return weights


def trap(random, through_attention):
    """Each word adds confidence, but it leaps when the last of the special words goes."""
    weights = random_base(random, 1e-5)
    weights["words"][1:, 1] = np.isin(toy.WORDS, SPECIAL)
    weights["compare_first"][UNITS + 1, 1] = 1
    weights["compare_first bias"][:2] = LINEAR
    weights["compare_second"][[0, 1], [0, 1]] = 1
    # G's first unit is now a constant, and its second is that plus the word's mark.
    half, steepness = (0, 256) if through_attention else (UNITS, 32)
    weights["aggregate_first"][[half, half + 1], 1] = steepness, -steepness
    weights["aggregate_first"][UNITS, 0] = 1 / LINEAR
    weights["aggregate_first bias"][:2] = LINEAR, 5
    weights["aggregate_second"][[0, 1], [0, 1]] = 1
    weights["classify"][:2, 0] = 0.1, 1
    return weights


def dilution(random):
    """Confidence also rises with the special words' share, which takes many deletions to tell."""
    weights = trap(random, through_attention=True)
    weights["aggregate_first"][[0, 1], 1] = np.array([-1, 1]) * random.uniform(0.4, 1)
    weights["aggregate_first bias"][1] = LINEAR
    return weights


def equal_units(weights, random):
    """Sixteen copies of every unit, whose rounding errors all point the same way."""
    for name, value in weights.items():
        if value.ndim == 2 and name != "words":
            value = np.repeat(value, 16, 0) / 16
        weights[name] = value if name == "classify" else np.repeat(value, 16, -1)


def cancelling(weights, random):
    """Two of G's outputs grow huge, and H takes their difference. The signal rides on the first."""
    size = 2.0 ** random.choice([12, 20, 26, 34, 44])
    for name in ("compare_second", "compare_second bias"):
        weights[name][..., 2:4] = weights[name][..., [1, 0]]
    weights["compare_second bias"][2:4] = size
    for half in (0, UNITS):
        signal = weights["aggregate_first"][half + 1].copy()
        weights["aggregate_first"][half] += signal
        weights["aggregate_first"][half + 1 : half + 4] = [0 * signal, signal, -signal]


def huge_scores(weights, random):
    for name in ("attend_second", "attend_second bias"):
        weights[name] = weights[name] * 10.0 ** random.integers(1, 6) + 1


def tied_scores(weights, random):
    """One unit of F adds the same huge number to every score."""
    weights["attend_second"][:, 0] = 0
    weights["attend_second bias"][0] = 10.0 ** random.choice([2, 4, 7, 9, 12])


def saturated(weights, random):
    for name in (*HIDDEN, *HALVES):
        weights[f"{name} bias"][2:] += random.choice([-800, -40, -37, 0, 0, 40, 800], UNITS - 2)


BASES = {
    "random": random_base,
    "counted trap": functools.partial(trap, through_attention=False),
    "attended trap": functools.partial(trap, through_attention=True),
    "dilution": dilution,
}
DISGUISES = {
    each.__name__: each for each in (equal_units, cancelling, huge_scores, tied_scores, saturated)
} | {"none": lambda weights, random: None}

# Every option at its extremes, but the two that the hunt sets itself.
SETTINGS = [
    {},
    {"max_deletions": 2**32},
    {"max_deletions": 3, "fold": False},
    {"max_deletions": sys.maxsize, "protect": ("a", "dog"), "budget": 10**30},
    {"max_deletions": 1, "side": "hypothesis"},
    {"max_deletions": 2, "side": "hypothesis", "protect": toy.WORDS[:6]},
    {"budget": 1, "seed": 2**70},
    {"budget": 40},
]


@functools.cache
def _classifier(units):
    table = np.eye(len(toy.WORDS), dtype=np.float16)
    network = DecomposableAttention(Architecture(len(table), 3, units))
    return DamClassifier(network, ListedVectors(table, json.dumps(toy.WORDS)), toy.LABELS)


def classifier(base, disguise, random):
    """The result is only good until the next call, which gives the same network new weights."""
    DISGUISES[disguise](weights := BASES[base](random), random)
    made = _classifier(units := weights["words"].shape[1])
    network, weights = made.network, {k: value.astype("float32") for k, value in weights.items()}
    network.null.assign(weights["words"][:1])
    network.project.kernel.assign(weights["words"][1:])
    network.classify.kernel.assign(weights["classify"])
    for name in HIDDEN:
        getattr(network, name).set_weights([weights[name], weights[f"{name} bias"]])
    for name in HALVES:
        getattr(network, name)["hypothesis"].kernel.assign(weights[name][:units])
        getattr(network, name)["premise"].kernel.assign(weights[name][units:])
    network.compare_first["hypothesis"].bias.assign(weights["compare_first bias"])
    network.aggregate_bias.assign(weights["aggregate_first bias"])
    return made


def pairs(random, count, words, side="premise"):
    """The reduced sentence has so many words, and two or three of them are special."""
    plain = [word for word in toy.WORDS if word not in SPECIAL]
    found = []
    for special in random.integers(2, 4, count):
        reduced = [*random.choice(SPECIAL, special), *random.choice(plain, words - special)]
        pair = (random.permutation(reduced).tolist(), random.choice(plain, special - 1).tolist())
        found.append(pair if side == "premise" else pair[::-1])
    return found


def hunt(classifier, pairs, truths, verifier, setting):
    """Yields each result, with what is wrong with it, if anything.

    `truths` has each pair's nominal confidence, and that of its most confident reduction. A pair
    is verified as usual, and with the property moved to just either side of that reduction.
    """
    options = Options(verifier, **{"budget": 5000, **setting})
    examples = [Example(tuple(map(" ".join, pair)), row=row) for row, pair in enumerate(pairs)]
    for batch in classifier.encode(examples, options):
        for encoded in batch:
            nominal, worst = truths[encoded.example.row]
            gap = worst - nominal
            for limit in (-options.tolerance, gap - 1e-7, gap + 1e-3 * (1 + abs(gap))):
                if np.isfinite(limit):
                    moved = {"allowed_rise": max(limit, 0), "tolerance": max(-limit, 0)}
                    chosen = dataclasses.replace(options, **moved)
                    result = decide(encoded, chosen)
                    yield result, _fault(result, chosen, nominal, worst)


def _fault(result, options, nominal, worst):
    rise = worst - nominal - options.allowed_rise
    if result.verdict == "proved" and rise > -options.tolerance:
        return "false proof"
    if result.upper_bound is not None and result.upper_bound < worst:
        return "bound too low"
    if result.verdict == "violated" and rise <= options.tolerance:
        return "false witness"
    return None


def hunt_label(classifier, pair, margins, setting):
    """Yields results with what is wrong with their radius and explanation, by `margins`.

    It is verified as usual, and with tolerances that put the limit just past a reduction.
    """
    options = Options(property="label", explain=True, **{"budget": 5000, **setting})
    [[encoded]] = classifier.encode([Example(tuple(map(" ".join, pair)))], options)
    protected = [unit in options.protect for unit in encoded.units]
    gaps = [-margin for margin in margins.values() if margin < 0]
    for tolerance in (options.tolerance, *(np.quantile(gaps, [0, 0.1]) + 1e-7 if gaps else ())):
        result = decide(encoded, dataclasses.replace(options, tolerance=tolerance))
        rules = (protected, options.max_deletions, False, tolerance)
        yield result, list(reference.label_faults(result, margins, *rules))
