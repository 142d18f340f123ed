"""The student beside its teacher, on the validation rows."""

import dataclasses
import logging
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import label_key
from dam_ibp.evaluation import runner
from dam_ibp.evaluation.metrics import auroc
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import DEFAULT_BUDGET
from dam_ibp.teaching.lesson import Lesson
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options

_TIMED_ROWS = 128
_STUDENT = Options(budget=2000)
# Stops at the first witness, where `complete` would spend the budget on finding a larger one.
_TEACHER = Options("oracle", budget=DEFAULT_BUDGET)

_logger = logging.getLogger(__name__)


class Figures(NamedTuple):
    """Of one model. `certified` and `undecided` count among the `verified` rows."""

    rows: int
    accuracy: float
    agreement: float
    auroc: float | None
    verified: int
    certified: int
    undecided: int
    per_second: float


def compare(lesson: Lesson, directory: Path, threads: int | None) -> tuple[Figures, Figures]:
    """Measures the model saved in `directory`, and then the teacher."""
    _logger.info("comparing the student with the teacher")
    student, teacher, config = storage.load(directory), lesson.teacher.model, lesson.config
    gold = np.array([student.labels.index(str(example.label)) for example in lesson.validation])
    # A file may be sorted by class, so its first rows would be no fair sample.
    shuffled = random.Random(0).sample(lesson.validation, len(gold))

    def figures(model: Classifier, logits: np.ndarray, options: Options, limit: int) -> Figures:
        if student.usual_property == "label":  # It was not trained to keep its confidence down.
            options = dataclasses.replace(options, property="label", max_deletions=1)
        correct = logits.argmax(1) == gold
        # The prediction comes last. A probability of 0 is a logit of minus infinity.
        sureness = confidence(np.sort(np.maximum(logits, -1e30)), logits.shape[1] - 1)
        rows = shuffled[:limit] if model.provable else []
        results = list(runner.verify(model, rows, options, threads))
        certified = sum(
            each.verdict == "proved" and label_key(each.prediction) == label_key(str(each.label))
            for each in results
        )
        return Figures(
            len(gold),
            float(correct.mean()),
            float(np.mean(logits.argmax(1) == lesson.logits.argmax(1))),
            auroc(sureness[correct], sureness[~correct]),
            len(results),
            certified,
            sum(each.verdict == "undecided" for each in results),
            _speed(model, shuffled[:_TIMED_ROWS]),
        )

    return (
        figures(student, _logits(student, lesson.validation), _STUDENT, config.verify_student),
        figures(teacher, lesson.logits, _TEACHER, config.verify_teacher),
    )


def table(student: Figures, teacher: Figures) -> str:
    def cells(figures: Figures) -> list[str]:
        def of_verified(count: int) -> str:
            rows = figures.verified
            return f"{count / rows:.1%} of {rows:,}" if rows else "not verified"

        return [
            f"{figures.accuracy:.1%}",
            f"{figures.agreement:.1%}",
            of_verified(figures.certified),
            of_verified(figures.undecided),
            "-" if figures.auroc is None else f"{figures.auroc:.3f}",
            f"{figures.per_second:,.0f}",
        ]

    names = ["accuracy", "agreement with the teacher", "certified accuracy", "undecided", "AUROC"]
    rows = [
        (f"On {student.rows:,} validation rows", "student", "teacher"),
        *zip([*names, "predictions a second"], cells(student), cells(teacher), strict=True),
    ]
    return "\n".join(f"{name:<28}{first:>16}{second:>16}" for name, first, second in rows)


def _logits(model: Classifier, examples: Sequence[Example]) -> np.ndarray:
    # Results come sorted by row number, and held-out rows are not in that order.
    numbered = [example._replace(row=row) for row, example in enumerate(examples)]
    results = runner.verify(model, numbered, Options("none"), threads=1)
    return np.array([[result.logits[label] for label in model.labels] for result in results])


def _speed(model: Classifier, examples: Sequence[Example]) -> float:
    """Both models have run before, so nothing is loaded or compiled in this time."""
    started = time.perf_counter()
    for batch in model.encode(examples, Options("none")):
        list(batch)
    return len(examples) / (time.perf_counter() - started)
