"""A verified pair as a few lines of a terminal."""

import itertools
import unicodedata
from collections.abc import Mapping
from typing import Any

REASONS = {
    "vacuous": "there is nothing to delete",
    "bound": "one bound covers every reduction",
    "branching": "branch and bound covers every reduction",
    "exhaustive": "every reduction was tried",
    "tie": "a reduction comes within the tolerance of the confidence",
    "budget": "the budget ran out",
    "incomplete": "this verifier cannot say",
    "numerical": "the arithmetic was not reliable enough",
}

_SHARES = (
    "accuracy",
    "certified_accuracy",
    "unrefuted_accuracy",
    "proved",
    "violated",
    "undecided",
)
_COUNTS = ("ties", "over_budget", "vacuous", "unlabelled", "skipped_rows")
_VERDICT_STYLES = {"proved": "1;32", "violated": "1;31", "undecided": "1;33"}
_BOLD, _FAINT, _STRUCK = "1", "2", "9;31"
_UNSAFE_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
# Persian, Indic scripts and emoji need the two joiners, which move no text.
_JOINERS = "\u200c\u200d"


def plain(text: str) -> str:
    r"""Spells out the characters that would move the cursor, reorder text or hide it.

    >>> print(plain("caf\u00e9\x1b[2J"))
    café\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE_CATEGORIES and c not in _JOINERS else c
        for c in text
    )


def witness_runs(record: Mapping[str, Any], side: str) -> list[tuple[str, bool]]:
    """Splits the reduced sentence into runs of words, each with whether the witness deletes it."""
    deleted = set(record["witness"]["deleted"])
    runs = itertools.groupby(enumerate(record[f"{side}_tokens"]), lambda item: item[0] in deleted)
    return [(" ".join(token for _, token in run), is_deleted) for is_deleted, run in runs]


def format_record(record: Mapping[str, Any], side: str, color: bool) -> str:
    """Shows a line of `--output`. Deleted words are struck through, or else bracketed."""

    def styled(text: str, style: str) -> str:
        return f"\x1b[{style}m{plain(text)}\x1b[0m" if color else plain(text)

    fields = {} if record.get("id") is None else {"id": plain(str(record["id"]))}
    for name in ("premise", "hypothesis"):
        fields[name] = plain(" ".join(record[f"{name}_tokens"]))
    fields["prediction"] = (
        f"{styled(record['prediction'], _BOLD)} (probability {_number(record['probability'])}, "
        f"confidence {_number(record['confidence'])})"
    )
    if record.get("label") is not None:
        fields["label"] = plain(record["label"])
    if verdict := record.get("verdict"):
        fields["verdict"] = f"{styled(verdict, _VERDICT_STYLES[verdict])}: {_why(record)}"
    if record.get("witness"):
        # Some terminals cannot strike through, and the red alone still marks the words.
        fields["witness"] = " ".join(
            (styled(text, _STRUCK) if color else f"[{plain(text)}]") if is_deleted else plain(text)
            for text, is_deleted in witness_runs(record, side)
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
    return REASONS.get(record["reason"], plain(str(record["reason"])))


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def format_summary(summary: Mapping[str, Any]) -> str:
    """Shows the figures of a summary that have a meaning for its input and verifier."""
    lines = [f"{summary['pairs']:,} pairs in {summary['seconds']:.1f} seconds"]
    for name in _SHARES:
        if summary[name] is not None:
            lines.append(f"  {name.replace('_', ' '):<20}{summary[name]:>8.2%}")
    for name in _COUNTS:
        if summary[name]:
            lines.append(f"  {name.replace('_', ' '):<20}{summary[name]:>8,}")
    return "\n".join(lines)
