"""The settings that the training of every kind of model has. Each field is a flag of `train.py`."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from typing import ClassVar, NamedTuple, Self, TypeVar, cast

from dam_ibp.data.examples import PAIR
from dam_ibp.files.errors import InputError

T = TypeVar("T")

_FEWEST_STEPS = 300


class Setting(NamedTuple):
    """A field's help, and its values: `choices`, or numbers from `minimum` to `maximum`."""

    help: str
    choices: Collection[str]
    minimum: int
    maximum: float


def setting(
    default: T, help: str, *, choices: Collection[str] = (), minimum: int = 0, maximum: float = 1e30
) -> T:
    """A field of a `TrainingConfig`. Its annotation gives its flag's type."""
    described = Setting(help, choices, minimum, maximum)
    return cast(T, dataclasses.field(default=default, metadata={"setting": described}))


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    """A kind of model adds its own fields in a subclass, whose module imports no TensorFlow.

    A stored run goes on with the defaults of the fields that it lacks, so the default of a new
    field must change nothing.
    """

    # What a sweep may not vary, as all of its trials share the data and the starting point.
    fixed: ClassVar[tuple[str, ...]] = ("embeddings", "max_tokens")
    # What only the last fitting uses, so that a run may go on with other values.
    refitted: ClassVar[tuple[str, ...]] = ()
    # Whether the kind reads word vectors, texts of any length, and a teacher's targets.
    needs_vectors: ClassVar[bool] = True
    any_length: ClassVar[bool] = False
    can_be_taught: ClassVar[bool] = True

    embeddings: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        "A GloVe or word2vec text file, a Hugging Face model, or 'random'.",
    )
    max_tokens: int = setting(
        48,
        "Training cuts texts to this length, or to 512 if they are single texts and it is not set. "
        "Validation and verification never do.",
        minimum=1,
    )
    side: str = setting("premise", "The sentence of a pair that loses words.", choices=PAIR)

    steps: int | None = setting(
        None, "Steps in all, warm-up included. If not set, --epochs decides.", minimum=1
    )
    epochs: float = setting(
        10.0, f"Passes over the data if --steps is not set, but {_FEWEST_STEPS} steps at least."
    )
    batch_size: int = setting(128, "Examples in one step, over all devices.", minimum=1)
    learning_rate: float = setting(0.001, "Adam's learning rate.")
    decay_share: float = setting(
        0.4, "The rate falls to 0 over this last share of the main steps.", maximum=1
    )
    clip_norm: float = setting(5.0, "Gradients are clipped to this norm, or not at all if 0.")
    seed: int = setting(0, "The same seed, data and threads give the same model.")
    loss_weight: float = setting(0.3, "The weight of what --method adds to the loss.")
    phase_in_steps: int | None = setting(
        None, "The phase-in's length. Else --phase_in_share decides."
    )

    select_by: str = setting(
        "accuracy", "The validation figure that chooses the model.", choices=("accuracy",)
    )
    min_accuracy: float = setting(
        0.0, "Models and trials below this validation accuracy come last.", maximum=1
    )
    select_start: bool = setting(
        False, "The weights before the first step may be chosen too, so a run never ends worse."
    )
    validate_every: int = setting(
        1000, "Steps between validations, which are also checkpoints.", minimum=1
    )
    patience: int | None = setting(
        None, "Stop after so many validations without a gain, after the phase-in.", minimum=1
    )

    jit_compile: bool = setting(False, "Compile the training step with XLA.")
    strategy: str = setting(
        "default", "mirrored shares each batch among all GPUs.", choices=("default", "mirrored")
    )

    def __post_init__(self) -> None:
        for name, (_, choices, minimum, maximum) in self.settings().items():
            value = getattr(self, name)
            if choices and value not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}, not {value!r}.")
            if isinstance(value, int | float) and not minimum <= value <= maximum:
                raise InputError(f"--{name} must be from {minimum} to {maximum:g}, not {value}.")

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}

    def for_data(self, inputs: tuple[str, ...], classes: int, given: Collection[str]) -> Self:
        """Sets the defaults that depend on the data, for the settings that are not `given`."""
        return self

    def check(self, inputs: tuple[str, ...]) -> None:
        """Raises `InputError` for what can be seen to be wrong without TensorFlow."""
        if inputs != PAIR and self.side != "premise":
            raise InputError(f"--side={self.side} needs pairs, and these are single texts.")
        if self.jit_compile and self.strategy == "mirrored":
            raise InputError("Keras does not use XLA under --strategy=mirrored. Drop one of them.")

    def check_sweep(self) -> None:
        """Raises `InputError` if the loss weight has no effect."""

    def total_steps(self, examples: int) -> int:
        return self.steps or max(_FEWEST_STEPS, math.ceil(self.epochs * examples / self.batch_size))

    def stages(self, examples: int) -> Mapping[str, Self]:
        """Splits a run on so many examples into stages, each with its lengths set.

        Each stage starts from the best weights of the one before. The key is the folder of its
        checkpoint, and that of the last is "".
        """
        steps, phase_in = self.total_steps(examples), self.phase_in_steps or 0
        return {"": dataclasses.replace(self, steps=steps, phase_in_steps=phase_in)}

    @property
    def title(self) -> str:
        """What the progress lines call a stage with these settings."""
        return "training"

    @property
    def shown_figures(self) -> tuple[str, ...]:
        """The validation figures that mean something for such a stage. All are shares."""
        return tuple(dict.fromkeys(("accuracy", self.select_by)))
