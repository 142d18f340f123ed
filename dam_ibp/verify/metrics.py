"""The figures of a summary, from the records of single examples."""

import array
import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from dam_ibp.data.label_names import classes_of, is_correct


class Tally:
    """Counts records. Only the AUROC needs memory for each: 8 bytes."""

    def __init__(self) -> None:
        self._counts: collections.Counter[Any] = collections.Counter()
        self._loss = self._rise = 0.0
        self._confidences = {True: array.array("d"), False: array.array("d")}

    def add(self, record: Mapping[str, Any]) -> None:
        verdict, label, logits = record["verdict"], record["label"], record["logits"]
        self._counts.update(["pairs", verdict, ("reason", record["reason"])])
        if witness := record.get("witness"):
            self._rise += witness["confidence"] - record["confidence"]
        if label is None:
            return
        self._counts["labelled"] += 1
        if None in logits.values():  # not finite: counted as wrong
            return
        correct = bool(is_correct(record))
        right = [logits[name] for name in classes_of(label, logits)]
        self._loss += np.logaddexp.reduce(list(logits.values())) - np.logaddexp.reduce(right)
        self._confidences[correct].append(record["confidence"])
        if correct:
            self._counts.update(["correct", ("correct", verdict)])
        else:
            self._counts["wrong", verdict] += 1

    def figures(self) -> dict[str, Any]:
        """Shares are None where they have no meaning: without labels, or without verdicts."""
        counts = self._counts
        labelled, verified = counts["labelled"], counts["pairs"] - counts[None]
        both = labelled if verified else 0

        def share(part: float, whole: int) -> float | None:
            return float(part / whole) if whole else None

        return {
            "pairs": counts["pairs"],
            "labelled": labelled,
            "unlabelled": counts["pairs"] - labelled,
            "accuracy": share(counts["correct"], labelled),
            "nll": share(self._loss, labelled),
            "confidence_auroc": auroc(*map(np.array, self._confidences.values())),
            "certified_accuracy": share(counts["correct", "proved"], both),
            "unrefuted_accuracy": share(counts["correct"] - counts["correct", "violated"], both),
            **{name: share(counts[name], verified) for name in ("proved", "violated", "undecided")},
            "mean_rise": share(self._rise, verified),
            "proved_but_wrong": counts["wrong", "proved"] if both else None,
            "numerical": counts["reason", "numerical"],
            "ties": counts["reason", "tie"],
            "vacuous": counts["reason", "vacuous"],
            "over_budget": counts["reason", "budget"],
        }


def auroc(right: np.ndarray, wrong: np.ndarray) -> float | None:
    """The chance that a right prediction is more confident than a wrong one; a tie counts half."""
    if not (len(right) and len(wrong)):
        return None
    from sklearn.metrics import roc_auc_score  # slow to import, and only labelled files need it

    return float(roc_auc_score(np.repeat([1, 0], [len(right), len(wrong)]), np.r_[right, wrong]))
