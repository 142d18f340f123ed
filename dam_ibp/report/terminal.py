"""Records and summaries as a few lines of a terminal."""

from collections.abc import Mapping
from typing import Any

from dam_ibp.data.label_names import is_correct
from dam_ibp.report import wording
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
    "regressed",
    "now_undecided",
)
_RADII = 4
_CLASSES = 6
_FINDINGS = 3
_VERDICT_STYLES = {
    "proved": "1;32",
    "proved but wrong": "1;35",
    "violated": "1;31",
    "undecided": "1;33",
}
_BOLD, _FAINT, _STRUCK = "1", "2", "9;31"


def format_record(record: Mapping[str, Any], side: str, color: bool) -> str:
    """Shows a line of `--output`. Deleted words are struck through, or else bracketed."""

    def styled(text: str, style: str) -> str:
        return f"\x1b[{style}m{plain(text)}\x1b[0m" if color else plain(text)

    def struck(text: str) -> str:
        # Some terminals cannot strike through, and the red alone still marks the words.
        return styled(text, _STRUCK) if color else f"[{plain(text)}]"

    fields = {} if record.get("id") is None else {"id": plain(str(record["id"]))}
    fields |= {name: plain(text) for name, text in wording.texts(record).items()}
    prediction = styled(str(record["prediction"]), _BOLD)
    fields["prediction"] = (
        f"{prediction} (probability {_number(record['probability'])}, "
        f"confidence {_number(record['confidence'])})"
    )
    if record.get("base_probability") is not None:
        fields["base model"] = f"probability {_number(record['base_probability'])}"
    if record.get("label") is not None:
        fields["label"] = plain(str(record["label"]))
    if verdict := record.get("verdict"):
        if verdict == "proved" and is_correct(record) is False:
            verdict = "proved but wrong"
        fields["verdict"] = f"{styled(verdict, _VERDICT_STYLES[verdict])}: {_why(record)}"
    if witness := record.get("witness"):
        fields["witness"] = "".join(
            plain(run.space) + (struck(run.text) if run.is_marked else plain(run.text))
            for run in wording.runs(record, side, witness["deleted"])
        )
    if record.get("radius") is not None:
        fields["radius"] = _radius(record)
    if found := record.get("explanation"):
        kept = [run.text for run in wording.runs(record, side, found["kept"]) if run.is_marked]
        text = " ... ".join(kept) or f"no part of the {side}"
        fields["rests on"] = f"{styled(text, _BOLD)} ({wording.standing(found)})"
    if change := record.get("baseline", {}).get("change"):
        fields["baseline"] = plain(f"{record['baseline']['prediction']}; {change}")
    return "\n".join(f"{styled(f'{name:<10}', _FAINT)}  {text}" for name, text in fields.items())


def _why(record: Mapping[str, Any]) -> str:
    asked = wording.question(record)
    verb, harmed = wording.harm(asked)
    if witness := record.get("witness"):
        deleting = f"deleting {wording.count_units(len(witness['deleted']), asked['unit'])}"
        if asked["property"] == "label":
            return f"{deleting} changes the label to {plain(str(witness['prediction']))}"
        rise = wording.rise(record["confidence"], witness["confidence"])
        return f"{deleting} raises the confidence {rise}"
    reason = wording.REASONS.get(record["reason"], plain(str(record["reason"])))
    if record["verdict"] == "proved":
        return f"no {wording.deletion(asked)} {verb}s {harmed} ({reason})"
    return f"a {wording.deletion(asked)} may {verb} {harmed} ({reason})"


def _radius(record: Mapping[str, Any]) -> str:
    radius = record["radius"]
    if not record["radius_exact"]:
        return f"{radius:,} or more"
    return f"{radius:,} (exact)" if record["witness"] else f"{radius:,} (all that it can lose)"


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def format_summary(summary: Mapping[str, Any]) -> str:
    """Shows the figures of a summary that have a meaning for its input and verifier."""
    noun = "result" if summary["outputs"] else "text" if summary["side"] == "text" else "pair"
    lines = [
        *filter(None, [summary["notice"], wording.in_words(summary)]),
        f"{summary['pairs']:,} {noun}{'s' * (summary['pairs'] != 1)} in {summary['seconds']:.1f} "
        f"seconds, with {summary['model']} on {summary['device']}",
    ]
    if summary["target"]:
        lines.append(_line("predicted as target", summary["counted"], ","))
    lines += [_line(name, summary[name], ".2%") for name in _SHARES if summary[name] is not None]
    if summary["mean_rise"]:
        lines.append(_line("mean rise", summary["mean_rise"], ".3f"))
    lines += [_line(name, summary[name], ",") for name in _COUNTS if summary.get(name)]
    lines += [*_radii(summary), *_explanations(summary), *_paper(summary)]
    if findings := summary["findings"][:_FINDINGS]:
        lines.append("Findings, most serious first. --report has examples, and what to do.")
        lines += [f"  {f['title']}: {f['count']:,} of {f['among']:,}" for f in findings]
    return "\n".join(map(plain, lines))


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
