"""Measures the credal classifier on public tables, through its `fit` and `evaluate` commands.

    DAM_IBP_DATA=DIR python benchmarks/credal_accuracy.py random [--figure=OUT.svg]
    DAM_IBP_DATA=DIR python benchmarks/credal_accuracy.py half_years

`random` keeps 30% of each table as new rows. It compares the network, tuned and untuned, with
gradient boosting, and repeats the experiment of de Wit et al. Each seed draws another hold-out from
the other 70%. `half_years` fits on the fraud claims up to each half-year, and tests on the next.
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from dam_ibp.cli.credal import main as credal
from dam_ibp.report.credal import draw_thresholds
from dam_ibp.report.page import plot_style

LABELS = {"german_credit": "credit_risk", "fraud_oracle": "FraudFound_P", "adult": "income"}
LEARNERS = {"tuned": [], "untuned": ["--tuning_steps=0"]}


def read(name: str) -> pd.DataFrame:
    path = Path(os.environ["DAM_IBP_DATA"], "tabular", f"{name}.csv")
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={LABELS[name]: "y"})


def run(past: pd.DataFrame, new: pd.DataFrame, flags: list[str], boosting: bool = False) -> dict:
    """Returns the summary, with what `fit` printed and the CPU seconds that it took."""
    fit = ["fit", "--input=past.csv", "--label=y", *flags]
    evaluate = [
        "evaluate",
        "--input=new.csv",
        "--summary=out.json",
        *["--past=past.csv"] * boosting,
    ]
    found = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        past.to_csv("past.csv", index=False)
        new.to_csv("new.csv", index=False)
        for words in (fit, evaluate):
            said, start = io.StringIO(), time.process_time()
            with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                status = credal([*words, "--model_dir=model"])
            if status not in (0, 3):
                raise SystemExit(said.getvalue())
            found |= {words[0]: said.getvalue(), f"{words[0]}_seconds": time.process_time() - start}
        return found | json.loads(Path("out.json").read_text())


def describe(title: str, summaries: list[dict], boosting: bool) -> None:
    def mean(key: str) -> float:
        return np.mean([summary[key] for summary in summaries])

    classes = summaries[0]["classes"]
    rarer = min(classes, key=lambda name: classes[name]["rows"])
    verdicts = [promise["verdict"] for summary in summaries for promise in summary["promises"]]
    print(
        f"{title}: {pd.Series(verdicts).value_counts().to_dict()}; fit {mean('fit_seconds'):.1f} s"
    )
    for ranking in ["probability", "robustness", *["boosting"] * boosting]:
        decisions = [summary["decisions"][ranking] for summary in summaries]
        counts = [sum(row["automated"] for row in each.values()) for each in decisions]
        shares = np.divide(counts, summaries[0]["rows"])
        prefix = "boosting_" * (ranking == "boosting")
        wins = sum(each[f"auac_{ranking}"] > each["auac_probability"] for each in summaries)
        print(
            f"  {ranking}: automated {shares.mean():.1%} {(shares * 100).round(1)}; lost "
            f"{[each[rarer]['lost'] for each in decisions]} of {classes[rarer]['rows']}; accuracy "
            f"{mean(prefix + 'accuracy'):.3f}, ROC AUC {mean(prefix + 'roc_auc'):.3f}; area under "
            f"accuracy {mean('auac_' + ranking):.4f}, above the probability's on {wins} seeds",
            flush=True,
        )


def random_splits(seeds: int, path: str | None) -> None:
    drawn = {}
    for name in LABELS:
        table = read(name)
        past, new = train_test_split(table, test_size=0.3, stratify=table.y, random_state=0)
        for learner, flags in LEARNERS.items():
            # Boosting is the same for both learners, so the second has it only where it is drawn.
            summaries = [
                run(past, new, [*flags, f"--seed={seed}"], boosting=not (flags and seed))
                for seed in range(seeds)
            ]
            drawn[f"{name}, {learner}"] = summaries[0]["against_threshold"]
            describe(f"{name}, {learner}", summaries, boosting=not flags)
    if path:
        with plot_style():
            figure = Figure(figsize=(10, 10))
            panels = figure.subplots(4, len(LABELS)).T.reshape(-1, 2)
            for (top, bottom), (title, found) in zip(panels, drawn.items(), strict=True):
                draw_thresholds(top, bottom, found)
                top.set_title(title)
            figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=3)
            figure.savefig(path, metadata={"Date": None})


def half_years(seeds: int) -> None:
    table = read("fraud_oracle")
    first = table.Month.isin(["Jan", "Feb", "Mar", "Apr", "May", "Jun"])
    table["half"] = table.Year + np.where(first, "-01", "-07")
    for flags in ([], ["--drop=Year"]):
        for half in sorted(set(table.half))[2:]:
            past, new = table[table.half < half], table[table.half == half]
            for seed in range(seeds):
                found = run(past, new, ["--time_column=half", f"--seed={seed}", *flags])
                worst = max(found["promises"], key=lambda x: x["errors"] / max(x["rows"], 1))
                print(
                    f"{half} {flags} seed {seed}: promised {'Promised' in found['fit']}, backtest "
                    f"broken {'broken' in found['fit']}; automated "
                    f"{found['automated'] / found['rows']:.1%}; worst {worst['errors']} of "
                    f"{worst['rows']}; {sorted({x['verdict'] for x in found['promises']})}",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("random", "half_years"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--figure")
    options = parser.parse_args()
    if options.part == "random":
        random_splits(options.seeds, options.figure)
    else:
        half_years(options.seeds)


if __name__ == "__main__":
    main()
