"""Compares the credal classifier with gradient boosting on three public tables.

    DAM_IBP_DATA=DIR python benchmarks/credal_accuracy.py [--figure=OUT.svg] [-- FIT_FLAGS]

Each seed makes a stratified 70/30 split, and runs the `fit` and `evaluate` commands on it.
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

TABLES = {
    "german_credit": ("credit_risk", []),
    "fraud_oracle": ("FraudFound_P", ["--drop=PolicyNumber"]),
    "adult": ("income", []),
}
PAIRS = (
    ("accuracy", "boosting_accuracy"),
    ("roc_auc", "boosting_roc_auc"),
    ("mean_cost", "boosting_mean_cost"),
    ("auac_probability", "auac_boosting"),
    ("auac_robustness", "auac_probability"),
)


def run(name: str, seed: int, fit_flags: list[str]) -> dict:
    label, table_flags = TABLES[name]
    path = Path(os.environ["DAM_IBP_DATA"], "tabular", f"{name}.csv")
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    train, test = train_test_split(table, test_size=0.3, stratify=table[label], random_state=seed)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        train.to_csv("train.csv", index=False)
        test.to_csv("test.csv", index=False)
        fit = ["fit", "--input=train.csv", f"--label={label}", f"--seed={seed}", *table_flags]
        for words in ([*fit, *fit_flags], ["evaluate", "--input=test.csv", "--summary=out.json"]):
            with contextlib.redirect_stdout(io.StringIO()):
                if status := credal([*words, "--model_dir=model"]):
                    raise SystemExit(status)
        return json.loads(Path("out.json").read_text())


def describe(name: str, summaries: list[dict]) -> None:
    print(name)
    for ours, theirs in PAIRS:
        a, b = np.array([[summary[ours], summary[theirs]] for summary in summaries]).T
        print(
            f"  {ours} {a.mean():.3f}, {theirs} {b.mean():.3f}: {(a - b).mean():+.4f} "
            f"(by seed {(a - b).min():+.4f} to {(a - b).max():+.4f})"
        )
    for label in summaries[0]["classes"]:
        figures = pd.DataFrame([summary["classes"][label] for summary in summaries], dtype=float)
        means = figures.mean()[["recall", "boosting_recall", "automated_recall"]]
        print(f"  class {label}:", ", ".join(f"{key} {value:.3f}" for key, value in means.items()))
    for summary in summaries:
        count, right = summary["automated"], summary["automated_correct"]
        print(f"  automated {count / summary['rows']:.3f}, right {right / (count or np.nan):.3f}")


def draw(results: dict[str, list[dict]], path: str) -> None:
    with plot_style():
        figure = Figure(figsize=(10, 3.6))
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for axes, (name, summaries) in zip(panels, results.items(), strict=True):
            curves = [summary["curves"] for summary in summaries]
            draw_curves(axes, {key: np.mean([c[key] for c in curves], 0) for key in curves[0]})
            axes.set_title(name)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--table", choices=TABLES, action="append")
    parser.add_argument("--figure")
    parser.add_argument("fit_flags", nargs="*")
    options = parser.parse_args()
    results = {}
    for name in options.table or TABLES:
        results[name] = [run(name, seed, options.fit_flags) for seed in range(options.seeds)]
        describe(name, results[name])
    if options.figure:
        draw(results, options.figure)


if __name__ == "__main__":
    main()
