"""The settings of teaching. Each field is a flag of `train.py`."""

import dataclasses

from dam_ibp.data.examples import SINGLE
from dam_ibp.files.errors import InputError
from dam_ibp.models import schemes
from dam_ibp.models.trainable import TrainingData

# A phrase is short, and so costs the teacher little.
_EDITS_A_PAIR, _PHRASES_A_TEXT = 2, 6
_MAX_USUAL_EDITS = 100_000


@dataclasses.dataclass(frozen=True)
class TeachingConfig:
    teacher: str
    probabilities: bool | None = None
    unlabelled_file: str | None = None
    unlabelled_columns: tuple[str, ...] = ()
    edits: int | None = None
    temperature: float = 2.0
    teacher_share: float = 0.0
    teacher_bfloat16: bool = False
    answers_dir: str | None = None
    reuse_answers: bool = False
    verify_student: int = 1000
    verify_teacher: int = 50

    def check(self) -> None:
        if not schemes.is_external(self.teacher):
            raise InputError(
                f"--teacher must be hf:NAME_OR_FOLDER or py:MODULE:FUNCTION, not {self.teacher!r}."
            )
        if self.probabilities and not self.teacher.startswith("py:"):
            raise InputError("--probabilities needs --teacher=py:MODULE:FUNCTION.")
        if self.teacher_bfloat16 and not self.teacher.startswith("hf:"):
            raise InputError("--teacher_bfloat16 needs --teacher=hf:NAME_OR_FOLDER.")
        if not self.temperature > 0:
            raise InputError(f"--temperature must be above 0, not {self.temperature:g}.")
        if not 0 <= self.teacher_share <= 1:
            raise InputError(f"--teacher_share must be from 0 to 1, not {self.teacher_share:g}.")
        if self.unlabelled_columns and not self.unlabelled_file:
            raise InputError("--unlabelled_columns needs --unlabelled_file.")

    def count_edits(self, data: TrainingData, unlabelled: int) -> int:
        if self.edits is not None:
            return self.edits
        each = _PHRASES_A_TEXT if data.inputs == SINGLE else _EDITS_A_PAIR
        return min(each * (len(data.train) + unlabelled), _MAX_USUAL_EDITS)
