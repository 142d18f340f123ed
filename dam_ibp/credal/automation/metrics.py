"""How good the predictions are, and how well a score picks out the right ones."""

from collections.abc import Mapping

import numpy as np
from sklearn.metrics import roc_auc_score

from dam_ibp.credal.spn.arrays import Bools, Floats, Ints


def log_odds(log_probabilities: Floats, choices: Ints) -> Floats:
    """Returns the chosen classes' log-odds, which still differ where probabilities round to 1."""
    chosen = np.arange(log_probabilities.shape[1]) == choices[:, None]
    others = np.logaddexp.reduce(np.where(chosen, -np.inf, log_probabilities), axis=1)
    return log_probabilities[chosen] - others


def accuracy_by_coverage(scores: Floats, correct: Bools) -> Floats:
    """Returns the accuracy of the best-scored 1, 2, ... rows. Its mean is the area under it.

    Rows with equal scores share their hits, so the order of the file has no say.
    """
    _, group, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    hits = (np.bincount(group, correct) / counts).repeat(counts)
    return hits.cumsum() / np.arange(1, len(hits) + 1)


def against_threshold(robustness: Floats, curves: Mapping[str, Floats]) -> dict[str, list[float]]:
    """The experiment of de Wit et al.: automate the rows whose robustness reaches a `threshold`.

    Returns the `share` of such rows and, for each of `curves`, its accuracy on as many rows.
    """
    top = np.quantile(robustness, 0.99)
    step = 10 ** np.floor(np.log10(max(top, 1e-6) / 20))
    thresholds = np.minimum((np.arange(top // step + 1) * step).round(9), top)
    counts = len(robustness) - np.sort(robustness).searchsorted(thresholds)
    found = {"threshold": thresholds.tolist(), "share": (counts / len(robustness)).tolist()}
    return found | {name: curve[counts - 1].tolist() for name, curve in curves.items()}


def roc_auc(log_probabilities: Floats, labels: Ints) -> float | None:
    """Returns the mean, over the classes present, of each one's area against the rest."""
    present = np.unique(labels)
    if len(present) < 2:
        return None
    scores = (log_odds(log_probabilities, np.full(len(labels), label)) for label in present)
    areas = [
        roc_auc_score(labels == label, np.clip(score, -1e300, 1e300))
        for label, score in zip(present, scores, strict=True)
    ]
    return float(np.mean(areas))
