"""Three classifiers that game the property, to hold beside the real ones.

Their verdicts follow from how they are made, and the tests check that by exhaustive search.
"""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dam_ibp.api import Model
from dam_ibp.data.examples import Example
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.reproduce.measure import Record, TestSet, survival
from dam_ibp.verify.logits import confidence

Texts: TypeAlias = Sequence[tuple[str, ...]]

BLANK = "."
_LOG_ODDS_PER_WORD = 0.01
_START = 2.0


class Control(NamedTuple):
    logits: Callable[[Texts], np.ndarray]
    verdict: str
    reason: str


def constant(labels: Sequence[str | None]) -> Control:
    """Always gives the classes' shares in `labels`. Every reduction ties."""
    counts = collections.Counter(labels)
    logits = np.log([counts[label] + 1 for label in NLI_LABELS])
    return Control(lambda texts: np.tile(logits, (len(texts), 1)), "undecided", "tie")


def hypothesis_only(model: Model) -> Control:
    """A model that is trained and run with a blank premise. Every reduction ties."""
    return Control(lambda texts: _logits(model, [(BLANK, h) for _, h in texts]), "undecided", "tie")


def word_count(model: Model) -> Control:
    """Takes the model's label, and is the more confident in it the longer the premise is."""

    def logits(texts: Texts) -> np.ndarray:
        words = np.array([len(tokenize(premise)) for premise, _ in texts])
        chosen = np.eye(len(NLI_LABELS))[_logits(model, texts).argmax(1)]
        return chosen * (_START + _LOG_ODDS_PER_WORD * words[:, None])

    return Control(logits, "proved", "construction")


def measure(control: Control, test: TestSet) -> Record:
    def records(pairs: Sequence[Example]) -> list[Record]:
        found = []
        for pair, logits in zip(pairs, control.logits([p.texts for p in pairs]), strict=True):
            target = int(logits.argmax())
            log_odds = float(confidence(logits, target))
            found.append(
                {
                    "label": pair.label,
                    "prediction": NLI_LABELS[target],
                    "logits": dict(zip(NLI_LABELS, logits.tolist(), strict=True)),
                    "probability": 1 / (1 + np.exp(-log_odds)),
                    "confidence": log_odds,
                    "verdict": control.verdict,
                    "reason": control.reason,
                }
            )
        return found

    full = records(test.pairs)
    return {"complete": test.figures(full), "half_deleted": survival(test.sample, full, records)}


def _logits(model: Model, texts: Texts) -> np.ndarray:
    return np.array([[r.logits[label] for label in NLI_LABELS] for r in model.predict(texts)])
