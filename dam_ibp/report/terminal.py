"""Records and summaries as a few lines of a terminal."""

from collections.abc import Mapping
from typing import Any

from dam_ibp.report import shown, wording
from dam_ibp.report.marks import Span
from dam_ibp.report.plain_text import plain

_SHARES = (
    "accuracy",
    "certified_accuracy",
    "unrefuted_accuracy",
    "proved",
    "violated",
    "undecided",
    "radius_exact",
)
_COUNTS = (
    "proved_but_wrong",
    "ties",
    "over_budget",
    "numerical",
    "unsearched",
    "vacuous",
    "unlabelled",
    "skipped_rows",
)
_RADII = 4
_CLASSES = 6
_FINDINGS = 3
_FAINT = "2"
# Some terminals cannot strike through, and the red alone still marks the words.
_STYLES = {
    "proved": "1;32",
    "wrong": "1;35",
    "violated": "1;31",
    "undecided": "1;33",
    "strong": "1",
    "removed": "9;31",
    "added": "4;32",
}


def format_record(record: Mapping[str, Any], side: str, color: bool) -> str:
    """Shows a line of `--output`. An edit is marked by colour, or else by brackets."""

    def painted(text: str, style: str | None) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if color and style else text

    def spelt(span: Span) -> str:
        return painted(plain(span.text if color else str(span)), _STYLES.get(span.mark))

    return "\n".join(
        f"{painted(f'{name:<10}', _FAINT)}  {''.join(map(spelt, spans))}"
        for name, spans in shown.lines(record, side).items()
    )


def format_summary(summary: Mapping[str, Any]) -> str:
    """Shows the figures of a summary that have a meaning for its input and verifier."""
    examples = wording.counted(summary["pairs"], wording.example_noun(summary))
    lines = [
        *filter(None, [summary["notice"], wording.in_words(summary)]),
        f"{examples} in {summary['seconds']:.1f} seconds, with {summary['model']} on "
        f"{summary['device']}",
    ]
    if summary["target"]:
        lines.append(_line("predicted as target", summary["counted"], ","))
    lines += [_line(name, summary[name], ".2%") for name in _SHARES if summary[name] is not None]
    if summary["mean_rise"]:
        lines.append(_line("mean rise", summary["mean_rise"], ".3f"))
    lines += [_line(name, summary[name], ",") for name in _COUNTS if summary.get(name)]
    lines += [*_radii(summary), *_explanations(summary), *_paper(summary)]
    if findings := summary["findings"][:_FINDINGS]:
        lines.append("Findings, most harmful first. The report has examples, and what to do.")
        lines += map(_finding, findings)
    return "\n".join(map(plain, [*lines, *_comparison(summary)]))


def _finding(found: Mapping[str, Any]) -> str:
    harm = f" ({found['harm']:,} confidently wrong)" * bool(found["harm"])
    return f"  {found['title']}: {found['count']:,} of {found['among']:,}{harm}"


def _comparison(summary: Mapping[str, Any]) -> list[str]:
    if "compared" not in summary:
        return []
    lines = [f"{'Against the baseline':<22}{'old':>8}{'new':>8}{'gained':>8}{'lost':>8}"]
    for name, total in summary["totals"].items():
        cells = f"{total['new']:>8.2%}{total['gained']:>8,}{total['lost']:>8,}"
        lines.append(
            f"{_line(name, total['old'], '.2%')}{cells}  {wording.chance(total['p_value'])}"
        )
    undecided = f" Another {summary['now_undecided']:,} are now undecided."
    return [
        *lines,
        f"  {summary['improved']:,} of {summary['compared']:,} rows improved and "
        f"{summary['regressed']:,} regressed: {wording.chance(summary['p_value'])}."
        + undecided
        * bool(summary["now_undecided"]),
    ]


def _line(name: object, value: float, spec: str) -> str:
    return f"  {str(name).replace('_', ' '):<20}{value:>8{spec}}"


def _radii(summary: Mapping[str, Any]) -> list[str]:
    if not (curve := summary["certified_by_radius"]):
        return []
    sizes = range(1, min(len(curve), _RADII) + 1)
    worst, others = wording.worst_classes(summary, _CLASSES)
    rows = {"all": curve, **worst, "a constant answer": [summary["constant_accuracy"]] * _RADII}
    cells = {name: [f"{row[size - 1]:.1%}" for size in sizes] for name, row in rows.items()}
    return _table("Certified at radius", list(map(str, sizes)), cells, others, "are proved more")


def _explanations(summary: Mapping[str, Any]) -> list[str]:
    if not (found := summary["explanations"]):
        return []
    classes = sorted(found["by_prediction"].items(), key=lambda each: each[1]["size"])
    rows = {"all": found} | {f"{n!s:.24} ({row['rows']:,})": row for n, row in classes[:_CLASSES]}
    shares = ("empty", "sufficient", "minimal")
    cells = {
        name: [f"{row['size']:.1f}", *(f"{row[share]:.1%}" for share in shares)]
        for name, row in rows.items()
    }
    columns, others = ["size", "empty", "proved", "minimal"], len(classes[_CLASSES:])
    return _table("Explanations", columns, cells, others, "rest on more")


def _table(
    title: str, columns: list[str], rows: Mapping[str, list[str]], left_out: int, how: str
) -> list[str]:
    width = max(22, *(len(name) + 2 for name in rows))
    named = [(title, columns), *((f"  {name}", cells) for name, cells in rows.items())]
    lines = [f"{name:<{width}}" + "".join(f"{cell:>8}" for cell in cells) for name, cells in named]
    note = f"  These are the worst classes. Another {left_out:,}, which {how}, are left out."
    return lines + [note] * bool(left_out)


def _paper(summary: Mapping[str, Any]) -> list[str]:
    if not (paper := summary.get("paper")):
        return []
    shares = (
        _line(name, paper[name], ".2%") for name in ("accuracy", "verified", "beam", "saturated")
    )
    return ["By the paper's rule, in float32, which proves nothing", *shares]
