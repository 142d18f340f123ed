"""Makes the data of a taught run: the labelled rows, and model-labelled ones beside them."""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import filelock
import numpy as np
from scipy import special

from dam_ibp.data import words
from dam_ibp.data.examples import Example, hash_examples, noun
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models import manifest
from dam_ibp.models.external.answers import Answers
from dam_ibp.models.trainable import TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.teaching.edits import edits
from dam_ibp.teaching.sentence import Sentence
from dam_ibp.teaching.teacher import Teacher
from dam_ibp.teaching.unlabelled import HeldOut
from dam_ibp.training import checkpoint, run
from dam_ibp.training.config import open_trainable
from dam_ibp.training.data import open_vectors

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
            "min_teacher_probability": self.config.min_teacher_probability,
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
        "min_teacher_probability": config.min_teacher_probability,
    }
    vectors = _vectors_of_earlier_run(directory, identity)
    vectors = vectors or open_trainable(training).vectors
    vectors = vectors or open_vectors(training.embeddings, data.encoding)
    questions = _questions(config, data, unlabelled, vectors, training.max_tokens)

    folder = Path(config.answers_dir or directory)
    path = folder / f"answers-{teacher.model.fingerprint()[:16]}.npz"
    with _turn_at(path):
        answers = Answers(teacher.model, path, [*teacher.validation, *questions])
        logits = teacher.in_order(answers.logits(teacher.validation))
        answered = np.isfinite(logits.max(1))
        if not (validation := list(itertools.compress(teacher.validation, answered))):
            raise error_at(teacher.model.name, None, "gives no finite score on a validation row.")
        teacher.check_order(validation, logits[answered].argmax(1))
        taught = _labelled(questions, teacher.in_order(answers.logits(questions)), teacher, config)

    identity["set of model-labelled examples"] = hash_examples(taught)
    data = data._replace(train=[*data.train, *taught], identity=identity)
    return Lesson(config, teacher, data, len(taught), validation, logits[answered])


def _questions(
    config: TeachingConfig,
    data: TrainingData,
    unlabelled: Sequence[Example],
    vectors: WordVectors,
    max_tokens: int,
) -> list[Example]:
    """The unlabelled rows and the edits. None is a validation row, nor is made from one."""

    def shortened(text: str) -> str:
        """The teacher should label what the student will read."""
        is_long = len(text) > max_tokens and len(words.split(text)) > max_tokens
        return Sentence(text).first(max_tokens) if is_long else text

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
    rows = [texts for texts in new if texts not in labelled]
    return [Example(texts) for texts in (*rows, *itertools.islice(made, wanted))]


def _labelled(
    questions: Sequence[Example], logits: np.ndarray, teacher: Teacher, config: TeachingConfig
) -> list[Example]:
    """Those that the teacher is sure enough of. One that it cannot read has NaN, and is dropped."""
    with np.errstate(invalid="ignore"):
        probabilities = special.softmax(logits, 1)
    sure = probabilities.max(1) >= config.min_teacher_probability
    taught = [
        questions[at]._replace(label=teacher.labels[logits[at].argmax()])
        for at in np.flatnonzero(sure).tolist()
    ]
    if not questions:
        cause = "has nothing to label. Give it an --unlabelled_file, or more --edits."
        raise error_at(teacher.model.name, None, cause)
    limit = f"--min_teacher_probability={config.min_teacher_probability:g}"
    if not taught:
        cause = f"gives none of {len(questions):,} examples a label that reaches {limit}. Lower it."
        raise error_at(teacher.model.name, None, cause)
    _logger.info(
        f"adding {len(taught):,} model-labelled {noun(taught[0].inputs)}s; "
        f"{len(questions) - len(taught):,} more did not reach {limit}"
    )
    return taught


def _vectors_of_earlier_run(directory: Path, identity: Mapping[str, object]) -> WordVectors | None:
    """Refuses a directory that training would refuse, before the teacher spends an hour."""
    if not ((directory / manifest.FILENAME).exists() or any(directory.rglob(checkpoint.FILENAME))):
        return None
    if not (directory / "run.json").exists():
        raise error_at(directory, None, "holds other models. Choose a new --model_dir.")
    record = run.FORMAT.read(directory / "run.json")
    before, now = record["settings"], json.loads(json.dumps(identity))
    if changed := [name for name in now if before.get(name) != now[name]]:
        named = ", ".join(name if " " in name else f"--{name}" for name in changed)
        cause = f"holds a run that differs in: {named}. Restore that, or choose a new --model_dir."
        raise error_at(directory, None, cause)
    return load_vectors(directory / "vectors", str(record["vectors"]))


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
