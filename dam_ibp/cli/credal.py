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
from dam_ibp.files.atomic import check_writable, find_overwrite, write_json, write_text
from dam_ibp.report.plain_text import plain

if TYPE_CHECKING:
    from dam_ibp.credal.tables.case_file import Source


def main(argv: Sequence[str] | None = None) -> int:
    values = credal_flags.define()
    actions = {"fit": _fit, "score": _score, "evaluate": _evaluate}
    return command.run(
        __doc__, values, lambda words: actions[credal_flags.check(values, words)](values), argv
    )


def _fit(values: flags.FlagValues) -> None:
    from dam_ibp.credal.automation.plan import Plan
    from dam_ibp.credal.fit_file import FitConfig, fit_file
    from dam_ibp.credal.model_dir import Roles, model_files
    from dam_ibp.credal.tables.columns import CATEGORICAL, CONTINUOUS, KINDS

    for path in model_files(Path(values.model_dir)):
        if find_overwrite({"--model_dir": path}, {"the input": [values.input]}):
            raise flags.Error(f"--model_dir={values.model_dir} would overwrite the input.")
    given = {name: values[name].value for name in credal_flags.CLASSIFIER}
    config = FitConfig(
        roles=Roles(values.label, values.id_column, values.expert_column, values.time_column),
        plan=Plan(
            target_accuracy=values.target_accuracy,
            max_missed=credal_flags.by_class(values, "max_missed", "share", 1),
            confidence=values.confidence,
            threshold_by=values.threshold_by,
            holdout=values.holdout,
            count_copies=values.count_copies,
            seed=values.seed,
        ),
        drop=tuple(values.drop),
        types=dict.fromkeys(values.categorical, CATEGORICAL)
        | dict.fromkeys(values.continuous, CONTINUOUS),
        costs=credal_flags.by_class(values, "costs", "cost", 1e100),
        parameters={name: value for name, value in given.items() if value is not None},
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


def _evaluate(values: flags.FlagValues) -> int:
    from dam_ibp.credal.automation.promise_checks import BROKEN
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
        write_json(values.summary, summary)
    if values.report:
        write_text(values.report, render_report(summary))
    _say(*credal_text.describe_summary(summary), *credal_text.explain_no_automation(model))
    broken = any(promise["verdict"] == BROKEN for promise in summary["promises"])
    return command.GATE_MISSED if broken else 0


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
    from dam_ibp.credal.model_dir import model_files

    outputs = {f"--{name}": values[name].value for name in names}
    inputs = {
        "the input": [Path(path) for path in (values.input, values.past) if path],
        "the model": model_files(Path(values.model_dir)),
        "a flagfile": values.flagfile,
    }
    if clash := find_overwrite(outputs, inputs):
        raise flags.Error(clash)
    for path in filter(None, outputs.values()):
        check_writable(path)


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))
