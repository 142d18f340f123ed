"""What defines a training run. `cli/train_flags.py` describes each field."""

import dataclasses
import math

from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.files.errors import InputError

METHODS = (
    "standard",
    "augmentation",
    "adversarial_random",
    "adversarial_beam",
    "entropy",
    "ibp",
    "worst_deletions",
)

_IBP_PHASE_IN_SHARE = 4 / 7
_FEWEST_STEPS = 300


@dataclasses.dataclass(frozen=True)
class DataConfig:
    dataset: str | None = None
    data_dir: str | None = None
    train_file: str | None = None
    validation_file: str | None = None
    format: ExampleFormat = dataclasses.field(default_factory=ExampleFormat)


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    embeddings: str = "sentence-transformers/all-MiniLM-L6-v2"
    init_from: str | None = None
    units: int = 200
    dropout: float = 0.15
    late_dropout: float = 0.0
    max_tokens: int = 48

    steps: int | None = None
    epochs: float = 10.0
    warmup_steps: int | None = None
    warmup_share: float = 11 / 18
    batch_size: int = 128
    learning_rate: float = 0.001
    decay_share: float = 0.4
    seed: int = 0

    method: str = "standard"
    loss_weight: float = 0.3
    side: str = "premise"
    max_deletions: int | None = None
    hinge: str = "log_odds"
    margin: float = 0.02
    bound: str = "ibp"
    fold: bool = True
    phase_in: str = "geometric"
    phase_in_steps: int | None = None
    phase_in_share: float | None = None
    attack_pairs: int | None = None
    width_weight: float = 0.0

    select_by: str = "verified_accuracy"
    min_accuracy: float = 0.0
    validate_every: int = 1000
    patience: int | None = None

    jit_compile: bool = False
    strategy: str = "default"

    def stages(self, pairs: int) -> tuple["TrainingConfig | None", "TrainingConfig"]:
        """Splits a run on so many pairs into its warm-up, if any, and the rest; all lengths set.

        A warm-up is an ordinary standard run. So training from it in a second command, with
        `init_from`, gives the same model as one command does.
        """
        steps = self.steps or max(_FEWEST_STEPS, math.ceil(self.epochs * pairs / self.batch_size))
        warmup = (
            round(steps * self.warmup_share) if self.warmup_steps is None else self.warmup_steps
        )
        if self.init_from or self.method == "standard":
            warmup = 0
        elif self.warmup_steps is None:
            warmup = min(warmup, steps - 1)
        if warmup >= steps:
            raise InputError(f"--warmup_steps={warmup} leaves none of the {steps} steps to train.")
        steps -= warmup
        phase_in = self.phase_in_steps
        if phase_in is None:
            usual = _IBP_PHASE_IN_SHARE if self.method == "ibp" else 0
            phase_in = round(
                steps * (usual if self.phase_in_share is None else self.phase_in_share)
            )
        if phase_in > steps:
            raise InputError(f"a phase-in of {phase_in} steps does not end within {steps} steps.")
        main = dataclasses.replace(self, steps=steps, warmup_steps=0, phase_in_steps=phase_in)
        if not warmup:
            return None, main
        standard = dataclasses.replace(
            main, method="standard", select_by="accuracy", decay_share=TrainingConfig.decay_share
        )
        return dataclasses.replace(standard, steps=warmup, phase_in_steps=0), main


@dataclasses.dataclass(frozen=True)
class SweepConfig:
    sweep: str | None = None
    sweep_loss_weights: tuple[float, ...] = (0.01, 0.1, 1.0, 10.0, 100.0)
    sweep_phase_in_steps: tuple[int, ...] = ()
    hyperband_rounds: int = 3
