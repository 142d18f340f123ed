"""Compares the credal classifier with gradient boosting on public tables, under the same promises.

    DAM_IBP_DATA=DIR python benchmarks/credal_accuracy.py [--figure=OUT.svg] [-- FIT_FLAGS]

Each table has one set of new rows. Each seed draws another hold-out from the past rows, and runs
the `fit` and `evaluate` commands.
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from dam_ibp.cli.credal import main as credal
from dam_ibp.report.credal import draw_curves
from dam_ibp.report.page import plot_style

# The file, its label, and further flags for `fit`.
CASES = {
    "fraud_1996": ("fraud_oracle", "FraudFound_P", []),
    "fraud_1996_by_time": ("fraud_oracle", "FraudFound_P", ["--time_column=Year"]),
    "fraud_random": ("fraud_oracle", "FraudFound_P", []),
    "adult": ("adult", "income", []),
    "german_credit": ("german_credit", "credit_risk", []),
    "german_credit_80": ("german_credit", "credit_risk", ["--target_accuracy=0.8"]),
}
DRAWN = ("german_credit", "fraud_random", "adult")


def past_and_new(case: str) -> list[pd.DataFrame]:
    name, label, _ = CASES[case]
    path = Path(os.environ["DAM_IBP_DATA"], "tabular", f"{name}.csv")
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if case.startswith("fraud_1996"):
        return [table[table.Year != "1996"], table[table.Year == "1996"]]
    if case == "adult":
        return [table[:-9768], table[-9768:]]
    return train_test_split(table, test_size=0.3, stratify=table[label], random_state=0)


def run(case: str, seed: int, fit_flags: list[str]) -> dict:
    (_, label, case_flags), (past, new) = CASES[case], past_and_new(case)
    fit = ["fit", "--input=past.csv", f"--label={label}", f"--seed={seed}", *case_flags, *fit_flags]
    evaluate = ["evaluate", "--input=new.csv", "--past=past.csv", "--summary=out.json"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        past.to_csv("past.csv", index=False)
        new.to_csv("new.csv", index=False)
        for words in (fit, evaluate):
            with (
                contextlib.redirect_stdout(said := io.StringIO()),
                contextlib.redirect_stderr(said),
            ):
                status = credal([*words, "--model_dir=model"])
            if status not in (0, 3):
                raise SystemExit(said.getvalue())
        return json.loads(Path("out.json").read_text())


def describe(case: str, summaries: list[dict]) -> None:
    classes = summaries[0]["classes"]
    rarer = min(classes, key=lambda name: classes[name]["rows"])
    verdicts = [promise["verdict"] for summary in summaries for promise in summary["promises"]]
    print(f"{case}: {verdicts.count('kept')} of {len(verdicts)} promises kept")
    for ranking in summaries[0]["decisions"]:
        decisions = [summary["decisions"][ranking] for summary in summaries]
        counts = [sum(row["automated"] for row in each.values()) for each in decisions]
        shares = np.divide(counts, summaries[0]["rows"])
        lost = [each[rarer]["lost"] for each in decisions]
        prefix = "boosting_" * (ranking == "boosting")
        accuracy, auc = (
            np.mean([summary[prefix + name] for summary in summaries])
            for name in ("accuracy", "roc_auc")
        )
        print(
            f"  {ranking}: automated {shares.mean():.1%} {(shares * 100).round(1)}; lost {lost} of "
            f"{classes[rarer]['rows']}; accuracy {accuracy:.3f}, ROC AUC {auc:.3f}",
            flush=True,
        )


def draw(results: dict[str, list[dict]], path: str) -> None:
    with plot_style():
        figure = Figure(figsize=(10, 3.6))
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for axes, (name, summaries) in zip(panels, results.items(), strict=True):
            curves = [summary["curves"] for summary in summaries]
            draw_curves(axes, {key: np.mean([c[key] for c in curves], 0) for key in curves[0]})
            axes.set_title(CASES[name][0])
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--figure")
    parser.add_argument("fit_flags", nargs="*")
    options = parser.parse_args()
    results = {}
    for case in options.case or CASES:
        results[case] = [run(case, seed, options.fit_flags) for seed in range(options.seeds)]
        describe(case, results[case])
    if options.figure:
        draw({case: results[case] for case in DRAWN if case in results}, options.figure)


if __name__ == "__main__":
    main()
