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
)
_COUNTS = (
    "proved_but_wrong",
    "ties",
    "over_budget",
    "numerical",
    "vacuous",
    "unlabelled",
    "skipped_rows",
)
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
    fields["prediction"] = (
        f"{styled(record['prediction'], _BOLD)} (probability {_number(record['probability'])}, "
        f"confidence {_number(record['confidence'])})"
    )
    if record.get("label") is not None:
        fields["label"] = plain(record["label"])
    if verdict := record.get("verdict"):
        if verdict == "proved" and is_correct(record) is False:
            verdict = "proved but wrong"
        fields["verdict"] = f"{styled(verdict, _VERDICT_STYLES[verdict])}: {_why(record)}"
    if record.get("witness"):
        fields["witness"] = "".join(
            plain(run.space) + (struck(run.text) if run.is_deleted else plain(run.text))
            for run in wording.witness_runs(record, side)
        )
    return "\n".join(f"{styled(f'{name:<10}', _FAINT)}  {text}" for name, text in fields.items())


def _why(record: Mapping[str, Any]) -> str:
    if witness := record.get("witness"):
        count, before, after = len(witness["deleted"]), record["confidence"], witness["confidence"]
        # A violation may be as small as the tolerance, and must not read "from 2.000 to 2.000".
        digits = next((n for n in range(3, 12) if round(before, n) != round(after, n)), 3)
        return (
            f"deleting {count} token{'s' * (count != 1)} raises the confidence "
            f"from {before:.{digits}f} to {after:.{digits}f}"
        )
    return wording.REASONS.get(record["reason"], plain(str(record["reason"])))


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def format_summary(summary: Mapping[str, Any]) -> str:
    """Shows the figures of a summary that have a meaning for its input and verifier."""
    examples = f"{summary['pairs']:,} {'text' if summary['side'] == 'text' else 'pair'}"
    lines = [
        f"{examples}{'s' * (summary['pairs'] != 1)} in {summary['seconds']:.1f} seconds, "
        f"with {plain(summary['model'])} on {summary['device']}"
    ]
    for name in _SHARES:
        if summary[name] is not None:
            lines.append(f"  {name.replace('_', ' '):<20}{summary[name]:>8.2%}")
    if summary["mean_rise"]:
        lines.append(f"  {'mean rise':<20}{summary['mean_rise']:>8.3f}")
    for name in _COUNTS:
        if summary[name]:
            lines.append(f"  {name.replace('_', ' '):<20}{summary[name]:>8,}")
    return "\n".join(lines)
