"""Finds the rows of a table that are safe to decide automatically.

  dam-ibp-credal fit --input=F --label=COLUMN --model_dir=DIR [--target_accuracy=0.94]
      [--max_missed=CLASS:SHARE] [--time_column=COLUMN] [--drop=A,B]
  dam-ibp-credal score --model_dir=DIR --input=F --output=OUT.csv [--epsilon=E] [--id_column=COLUMN]
  dam-ibp-credal evaluate --model_dir=DIR --input=F [--past=F]
      [--summary=OUT.json] [--report=OUT.html]

fit learns a sum-product network, and a threshold for each class with two promises: the rows
automated as the class reach the target, and few of its own rows are automated as another. score
gives each new row a prediction, its robustness, and whether to automate it. evaluate checks the
promises on labelled rows, and exits with 3 if one is broken.
"""

# The commands import the library themselves, so that --help and a wrong flag answer at once.

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from dam_ibp.cli import command, credal_flags, credal_text
from dam_ibp.files import atomic
from dam_ibp.report.plain_text import plain

if TYPE_CHECKING:
    from dam_ibp.credal.tables.case_file import Source


def main(argv: Sequence[str] | None = None) -> int:
    values = credal_flags.define()
    actions = {"fit": _fit, "score": _score, "evaluate": _evaluate}

    def act(words: list[str]) -> int | None:
        name = credal_flags.check(values, words)
        with atomic.as_private_as(values.input, values.past):
            return actions[name](values)

    return command.run(__doc__, values, act, argv)


def _fit(values: flags.FlagValues) -> None:
    plan, parameters = credal_flags.read_fit(values)

    from dam_ibp.credal.fit_file import FitConfig, fit_file
    from dam_ibp.credal.model_dir import MODEL_FILE, Roles
    from dam_ibp.credal.tables.columns import CATEGORICAL, CONTINUOUS, KINDS

    model_file = Path(values.model_dir, MODEL_FILE)
    if atomic.find_overwrite({"--model_dir": model_file}, {"the input": [values.input]}):
        raise flags.Error(f"--model_dir={values.model_dir} would overwrite the input.")
    config = FitConfig(
        roles=Roles(values.label, values.id_column, values.expert_column, values.time_column),
        plan=plan,
        drop=tuple(values.drop),
        types=dict.fromkeys(values.categorical, CATEGORICAL)
        | dict.fromkeys(values.continuous, CONTINUOUS),
        costs=credal_flags.by_class(values, "costs", "cost"),
        parameters=parameters,
        match_case=values.letter_case and values.letter_case == "match",
        missing_given=bool(values["missing"].present),
    )
    model = fit_file(_source(values, values.input, values.missing), Path(values.model_dir), config)
    _say(f"Classes: {', '.join(model.class_names)}")
    for kind in KINDS:
        if names := [
            column.name + f" ({column.unit})" * bool(column.unit)
            for column in model.automation.classifier.columns_
            if column.kind == kind
        ]:
            more = f" and {len(names) - 30:,} more" * (len(names) > 30)
            _say(f"{kind.capitalize()}: {', '.join(names[:30])}{more}")
    _say(*credal_text.describe_promises(model), f"Saved in {values.model_dir}.")


def _score(values: flags.FlagValues) -> None:
    from dam_ibp.credal.model_dir import read_model
    from dam_ibp.credal.score_file import score_file

    _check_outputs(values, "output")
    model = read_model(Path(values.model_dir))
    source = _source(values, values.input, model.missing)
    counts = score_file(model, source, Path(values.output), values.epsilon, values.id_column)
    _say(f"Rows scored: {counts.total():,}. To automate: {counts['']:,}.")
    _say(*credal_text.describe_held(counts), *credal_text.explain_no_automation(model))
    if counts[""]:
        _say(model.automation.condition)


def _evaluate(values: flags.FlagValues) -> int:
    from dam_ibp.credal.automation.promise_checks import any_broken
    from dam_ibp.credal.evaluate_file import evaluate_file
    from dam_ibp.credal.model_dir import Roles, read_model
    from dam_ibp.report.credal import render_report

    _check_outputs(values, "summary", "report")
    model = read_model(Path(values.model_dir))
    source = _source(values, values.input, model.missing)
    past = _source(values, values.past, model.missing) if values.past else None
    roles = Roles(values.label, values.id_column, values.expert_column)
    summary = evaluate_file(Path(values.model_dir), model, source, roles, past)
    if values.summary:
        atomic.write_json(values.summary, summary)
    if values.report:
        atomic.write_text(values.report, render_report(summary))
    _say(*credal_text.describe_summary(summary), *credal_text.explain_no_automation(model))
    return command.GATE_MISSED if any_broken(summary["promises"]) else 0


def _source(values: flags.FlagValues, path: str, missing: Sequence[str]) -> "Source":
    from dam_ibp.credal.tables.case_file import Source

    return Source(
        Path(path),
        tuple(missing),
        values.skip_bad_rows,
        values.encoding,
        values.decimal,
        values.date_order,
        tuple(values.columns),
    )


def _check_outputs(values: flags.FlagValues, *names: str) -> None:
    from dam_ibp.credal.model_dir import MODEL_FILE

    outputs = {f"--{name}": values[name].value for name in names}
    inputs = {
        "the input": [Path(path) for path in (values.input, values.past) if path],
        "the model": [Path(values.model_dir, MODEL_FILE)],
        "a flagfile": values.flagfile,
    }
    if clash := atomic.find_overwrite(outputs, inputs):
        raise flags.Error(clash)
    for path in filter(None, outputs.values()):
        atomic.check_writable(path)


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))
