"""The tables of a study that have no counterpart in the paper."""

from collections.abc import Sequence

from dam_ibp.reproduce.groups import Record, Rows, groups
from dam_ibp.reproduce.paper_tables import share
from dam_ibp.reproduce.results_table import Cell, Measured, ResultsTable

_HYPOTHESIS_ONLY = {"snli": "control_hypothesis_only", "mnli": "control_mnli_hypothesis_only"}


def by_class(rows: Rows) -> ResultsTable:
    lines: list[dict[str, Cell]] = []
    for group in groups(rows, "ibp_nofold"):
        bound, classes = group.parts("ibp_nofold"), group.parts("ibp_nofold", "certified_by_class")
        if classes and group.flags["method"] == "ibp":
            control = rows.get(_HYPOTHESIS_ONLY[group.corpus])
            lines.append(
                {
                    "Model": group.title,
                    "Seeds": len(bound),
                    "Strictly verified": share(bound, "certified_accuracy"),
                    **{label: share(classes, label, interval=False) for label in classes[0]},
                    "Strictly, folded": share(group.parts("ibp"), "certified_accuracy"),
                    "Accuracy": share(bound, "accuracy"),
                    "Hypothesis only": share([control["complete"]] if control else [], "accuracy"),
                }
            )
    note = (
        "All test pairs. The three classes add up to the strictly verified accuracy. The last "
        "column is the accuracy of a standard model that sees only the hypothesis."
    )
    return ResultsTable("by_class", "The IBP rows by class", note, lines)


def frontier(rows: Rows) -> ResultsTable:
    lines = []
    for group in groups(rows, "complete"):
        complete, hard = group.parts("complete"), group.parts("complete", "hard")
        lines.append(
            {
                "Model": group.title,
                "Seeds": len(complete),
                "Pairs": complete[0]["labelled"],
                "Accuracy": share(complete, "accuracy", interval=False),
                "Certified": share(complete, "certified_accuracy"),
                "Unrefuted": share(complete, "unrefuted_accuracy", interval=False),
                "Over budget": Measured([100 * c["over_budget"] / c["pairs"] for c in complete]),
                "NLL": _number(complete, "nll"),
                "AUROC": _number(complete, "confidence_auroc"),
                "Hard: accuracy": share(hard, "accuracy", interval=False),
                "Hard: certified": share(hard, "certified_accuracy", interval=False),
                "Hard: AUROC": _number(hard, "confidence_auroc"),
            }
        )
    note = (
        "The complete verifier. The last three columns are of those pairs that are in the hard set."
    )
    return ResultsTable("frontier", "The frontier", note, lines)


def sample(rows: Rows) -> ResultsTable:
    lines = []
    for group in groups(rows, "beam"):
        beam, half = group.parts("beam"), group.parts("half_deleted")
        lines.append(
            {
                "Model": group.title,
                "Seeds": len(beam),
                "Pairs": beam[0]["labelled"],
                "Accuracy": share(beam, "accuracy", interval=False),
                "Unrefuted by `beam`": share(beam, "unrefuted_accuracy"),
                "Mean probability": _number(half, "probability_before"),
                "Half deleted: mean probability": _number(half, "probability_after"),
                "Half deleted: same label": share(half, "same_label", interval=False),
            }
        )
    note = "On the sample: our beam search, and what deleting a random half of the premise does."
    return ResultsTable("searches", "Searches and random deletions", note, lines)


def short_premises(rows: Rows) -> ResultsTable:
    lines = []
    for group in groups(rows, "short_premises"):
        ibp, oracle, beam = (group.parts("short_premises", v) for v in ("ibp", "oracle", "beam"))
        lines.append(
            {
                "Model": group.title,
                "Seeds": len(ibp),
                "Pairs": ibp[0]["labelled"],
                "Certified by `ibp`": share(ibp, "certified_accuracy"),
                "Certified by `oracle`": share(oracle, "certified_accuracy"),
                "Unrefuted by `beam`": share(beam, "unrefuted_accuracy"),
            }
        )
    note = "The sample's premises of at most 12 tokens, by the folded bound and the strict rule."
    return ResultsTable("short_premises", "Short premises, by our verifiers", note, lines)


def runs(rows: Rows) -> ResultsTable:
    lines: list[dict[str, Cell]] = []
    for name, row in rows.items():
        run = row.get("training", {})
        weighted = run and run["flags"]["method"] != "standard"
        lines.append(
            {
                "Row": name,
                "Units": run.get("flags", {}).get("units"),
                "Steps of the last stage": run.get("steps"),
                "Step chosen": run.get("validation", {}).get("step"),
                "Loss weight": run["loss_weight"] if weighted else None,
                "Its minutes": Measured([run["seconds"] / 60]) if run else None,
                "Training pairs": run.get("training_pairs"),
                "Budget of `complete`": row.get("complete", {}).get("budget"),
                "Commit": row.get("commit"),
                "Processor": row.get("processor"),
            }
        )
    return ResultsTable(
        "runs", "The runs", "The commit and processor are those that made a row's summary.", lines
    )


def _number(parts: Sequence[Record], name: str) -> Measured | None:
    values = [part[name] for part in parts]
    return Measured(values, digits=3) if values and None not in values else None
