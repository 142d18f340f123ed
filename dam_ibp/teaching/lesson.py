"""Makes the data of a taught run: the labelled rows, and model-labelled ones beside them."""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
from scipy import special

from dam_ibp.data import words
from dam_ibp.data.examples import Example, hash_examples, noun
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest
from dam_ibp.models.external.answers import Answers
from dam_ibp.models.trainable import Taught, TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.teaching.edits import edits
from dam_ibp.teaching.sentence import Sentence
from dam_ibp.teaching.teacher import Teacher
from dam_ibp.teaching.unlabelled import HeldOut
from dam_ibp.training.config import open_trainable
from dam_ibp.training.data import open_vectors
from dam_ibp.training.directory import stored_vectors

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Lesson:
    """All that a student is trained on, and then held against.

    Attributes:
        validation: the validation rows that the teacher answered.
        logits: its answers to those, in the order of the data's labels.
    """

    config: TeachingConfig
    teacher: Teacher
    data: TrainingData
    model_labelled: int
    validation: Sequence[Example]
    logits: np.ndarray

    def credit(self, directory: Path) -> None:
        """Names the teacher in the manifest of the model that was trained on this lesson."""
        record, model = manifest.read(directory), self.teacher.model
        record["training"]["teaching"] = {
            "teacher": model.name,
            "teacher_revision": model.revision,
            "teacher_sha256": model.fingerprint(),
            "labelled": len(self.data.train) - self.model_labelled,
            "model_labelled": self.model_labelled,
            "temperature": self.config.temperature,
            "teacher_share": self.config.teacher_share,
        }
        manifest.write(directory, record["kind"], record)


def prepare(
    config: TeachingConfig,
    data: TrainingData,
    unlabelled: Sequence[Example],
    training: TrainingConfig,
    directory: Path,
) -> Lesson:
    """Has the teacher label the unlabelled rows and the edits. What can fail does so before."""
    teacher = Teacher(config, data)
    identity = {
        **data.identity,
        "teacher model": teacher.model.fingerprint(),
        "unlabelled data": hash_examples(unlabelled),
        "edits": config.edits,
        "temperature": config.temperature,
        "teacher_share": config.teacher_share,
    }
    # A directory that training would refuse is refused now, before the teacher spends an hour.
    vectors = stored_vectors(directory, training, identity, whole=False)
    vectors = vectors or open_trainable(training).vectors
    if training.needs_vectors and not vectors:
        vectors = open_vectors(training.embeddings, data.encoding)
    rows, edited = _questions(config, data, unlabelled, vectors, training.max_tokens)
    questions, given = [*rows, *edited], data.train if config.teacher_share else []
    if not questions:
        cause = "has nothing to label. Give it an --unlabelled_file, or more --edits."
        raise error_at(teacher.model.name, None, cause)

    folder = Path(config.answers_dir or directory)
    path = folder / f"answers-{teacher.model.fingerprint()[:16]}.npz"
    with _turn_at(path):
        asked = [*teacher.validation, *questions, *given]
        answers = Answers(teacher.model, path, asked, config.reuse_answers)
        logits = teacher.in_order(answers.logits(teacher.validation))
        answered = np.isfinite(logits.max(1))
        if not (validation := list(itertools.compress(teacher.validation, answered))):
            raise error_at(teacher.model.name, None, "gives no finite score on a validation row.")
        teacher.check_order(validation, logits[answered].argmax(1))
        both = teacher.in_order(answers.logits([*questions, *given]))
    scores, second_opinions = np.split(
        special.softmax(both / config.temperature, 1), [len(questions)]
    )

    # An example that the teacher cannot read has NaN.
    read = np.isfinite(scores.max(1))
    if not read.any():
        raise error_at(teacher.model.name, None, "gives no finite score on what it should label.")
    taught = [
        questions[at]._replace(label=data.labels[scores[at].argmax()])
        for at in np.flatnonzero(read).tolist()
    ]
    unread = f"; the teacher cannot read {(~read).sum():,} more" if not read.all() else ""
    _logger.info(f"adding {len(taught):,} model-labelled {noun(data.inputs)}s{unread}")
    identity["set of model-labelled examples"] = hash_examples(taught)
    targets = [_blend(data, second_opinions, config.teacher_share), scores[read]]
    said = Taught(np.concatenate(targets, dtype=np.float32), int(read[len(rows) :].sum()))
    data = data._replace(train=[*data.train, *taught], identity=identity, taught=said)
    return Lesson(config, teacher, data, len(taught), validation, logits[answered])


def _blend(data: TrainingData, probabilities: np.ndarray, share: float) -> np.ndarray:
    """The labelled rows' targets: their labels, and a share of what the teacher could say."""
    targets = np.eye(len(data.labels))[[data.labels.index(str(row.label)) for row in data.train]]
    read = np.flatnonzero(np.isfinite(probabilities.max(1)))
    targets[read] += share * (probabilities[read] - targets[read])
    return targets


def _questions(
    config: TeachingConfig,
    data: TrainingData,
    unlabelled: Sequence[Example],
    vectors: WordVectors | None,
    max_tokens: int,
) -> tuple[list[Example], list[Example]]:
    """The unlabelled rows and the edits. None is a validation row, nor is made from one."""

    def shortened(text: str) -> str:
        """The teacher should label what the student will read."""
        is_long = len(text) > max_tokens and len(words.split(text)) > max_tokens
        return Sentence(text).part(0, max_tokens) if is_long else text

    held_out = HeldOut(data, max_tokens)
    free = [example for example in unlabelled if example.texts not in held_out]
    if left_out := len(unlabelled) - len(free):
        _logger.info(f"left out {left_out:,} unlabelled rows that the validation rows repeat")
    sources = [example for example in data.train if example.texts not in held_out]
    labelled, new = (
        dict.fromkeys(tuple(map(shortened, example.texts)) for example in part)
        for part in (sources, free)
    )
    made = (texts for texts in edits([*(labelled | new)], vectors) if texts not in held_out)
    if wanted := config.count_edits(data, len(free)):
        _logger.info(f"making up to {wanted:,} edits of the training texts")
    rows = [Example(texts) for texts in new if texts not in labelled]
    return rows, list(map(Example, itertools.islice(made, wanted)))


@contextlib.contextmanager
def _turn_at(path: Path) -> Iterator[None]:
    """Runs that share a file of answers take turns, so that only the first asks the teacher."""
    atomic.check_writable(path)
    lock = filelock.FileLock(path.with_name(f".{path.stem}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        _logger.info(f"{path}: waiting for another run, which is asking the same teacher")
        held = lock.acquire()
    with held:
        yield
