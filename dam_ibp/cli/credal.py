"""Finds the rows of a table that are safe to decide automatically.

  dam-ibp-credal fit --input=F --label=COLUMN --model_dir=DIR [--drop=A,B] [--target_accuracy=0.94]
  dam-ibp-credal score --model_dir=DIR --input=F --output=OUT.csv [--epsilon=E] [--id_column=COLUMN]
  dam-ibp-credal evaluate --model_dir=DIR --input=F [--summary=OUT.json] [--report=OUT.html]

fit learns a sum-product network, and on held-out rows the robustness at which it reaches the
target (or the probability, with --threshold_by=probability). score gives each new row a prediction,
its robustness, and whether to automate it. evaluate measures the model on labelled rows, beside
gradient boosting.
"""

# The commands import the library themselves, so that --help and a wrong flag answer at once.

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from dam_ibp.cli import command, credal_flags
from dam_ibp.files.atomic import check_writable, find_overwrite, write_json, write_text
from dam_ibp.report.plain_text import plain

if TYPE_CHECKING:
    from dam_ibp.credal.automation import Threshold
    from dam_ibp.credal.cases import Source


def main(argv: Sequence[str] | None = None) -> int:
    values = credal_flags.define()
    actions = {"fit": _fit, "score": _score, "evaluate": _evaluate}
    return command.run(
        __doc__, values, lambda words: actions[credal_flags.check(values, words)](values), argv
    )


def _fit(values: flags.FlagValues) -> None:
    from dam_ibp.credal.columns import CATEGORICAL, CONTINUOUS, KINDS
    from dam_ibp.credal.fitting import FitConfig, fit_file
    from dam_ibp.credal.model_dir import Roles, model_files

    for path in model_files(Path(values.model_dir)):
        if find_overwrite({"--model_dir": path}, {"the input": [values.input]}):
            raise flags.Error(f"--model_dir={values.model_dir} would overwrite the input.")
    given = {name: values[name].value for name in credal_flags.CLASSIFIER}
    config = FitConfig(
        roles=Roles(values.label, values.id_column, values.expert_column),
        drop=tuple(values.drop),
        types=dict.fromkeys(values.categorical, CATEGORICAL)
        | dict.fromkeys(values.continuous, CONTINUOUS),
        costs=credal_flags.costs(values),
        target_accuracy=values.target_accuracy,
        confidence=values.confidence,
        holdout=values.holdout,
        seed=values.seed,
        parameters={name: value for name, value in given.items() if value is not None},
        threshold_by=values.threshold_by,
    )
    model = fit_file(_source(values, values.missing), Path(values.model_dir), config)
    _say(f"Classes: {', '.join(model.classifier.classes_)}")
    for kind in KINDS:
        if names := [
            column.name + f" ({column.unit})" * bool(column.unit)
            for column in model.classifier.columns_
            if column.kind == kind
        ]:
            more = f" and {len(names) - 30:,} more" * (len(names) > 30)
            _say(f"{kind.capitalize()}: {', '.join(names[:30])}{more}")
    _say(*_describe_threshold(model.threshold), f"Saved in {values.model_dir}.")


def _score(values: flags.FlagValues) -> None:
    from dam_ibp.credal.model_dir import read_model
    from dam_ibp.credal.scoring import score_file

    _check_outputs(values, "output")
    model = read_model(Path(values.model_dir))
    source = _source(values, model.missing)
    counts = score_file(model, source, Path(values.output), values.epsilon, values.id_column)
    _say(f"Rows scored: {counts.scored:,}. To automate: {counts.automated:,}.")
    if model.threshold is None or model.threshold.level is None:
        _say(*_describe_threshold(model.threshold))


def _evaluate(values: flags.FlagValues) -> None:
    from dam_ibp.credal.evaluation import evaluate_file
    from dam_ibp.credal.model_dir import Roles, read_model
    from dam_ibp.report.credal import render_report

    _check_outputs(values, "summary", "report")
    model = read_model(Path(values.model_dir))
    source = _source(values, model.missing)
    roles = Roles(values.label, values.id_column, values.expert_column)
    summary = evaluate_file(Path(values.model_dir), model, source, roles)
    if values.summary:
        write_json(values.summary, summary)
    if values.report:
        write_text(values.report, render_report(summary))
    _say(*_describe_summary(summary))


def _source(values: flags.FlagValues, missing: Sequence[str]) -> "Source":
    from dam_ibp.credal.cases import Source

    return Source(
        Path(values.input),
        tuple(missing),
        values.skip_bad_rows,
        values.encoding,
        values.decimal,
        values.date_order,
    )


def _check_outputs(values: flags.FlagValues, *names: str) -> None:
    from dam_ibp.credal.model_dir import model_files

    outputs = {f"--{name}": values[name].value for name in names}
    inputs = {
        "the input": [Path(values.input)],
        "the model": model_files(Path(values.model_dir)),
        "a flagfile": values.flagfile,
    }
    if clash := find_overwrite(outputs, inputs):
        raise flags.Error(clash)
    for path in filter(None, outputs.values()):
        check_writable(path)


def _describe_threshold(threshold: "Threshold | None") -> list[str]:
    if threshold is None:
        return ["No row is automated, as none was held out to choose a threshold."]
    surest = "most robust" if threshold.by == "robustness" else "most probable"
    evidence = (
        f"Of {threshold.held_out:,} held-out rows, the {threshold.selected:,} {surest} had "
        f"{threshold.correct:,} right: at least {threshold.accuracy_bound:.1%}, "
        f"with {threshold.confidence * 100:g}% confidence."
    )
    if threshold.level is None:
        return [
            f"No row is automated: no threshold is shown to reach {threshold.target_accuracy:.1%}.",
            *[evidence] * bool(threshold.selected),
            "Fit again with more rows, or a lower --target_accuracy.",
        ]
    return [f"Rows with {threshold.by} {threshold.level:.6f} or more are automated.", evidence]


def _describe_summary(summary: Mapping[str, Any]) -> list[str]:
    def line(title: str, *figures: float | None) -> str:
        cells = ("-" if figure is None else f"{figure:.3f}" for figure in figures)
        return f"{title:<28.28}" + "".join(f"{cell:>10}" for cell in cells)

    lines = [
        f"{summary['rows']:,} rows".ljust(28) + "   network  boosting",
        line("accuracy", summary["accuracy"], summary["boosting_accuracy"]),
        line("ROC AUC", summary["roc_auc"], summary["boosting_roc_auc"]),
        line("AUAC by probability", summary["auac_probability"], summary["auac_boosting"]),
        line("AUAC by robustness", summary["auac_robustness"]),
        *(
            line(f"recall of {name}", figures["recall"], figures["boosting_recall"])
            for name, figures in summary["classes"].items()
        ),
        line("share automated", summary["automated"] / summary["rows"]),
    ]
    if summary["automated"]:
        lines.append(
            line("  accuracy on them", summary["automated_correct"] / summary["automated"])
        )
        if summary["expert"]:
            lines.append(line("  the expert's on them", summary["expert"]["accuracy_on_automated"]))
    for kind in ("unlabelled", "skipped"):
        if count := summary[f"{kind}_rows"]:
            lines.append(f"Rows left out as {kind}: {count:,}.")
    return lines


def _say(*lines: str) -> None:
    print(*map(plain, lines), sep="\n")
