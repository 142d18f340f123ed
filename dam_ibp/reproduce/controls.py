"""Three classifiers that game the property, to hold beside the real ones.

Their verdicts follow from how they are made, and the tests check that by exhaustive search.
"""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dam_ibp.api import Model
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.data.pairs import Pair
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.model.confidence import confidence
from dam_ibp.reproduce.measure import Record, TestSet, survival
from dam_ibp.verify.results import predicted

Texts: TypeAlias = Sequence[tuple[str, str]]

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
    def records(pairs: Sequence[Pair]) -> list[Record]:
        logits = control.logits([(pair.premise, pair.hypothesis) for pair in pairs])
        values = confidence(logits, logits.argmax(1)).numpy().tolist()
        verdict = {"verdict": control.verdict, "reason": control.reason}
        return [
            predicted(pair, [[], []], NLI_LABELS, row, value, **verdict).to_record()
            for pair, row, value in zip(pairs, logits, values, strict=True)
        ]

    full = records(test.pairs)
    return {"complete": test.figures(full), "half_deleted": survival(test.sample, full, records)}


def _logits(model: Model, texts: Texts) -> np.ndarray:
    return np.array([[r.logits[label] for label in NLI_LABELS] for r in model.predict(texts)])
