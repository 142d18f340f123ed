"""The flags of `train.py`. Those of the kinds of model derive from their settings."""

import dataclasses
import typing
from pathlib import Path

from absl import flags

from dam_ibp.api.training import TrainingJob
from dam_ibp.cli import options
from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.files.errors import InputError
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.training.config import DEFAULT_KIND, KINDS, DataConfig, SweepConfig, split_settings

# With --teacher, these describe the teacher.
_OF_A_GUARD_TOO = ("probabilities", "reuse_answers")


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    flag = options.Definer(values)
    flag.text("model_dir", "Where the model, its checkpoint and its TensorBoard logs go.")
    flag.text("train_file", "Labelled pairs or single texts. It wins over --dataset.")
    flag.text("validation_file", "Examples that choose the model. Else a tenth is held out.")
    options.define_data_flags(values)
    flags.DEFINE_enum("kind", DEFAULT_KIND, list(KINDS), "The kind of model.", flag_values=values)
    for kind in KINDS.values():
        _define_settings(values, kind.config)

    flag = options.Definer(values, SweepConfig())
    flag.choice("sweep", ("grid", "hyperband"), "Tune the loss weight and phase-in length.")
    flag.words("sweep_loss_weights", "The loss weights to try.")
    flag.words("sweep_phase_in_steps", "The phase-in lengths to try. If not set, the run's own.")
    flag.count("hyperband_rounds", "Rounds of Hyperband; each keeps a third of the trials.")
    return values


def define_teaching(values: flags.FlagValues) -> None:
    """Only `train.py` has these, so that no other command can pass over a teacher in silence."""
    flag = options.Definer(values, TeachingConfig(teacher=""))
    flag.text("teacher", "A model that labels more examples: hf:NAME or py:MODULE:FUNCTION.")
    flag.text("unlabelled_file", "More texts or pairs, for the teacher to label.")
    flag.words("unlabelled_columns", "As --columns, for an --unlabelled_file with no header.")
    flag.count("edits", "How many edited examples the teacher labels. Else the data decides.", 0)
    flag.number("temperature", "Divides the teacher's logits, to soften its probabilities.")
    flag.number("teacher_share", "The teacher's part in the target of a labelled row, from 0 to 1.")
    flag.switch("teacher_bfloat16", "Run an hf: teacher in bfloat16, which a new CPU does sooner.")
    flag.text("answers_dir", "Keeps the teacher's answers, for runs to share. Else --model_dir.")
    flag.count("verify_student", "How many validation rows to verify the student on.", 0)
    flag.count("verify_teacher", "How many validation rows to verify the teacher on.", 0)


def read_teaching(values: flags.FlagValues) -> TeachingConfig | None:
    if not values.teacher:
        names = (field.name for field in dataclasses.fields(TeachingConfig))
        for name in names:
            if values[name].present and name not in _OF_A_GUARD_TOO:
                raise flags.Error(f"--{name} needs --teacher=hf:NAME or py:MODULE:FUNCTION.")
        return None
    if not KINDS[values.kind].config.can_be_taught:
        raise flags.Error(f"--kind={values.kind} cannot be taught. Drop it, or --teacher.")
    said = values.probabilities if values["probabilities"].present else None
    teaching = options.read(values, TeachingConfig, probabilities=said)
    try:
        teaching.check()
    except InputError as error:
        raise flags.Error(str(error)) from error
    return teaching


def _define_settings(values: flags.FlagValues, kind: type[TrainingConfig]) -> None:
    """A flag that several kinds share shows the first one's help, and takes each one's choices."""
    flag, types = options.Definer(values, kind()), typing.get_type_hints(kind)
    for name, setting in kind.settings().items():
        if name in values:
            continue
        own_type, *_ = typing.get_args(types[name]) or (types[name],)
        if setting.choices:
            each = (other.config.settings().get(name, setting).choices for other in KINDS.values())
            choices = list(dict.fromkeys(choice for some in each for choice in some))
            flag.choice(name, choices, setting.help)
        elif own_type is bool:
            flag.switch(name, setting.help)
        elif own_type is int:
            flag.count(name, setting.help, setting.minimum)
        elif own_type is float:
            flag.number(name, setting.help, setting.maximum)
        else:
            flag.text(name, setting.help)


def read(values: flags.FlagValues) -> tuple[DataConfig, TrainingConfig, SweepConfig]:
    try:
        weights = tuple(map(float, values.sweep_loss_weights))
        lengths = tuple(int(float(length)) for length in values.sweep_phase_in_steps)
    except (ValueError, OverflowError) as error:
        raise flags.Error(f"the values of a sweep must be numbers: {error}.") from error
    if not weights or not all(0 <= value < float("inf") for value in weights + lengths):
        raise flags.Error("a sweep needs one loss weight or more, and no negative values.")
    # A flag that is not given takes the default of the chosen kind.
    names = {name for kind in KINDS.values() for name in kind.config.settings()}
    given = {name: values[name].value for name in names if values[name].present}
    if "teacher" in values and values.teacher:
        given = {name: value for name, value in given.items() if name not in _OF_A_GUARD_TOO}
    try:
        _, config = split_settings({"kind": values.kind, **given})
    except InputError as error:
        raise flags.Error(str(error)) from error
    return (
        options.read(values, DataConfig, format=options.read(values, ExampleFormat)),
        config,
        SweepConfig(values.sweep, weights, lengths, values.hyperband_rounds),
    )


def read_job(values: flags.FlagValues) -> TrainingJob:
    """Of flags that `define_teaching` has been given too."""
    if not values.model_dir:
        raise flags.Error("--model_dir is required.")
    teaching, given = read_teaching(values), {name for name in values if values[name].present}
    return TrainingJob(Path(values.model_dir), *read(values), teaching, given, values.threads)
