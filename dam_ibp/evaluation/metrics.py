"""The figures of a summary, from the records of single examples."""

import array
import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from dam_ibp.data.label_names import classes_of
from dam_ibp.evaluation.gates import is_judged
from dam_ibp.evaluation.label_metrics import Explanations, Radii, Thresholds
from dam_ibp.report.counts import Counts, is_right
from dam_ibp.report.wording import is_outside_target
from dam_ibp.verify.encoded import NOT_WORDS


class Tally:
    """Counts records. Only the AUROC needs memory for each: 8 bytes.

    `proves` and `refutes` say which verdicts the verifier could give.
    """

    def __init__(self, proves: bool = True, refutes: bool = True) -> None:
        self._proves, self._refutes = proves, refutes
        self._radii, self._explanations, self._thresholds = Radii(), Explanations(), Thresholds()
        self._all = Counts()
        self._counts: collections.Counter[Any] = collections.Counter()
        self._loss = self._rise = 0.0
        self._confidences = {True: array.array("d"), False: array.array("d")}

    def add(self, record: Mapping[str, Any]) -> None:
        verdict, label, logits = record["verdict"], record["label"], record["logits"]
        question, reason = record.get("question") or {}, record["reason"]
        self._counts["pairs"] += 1
        if is_outside_target(record):
            return
        self._all.add(verdict, correct := is_right(record))
        self._counts["reason", reason] += 1
        for part in (self._radii, self._explanations, self._thresholds):
            part.add(record)
        if verdict and question.get("property") != "label":
            self._counts["rises"] += self._refutes
            if witness := record.get("witness"):
                self._rise += witness["confidence"] - record["confidence"]
        self._counts["unjudged"] += not is_judged(record)
        deletes = question.get("edit", "delete") == "delete"
        if verdict == "undecided" and reason != "numerical" and self._refutes and deletes:
            is_tried = (
                record.get("raising_tokens") is not None
                or record.get("flipping_tokens") is not None
            )
            self._counts["unsearched"] += reason in NOT_WORDS or not is_tried
        if label is None or None in logits.values():
            return
        right = [logits[name] for name in classes_of(label, logits)]
        self._loss += np.logaddexp.reduce(list(logits.values())) - np.logaddexp.reduce(right)
        self._confidences[bool(correct)].append(record["confidence"])

    def figures(self) -> dict[str, Any]:
        """Shares are None where they have no meaning: without labels, or without such verdicts."""
        counts, total, verdicts = self._counts, self._all, self._all.verdicts
        labelled, verified = total.labelled, verdicts.total()
        both = labelled if verified else 0

        def share(part: float, whole: int) -> float | None:
            return float(part / whole) if whole else None

        return {
            "pairs": counts["pairs"],
            "counted": total.rows,
            "labelled": labelled,
            "unlabelled": total.rows - labelled,
            "accuracy": share(total.correct, labelled),
            "nll": share(self._loss, labelled),
            "confidence_auroc": auroc(*map(np.array, self._confidences.values())),
            "certified_accuracy": share(total.certified, both * self._proves),
            "unrefuted_accuracy": share(total.unrefuted, both * self._refutes),
            **{
                name: share(verdicts[name], verified)
                for name in ("proved", "violated", "undecided")
            },
            "mean_rise": share(self._rise, counts["rises"]),
            "proved_but_wrong": total.proved_but_wrong if both and self._proves else None,
            "numerical": counts["reason", "numerical"],
            "ties": counts["reason", "tie"],
            "vacuous": counts["reason", "vacuous"],
            "over_budget": counts["reason", "budget"],
            "unsearched": counts["unsearched"],
            "unjudged": counts["unjudged"] if verified else 0,
            **self._radii.figures(self._proves),
            **self._explanations.figures(),
            **self._thresholds.figures(self._refutes),
        }


def auroc(right: np.ndarray, wrong: np.ndarray) -> float | None:
    """The chance that a right prediction is more confident than a wrong one; a tie counts half."""
    if not (len(right) and len(wrong)):
        return None
    from sklearn.metrics import roc_auc_score  # slow to import, and only labelled files need it

    return float(roc_auc_score(np.repeat([1, 0], [len(right), len(wrong)]), np.r_[right, wrong]))
