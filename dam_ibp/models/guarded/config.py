"""The settings of `train.py --kind=guarded`."""

import dataclasses
from typing import ClassVar

from dam_ibp.files.errors import InputError
from dam_ibp.models import schemes
from dam_ibp.models.training_config import TrainingConfig, setting


@dataclasses.dataclass(frozen=True)
class GuardConfig(TrainingConfig):
    refitted: ClassVar[tuple[str, ...]] = (
        *("proved_share", "sharpness", "short_share"),
        *("probabilities", "min_error_share", "reuse_answers"),
    )
    can_be_taught: ClassVar[bool] = False

    model: str | None = setting(
        None, "The model to guard: hf:NAME_OR_FOLDER or py:MODULE:FUNCTION."
    )
    probabilities: bool | None = setting(
        None, "The function of --model=py: returns probabilities. --noprobabilities: logits."
    )
    reuse_answers: bool = setting(
        False, "Use the stored answers of a py: teacher or base model that has not changed."
    )
    min_error_share: float = setting(
        0.02, "Stop if the base model errs on less of the validation file, as if it knew it."
    )
    rate: float = setting(
        1.0, "How fast the ceiling falls: at 1, half the words leave half the odds.", maximum=100
    )
    proved_share: float = setting(
        0.95, "The share of the validation examples that the ceiling alone must prove.", maximum=1
    )
    sharpness: float = setting(
        1.5,
        "Spreads the ceilings: above 1, they rank better and are calibrated worse.",
        maximum=100,
    )
    short_share: float = setting(
        0.0, "Below the length of this share of texts, the ceiling falls twice as fast.", maximum=1
    )
    init_from: str | None = setting(None, "A guarded model whose evidence network is the start.")
    units: int = setting(128, "The width of the evidence network.", minimum=1)
    dropout: float = setting(0.1, "Dropout in the evidence network.", maximum=0.99)

    def check(self, inputs: tuple[str, ...]) -> None:
        super().check(inputs)
        if not schemes.is_external(self.model):
            raise InputError(
                "--model must name the model to guard, as hf:NAME_OR_FOLDER or py:MODULE:FUNCTION."
            )
        if self.probabilities and not str(self.model).startswith("py:"):
            raise InputError("--probabilities needs --model=py:MODULE:FUNCTION.")
        for name in ("rate", "proved_share"):
            if not getattr(self, name):
                raise InputError(f"--{name} must be above 0, or nothing would be proved.")

    def check_sweep(self) -> None:
        raise InputError("--kind=guarded has no loss weight to sweep.")

    @property
    def title(self) -> str:
        return "evidence"
