"""The flags of `dam-ibp-credal`, and which of its commands take each."""

from collections.abc import Callable, Hashable
from typing import Any

from absl import flags

from dam_ibp.credal.automation.plan import RANKINGS, Plan
from dam_ibp.credal.learn.settings import Settings
from dam_ibp.files.errors import InputError

_SHARED = (
    *("input", "model_dir", "id_column", "skip_bad_rows"),
    *("encoding", "columns", "decimal", "date_order"),
)
CLASSIFIER = ("leaves", "gaussian_radius", "tuning_steps", "penalty")
PROMISES = (
    *("target_accuracy", "max_missed", "confidence"),
    *("threshold_by", "time_column", "count_copies"),
)
REQUIRED = {
    "fit": ("input", "label", "model_dir"),
    "score": ("model_dir", "input", "output"),
    "evaluate": ("model_dir", "input"),
}
ACCEPTED = {
    "fit": (
        *_SHARED,
        *("label", "expert_column", "drop", "categorical", "continuous", "missing", "costs"),
        *("letter_case", "holdout", "seed", *PROMISES, *CLASSIFIER),
    ),
    "score": (*_SHARED, "output", "epsilon"),
    "evaluate": (*_SHARED, "label", "expert_column", "past", "summary", "report"),
}


def define() -> flags.FlagValues:
    values = flags.FlagValues()

    def add(define_flag: Callable, name: str, default: object, text: str, **limits: object) -> None:
        commands = ", ".join(command for command, names in ACCEPTED.items() if name in names)
        define_flag(name, default, help=f"{text} [{commands}]", flag_values=values, **limits)

    def choose(name: str, default: str | None, choices: tuple[str, ...], text: str) -> None:
        add(flags.DEFINE_enum, name, default, text, enum_values=choices)

    text, items = flags.DEFINE_string, flags.DEFINE_list
    number, integer = flags.DEFINE_float, flags.DEFINE_integer
    add(text, "input", None, "A table: CSV, TSV, JSON, Parquet or .xlsx.")
    add(text, "model_dir", None, "Where the model is kept.")
    add(text, "label", None, "The column with each case's true class.")
    add(text, "id_column", None, "A column to carry to the outputs. It is not learnt from.")
    add(text, "expert_column", None, "A column with an expert's decisions, to compare with.")
    add(text, "time_column", None, "Dates or numbers: the latest rows are held out. Not learnt.")
    add(flags.DEFINE_bool, "skip_bad_rows", False, "Count and leave out rows that cannot be read.")
    add(text, "encoding", None, "Of a text file, such as cp1252. Detected, if not set.")
    add(items, "columns", [], "The names of the columns, in order, for an input with no header.")
    choose("decimal", None, ("point", "comma"), "The decimal mark, where 1,234 is in doubt.")
    choose("date_order", None, ("dmy", "mdy"), "Day or month first, where 01/02/2024 is in doubt.")
    choose("letter_case", None, ("match", "ignore"), "Whether AAA and Aaa differ, if in doubt.")
    add(items, "drop", [], "Columns to leave out.")
    add(items, "categorical", [], "Columns that are categories, even if they look like numbers.")
    add(items, "continuous", [], "Columns that are numbers, even if they look like ids.")
    add(items, "missing", "?,NA,N/A,#N/A,NaN,null", "Cells that mean no value, as a blank does.")
    add(items, "costs", [], "CLASS:COST, the cost of getting a case of that class wrong; else 1.")
    for name, define_flag, meaning in (
        ("target_accuracy", number, "How often the rows automated as a class must be right."),
        ("confidence", number, "How sure it must be that all the promises hold."),
        ("holdout", number, "The share of rows kept back to test them. 0 automates none."),
        ("count_copies", flags.DEFINE_bool, "Identical rows are separate cases: count each."),
        ("seed", integer, "Seeds the hold-out and the choice of splits."),
    ):
        add(define_flag, name, getattr(Plan, name), meaning)
    add(items, "max_missed", [], "CLASS:SHARE that may be automated as another; else 1 - target.")
    choose("threshold_by", Plan.threshold_by, RANKINGS, "What ranks the rows.")
    choose("leaves", None, ("histogram", "gaussian"), "How numbers are modelled; else histogram.")
    add(number, "gaussian_radius", None, "How many standard deviations a mean may shift.")
    add(integer, "tuning_steps", None, "The most steps of tuning the weights. 0 turns it off.")
    add(number, "penalty", None, "How firmly tuning holds the weights. Raise it for small tables.")
    add(text, "output", None, "The CSV file to write.")
    add(number, "epsilon", None, "For credal_set; else the lowest robustness threshold, or 0.01.")
    add(text, "past", None, "The file that fit was given, to compare with gradient boosting.")
    add(text, "summary", None, "A JSON file for the figures.")
    add(text, "report", None, "An HTML file for the report.")
    return values


def check(values: flags.FlagValues, words: list[str]) -> str:
    """Returns the command that `words` names, once the flags are known to suit it."""
    if len(words) != 1 or words[0] not in ACCEPTED:
        found = " ".join(words) or "nothing"
        raise flags.Error(f"give one command: fit, score or evaluate, not {found}. See --help.")
    command = words[0]
    for name in values:
        if values[name].present and name not in ACCEPTED[command]:
            raise flags.Error(f"{command} does not take --{name}.")
    for name in REQUIRED[command]:
        if not values[name].value:
            raise flags.Error(f"{command} needs --{name}.")
    if values.epsilon is not None and not 0 <= values.epsilon <= 1:
        raise flags.Error(f"--epsilon must be from 0 to 1, not {values.epsilon}.")
    if values.gaussian_radius and values.leaves != "gaussian":
        raise flags.Error("--gaussian_radius needs --leaves=gaussian.")
    for name in ("target_accuracy", "threshold_by", "max_missed"):
        if values[name].present and not values.holdout:
            raise flags.Error(f"--{name} needs held-out rows, and --holdout is 0.")
    if both := set(values.categorical) & set(values.continuous):
        raise flags.Error(f'"{min(both)}" is in both --categorical and --continuous.')
    return command


def read_fit(values: flags.FlagValues) -> tuple[Plan, dict[str, object]]:
    """Returns the plan, and the classifier's parameters. Each checks its own ranges."""
    names = ("target_accuracy", "confidence", "threshold_by", "holdout", "count_copies", "seed")
    flagged: dict[str, Any] = {name: values[name].value for name in (*CLASSIFIER, *names)}
    given = {name: flagged[name] for name in CLASSIFIER if flagged[name] is not None}
    try:
        Settings(**given).check()
        shares = by_class(values, "max_missed", "share")
        return Plan(max_missed=shares, **{name: flagged[name] for name in names}), given
    except InputError as error:
        raise flags.Error(f"--{error}") from None


def by_class(values: flags.FlagValues, flag: str, noun: str) -> dict[Hashable, float]:
    """Reads a list of CLASS:NUMBER."""
    parsed: dict[Hashable, float] = {}
    for item in values[flag].value or ():
        name, _, number = item.rpartition(":")
        try:
            parsed[name] = float(number)
        except ValueError:
            parsed[name] = 0.0
        if not name or not 1e-100 <= parsed[name] <= 1e100:
            cause = f'takes CLASS:{noun.upper()}, with a {noun} above 0, not "{item}".'
            raise flags.Error(f"--{flag} {cause}")
    return parsed
