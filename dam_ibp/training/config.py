"""What defines a run, apart from its kind's own settings. This needs no TensorFlow."""

import dataclasses
import math
import os
import pkgutil
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.guarded.config import GuardConfig
from dam_ibp.models.ngram.training.config import NgramConfig
from dam_ibp.models.trainable import Trainable, TrainingData
from dam_ibp.models.training_config import TrainingConfig

T = TypeVar("T")


class Kind(NamedTuple):
    """A kind of model that can be trained: a value of `--kind`.

    Attributes:
        config: its settings. Each field is a flag.
        trainable: its `Trainable`, as MODULE:NAME, so that flags are checked without TensorFlow.
        files: what it writes beside `model.json`. A user's own file of such a name stops a run.
    """

    config: type[TrainingConfig]
    trainable: str
    files: tuple[str, ...] = ("model.keras",)


HYPERBAND_FACTOR = 3

DEFAULT_KIND = "dam"
KINDS: Mapping[str, Kind] = {
    "dam": Kind(DamConfig, "dam_ibp.models.dam.training.trainable:DamTrainable"),
    "guarded": Kind(
        GuardConfig,
        "dam_ibp.models.guarded.training:GuardTrainable",
        ("model.keras", "base_logits.npz"),
    ),
    "ngram": Kind(
        NgramConfig, "dam_ibp.models.ngram.training.trainable:NgramTrainable", ("ngram.npz",)
    ),
}


def kind_of(config: TrainingConfig) -> Kind:
    return next(kind for kind in KINDS.values() if isinstance(config, kind.config))


def open_trainable(config: TrainingConfig) -> Trainable:
    """Imports the training code of the config's kind, and loads what the run starts from."""
    trainable: Trainable = pkgutil.resolve_name(kind_of(config).trainable)(config)
    return trainable


@dataclasses.dataclass(frozen=True)
class DataConfig:
    dataset: str | None = None
    data_dir: str | None = None
    train_file: str | None = None
    validation_file: str | None = None
    format: ExampleFormat = dataclasses.field(default_factory=ExampleFormat)


@dataclasses.dataclass(frozen=True)
class SweepConfig:
    sweep: str | None = None
    sweep_loss_weights: tuple[float, ...] = (0.01, 0.1, 1.0, 10.0, 100.0)
    sweep_phase_in_steps: tuple[int, ...] = ()
    hyperband_rounds: int = 3

    @property
    def trials(self) -> int:
        """How many models are trained."""
        if self.sweep == "hyperband":
            rounds = self.hyperband_rounds
            return sum(math.ceil(rounds * HYPERBAND_FACTOR**n / (n + 1)) for n in range(rounds))
        grid = len(set(self.sweep_loss_weights)) * max(len(set(self.sweep_phase_in_steps)), 1)
        return grid if self.sweep else 1

    def check(self, config: TrainingConfig, examples: int) -> None:
        config.check_sweep()
        weights = self.sweep_loss_weights
        if self.sweep == "hyperband" and not 0 < min(weights) < max(weights):
            raise InputError(
                "hyperband samples between two different, positive --sweep_loss_weights."
            )
        if self.sweep_phase_in_steps:
            longest = dataclasses.replace(config, phase_in_steps=max(self.sweep_phase_in_steps))
            check_phase_in(longest, examples, "sweep_phase_in_steps")


def check(config: TrainingConfig, data: TrainingData) -> None:
    """Raises `InputError` unless these settings can train on this data."""
    config.check(data.inputs)
    check_phase_in(config, len(data.train), "phase_in_steps")


def check_phase_in(config: TrainingConfig, examples: int, flag: str) -> None:
    last = config.stages(examples)[""]
    if (last.phase_in_steps or 0) > (last.steps or 0):
        raise InputError(
            f"a phase-in of {last.phase_in_steps} steps does not end within the {last.steps} steps "
            f"of the last stage. Lower --{flag}, or raise --steps."
        )


def split_settings(settings: Mapping[str, object]) -> tuple[DataConfig, TrainingConfig]:
    """Sorts settings, given by the names of their flags, into those of the data and of the kind."""
    left = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in settings.items()
    }
    kind = str(left.pop("kind", DEFAULT_KIND))
    if kind not in KINDS:
        raise InputError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}.")

    def take(config: type[T]) -> T:
        names = left.keys() & (field.name for field in dataclasses.fields(config))  # type: ignore[arg-type]
        given = {name: left.pop(name) for name in names}
        return config(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})

    data = dataclasses.replace(take(DataConfig), format=take(ExampleFormat))
    config = take(KINDS[kind].config)
    if left:
        raise InputError(f"--{min(left)} is not a setting of --kind={kind}.")
    return data, config
