"""Fits a ceiling to a base model, on labelled examples that neither network was trained on.

A proved example gets the ceiling as its confidence, and loses the base model's. So the fit leaves
unproved the examples that the base model is unsure of, as many of those are wrong anyway. It
prefers those with a high ceiling, which would otherwise rank above many right answers.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from dam_ibp.models.guarded.ceiling import Ceiling, split_logits
from dam_ibp.verify import rule
from dam_ibp.verify.logits import Logits

# How many times steeper than calibrated the base model's confidence may climb to the ceiling.
_STEEPNESS = (1, 2, 4, 8, 16, 32)
# Each unit of ceiling takes this much off the base model's calibrated log-odds.
_DISCOUNT = 0.4
_LARGEST_LOG_ODDS = 50.0
# Holds a class with few examples near the others, and all near 0 if there is no mistake.
_CLASS_PENALTY, _SHARED_PENALTY = 0.5, 0.01


class Sample(NamedTuple):
    logits: np.ndarray  # the base model's, which are finite, [examples, classes]
    evidence: np.ndarray  # [examples, classes]
    words: np.ndarray  # [examples]
    gold: np.ndarray  # [examples]
    error: np.ndarray | float = 0.0  # what the base model's rounding may do to a confidence

    @property
    def correct(self) -> np.ndarray:
        return self.logits.argmax(1) == self.gold

    def of_label(self, by_class: np.ndarray) -> np.ndarray:
        """Picks the base model's label from `[examples, classes]`."""
        return by_class[np.arange(len(by_class)), self.logits.argmax(1)]


def fit(
    sample: Sample, rate: float, proved_share: float, sharpness: float, short_share: float = 0.0
) -> Ceiling:
    """Scales each class's evidence to predict whether the base model is right, and places it.

    `sharpness` then spreads the ceilings by that factor. The length term says next to nothing about
    being right, so this ranks predictions better, and calibrates them a little worse. The shortest
    `short_share` of the sample sets the length below which the ceiling falls faster.
    """
    short = float(np.quantile(sample.words, short_share)) if short_share else 1.0
    zeros = (0.0,) * sample.logits.shape[1]
    level = Ceiling(rate, zeros, zeros, zeros, zeros, short)
    evidence, sure = sample.of_label(sample.evidence), _sure_enough(sample, proved_share)
    scale, offset = sharpness * np.array(
        _regress(sample, evidence, level.length(sample.words), sure)
    )
    shaped = dataclasses.replace(
        level, evidence_scale=_numbers(scale), evidence_offset=_numbers(offset)
    )
    return place(shaped, sample, proved_share)


def place(ceiling: Ceiling, sample: Sample, proved_share: float) -> Ceiling:
    """Moves a ceiling to where it is calibrated, and sets the base model's confidence against it.

    That confidence is then above the bound on all reductions for `proved_share` of the sample, or
    for as many as have a ceiling above the floor.
    """
    sure = _sure_enough(sample, proved_share)
    height = sample.of_label(ceiling.heights(sample.evidence, sample.words))
    [lift] = _logistic(
        np.ones((sure.sum(), 1)), height[sure], sample.correct[sure], [_SHARED_PENALTY]
    )
    ceiling = dataclasses.replace(
        ceiling, evidence_offset=_numbers(np.add(ceiling.evidence_offset, lift))
    )
    height += lift
    # With room for the base model's rounding, and for the sample's own.
    needed = ceiling.bound(height, sample.words, sample.words - 1) + 10 * rule.TOLERANCE
    provable = (needed <= height) | (ceiling.rate == 0)
    scale, offset, calibrated = _calibrate(sample)

    def placed(steepness: float) -> Ceiling:
        gaps = needed - steepness * (calibrated - _DISCOUNT * height)
        gaps = np.sort(gaps[provable] if provable.any() else [0.0])
        shift = gaps[min(int(np.ceil(proved_share * len(needed))), len(gaps)) - 1]
        return dataclasses.replace(
            ceiling,
            base_scale=_numbers(steepness * scale),
            base_offset=_numbers(steepness * offset + shift),
            discount=steepness * _DISCOUNT,
        )

    return min(map(placed, _STEEPNESS), key=lambda each: measure(each, sample)["nll"])


def measure(ceiling: Ceiling, sample: Sample, allowed_rise: float = 0.0) -> dict[str, float]:
    """What the bound alone would make of the sample."""
    heights = ceiling.heights(sample.evidence, sample.words)
    base = Logits(sample.logits, np.broadcast_to(sample.error, len(heights)))
    logits, error = ceiling.guard(base, heights)
    bound = ceiling.bound(sample.of_label(heights), sample.words, sample.words - 1)
    threshold = rule.proof_threshold(
        sample.of_label(logits), error=error, allowed_rise=allowed_rise
    )
    proved = rule.verified(bound, threshold, vacuous=sample.words == 1)
    certified = float(np.mean(proved & sample.correct))
    return {
        "proved": float(proved.mean()),
        "certified_accuracy": certified,
        **quality(logits, sample),
    }


def quality(logits: np.ndarray, sample: Sample) -> dict[str, float]:
    """The accuracy and the NLL of logits, and the AUROC if they are both right and wrong."""
    losses = -special.log_softmax(logits, 1)[np.arange(len(logits)), sample.gold]
    correct = logits.argmax(1) == sample.gold
    figures = {"accuracy": float(correct.mean()), "nll": float(losses.mean())}
    if 0 < figures["accuracy"] < 1:
        figures["confidence_auroc"] = float(roc_auc_score(correct, split_logits(logits)[1]))
    return figures


def _calibrate(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's scale and offset for the base model's log-odds, and what they make of each."""
    label, log_odds, _ = split_logits(sample.logits)
    log_odds, everyone = np.minimum(log_odds, _LARGEST_LOG_ODDS), np.ones(len(label), bool)
    scale, offset = _regress(sample, log_odds, np.zeros(len(label)), everyone)
    return scale, offset, scale[label] * log_odds + offset[label]


def _sure_enough(sample: Sample, share: float) -> np.ndarray:
    *_, calibrated = _calibrate(sample)
    return calibrated >= np.quantile(calibrated, 1 - share)


def _regress(
    sample: Sample, feature: np.ndarray, fixed: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fits `scale_y * feature + offset_y + fixed` to the log-odds that the label y is right."""
    classes = sample.logits.shape[1]
    # A column that all classes share, and one for each to differ by.
    columns = np.hstack([np.ones((len(feature), 1)), np.eye(classes)[sample.logits.argmax(1)]])
    design = np.hstack([columns * feature[:, None], columns])
    penalties = [_SHARED_PENALTY, *[_CLASS_PENALTY] * classes] * 2
    weights = _logistic(design[chosen], fixed[chosen], sample.correct[chosen], penalties)
    scale, offset = (half[0] + half[1:] for half in np.split(weights, 2))
    # A falling line would be unsound for the evidence. It turns flat about its class's mean.
    counts = np.maximum(columns[chosen, 1:].sum(0), 1)
    means = design[chosen, 1 : 1 + classes].sum(0) / counts
    return np.maximum(scale, 0), offset + np.minimum(scale, 0) * means


def _logistic(
    design: np.ndarray, fixed: np.ndarray, right: np.ndarray, penalties: list[float]
) -> np.ndarray:
    """Ridge logistic regression. scikit-learn's cannot take a term whose weight is fixed."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = design @ weights + fixed, weights * penalties
        total = np.logaddexp(0, np.where(right, -log_odds, log_odds)).sum() + pull @ weights
        return total, design.T @ (special.expit(log_odds) - right) + 2 * pull

    return optimize.minimize(loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B").x


def _numbers(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.tolist())
