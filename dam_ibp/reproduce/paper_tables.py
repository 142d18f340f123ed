"""The tables that follow the paper: its own three, and the search of its grid."""

from collections.abc import Sequence

from dam_ibp.reproduce import paper
from dam_ibp.reproduce.groups import Record, Rows, groups
from dam_ibp.reproduce.results_table import Cell, Measured, ResultsTable


def share(parts: Sequence[Record], name: str, interval: bool = True) -> Measured | None:
    """One figure of each seed, in percent."""
    if not parts or any(part.get(name) is None for part in parts):
        return None
    return Measured(
        [100 * part[name] for part in parts], parts[0]["labelled"] if interval else None
    )


def table_1(rows: Rows) -> ResultsTable:
    lines = []
    for group in groups(rows, "ibp_nofold"):
        judged, bound = group.parts("paper"), group.parts("ibp_nofold")
        accuracy, verified, beam = _theirs(paper.TABLE_1.get(group.counterpart))
        lines.append(
            {
                "Model": group.title,
                "Seeds": len(group.seeds),
                "Pairs": bound[0]["labelled"],
                "Accuracy": share(bound, "accuracy"),
                "Accuracy, paper": accuracy,
                "Verified": share(judged, "verified"),
                "Verified, paper": verified,
                "Beam": share(judged, "beam"),
                "Beam, paper": beam,
                "Saturated": share(judged, "saturated", interval=False),
                "Strictly verified": share(bound, "certified_accuracy"),
            }
        )
    note = (
        "Every column is of all test pairs. Verified and Beam follow the paper's bound and its "
        "rule, and prove nothing: Saturated is the part of Verified whose probability has rounded "
        "to 1. Strictly verified is what the same bound proves, `--verifier=ibp --nofold`. A dash "
        "in our columns means that the model was not measured by the paper's rule, or not searched."
    )
    return ResultsTable("table_1", "Table 1: the training methods", note, lines)


def table_2(rows: Rows) -> ResultsTable:
    row = rows.get("snli_ibp", {})
    lines: list[dict[str, Cell]] = [
        {
            "Verifier": verifier,
            "Seconds": Measured([figures["seconds"]], digits=2),
            "Pairs": figures["pairs"],
            **{
                verdict.title(): share([figures], verdict, interval=False)
                for verdict in ("proved", "violated", "undecided")
            },
        }
        for verifier, figures in row.get("timings", {}).items()
    ]
    theirs = ", ".join(f"{seconds:,} for `{name}`" for name, seconds in paper.TABLE_2.items())
    note = (
        f"Our verifiers on the SNLI IBP model ({row.get('hardware')}). The paper's seconds are for "
        f"300 other pairs, one at a time on a GPU, and so give only a scale: {theirs}."
    )
    return ResultsTable("table_2", "Table 2: the cost of each verifier", note, lines)


def table_3(rows: Rows) -> ResultsTable:
    lines = []
    for group in groups(rows, "paper"):
        if short := group.parts("paper", "short"):
            verified, oracle, beam = _theirs(paper.TABLE_3.get(group.counterpart))
            lines.append(
                {
                    "Model": group.title,
                    "Seeds": len(short),
                    "Pairs": short[0]["labelled"],
                    "Verified": share(short, "verified"),
                    "Verified, paper": verified,
                    "Oracle": share(short, "oracle"),
                    "Oracle, paper": oracle,
                    "Beam": share(short, "beam"),
                    "Beam, paper": beam,
                    "Saturated": share(short, "saturated", interval=False),
                    "Strictly verified": share(short, "strict"),
                }
            )
    note = (
        "All SNLI test pairs whose premise has at most 12 tokens, by the paper's bound and rule, "
        "as in Table 1. Only the models that were measured and searched by that rule are here."
    )
    return ResultsTable("table_3", "Table 3: short premises", note, lines)


def sweeps(rows: Rows) -> ResultsTable:
    lines = []
    for name, row in rows.items():
        trials = row.get("trials", {}).values()
        for trial in sorted(trials, key=lambda t: (t["phase_in_steps"], t["loss_weight"])):
            best = trial["validation"] or {}
            lines.append(
                {
                    "Row": name,
                    "Phase-in steps": trial["phase_in_steps"],
                    "Loss weight": trial["loss_weight"],
                    "Steps": trial["steps"],
                    "Step chosen": best.get("step"),
                    **_validated([best]),
                }
            )
    note = "Each trial's best checkpoint, in percent of validation pairs, with Table 1's columns."
    return ResultsTable("sweeps", "The sweeps", note, lines)


def _validated(checkpoints: Sequence[Record]) -> dict[str, Cell]:
    columns = {
        "Accuracy": "accuracy",
        "Verified": "paper_verified_accuracy",
        "Saturated": "saturated",
        "Strictly verified": "verified_accuracy",
    }
    return {column: share(checkpoints, name, interval=False) for column, name in columns.items()}


def _theirs(figures: Sequence[float] | None) -> list[Cell]:
    return [Measured([figure], digits=2) for figure in figures] if figures else [None] * 3
