"""What the terminal and the page both say about a record."""

import itertools
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

REASONS = {
    "vacuous": "there is nothing to delete",
    "bound": "one bound covers every reduction",
    "branching": "branch and bound covers every reduction",
    "exhaustive": "every reduction was tried",
    "tie": "a reduction comes within the tolerance",
    "budget": "the budget ran out",
    "incomplete": "this verifier cannot say",
    "unspaced": "its words have no spaces between them: add some",
    "split": "the model's split cuts the text short, or joins words",
    "unrepeatable": "the function gave another answer when it was asked again",
    "numerical": "the arithmetic was not reliable enough",
}
_USUAL_QUESTION = {
    "property": "confidence",
    "unit": "word",
    "side": "text",
    "max_deletions": None,
    "protect": (),
    "allowed_rise": 0,
    "target": None,
}


class Run(NamedTuple):
    """Neighbouring units that are all marked or all unmarked, and the space before them."""

    space: str
    text: str
    is_marked: bool


def question(record: Mapping[str, Any]) -> dict[str, Any]:
    """The question of a record, or of a summary."""
    asked = record.get("question") or record
    return {name: asked.get(name) or usual for name, usual in _USUAL_QUESTION.items()}


def is_outside_target(record: Mapping[str, Any]) -> bool:
    """Whether `--target` left a stored result without a verdict."""
    target = question(record)["target"]
    return target not in (None, str(record["prediction"])) and not record.get("verdict")


def count_units(count: int, unit: str) -> str:
    """A word is called a token here, as "don't" can be three, and a comma is one."""
    return f"{count:,} {'token' if unit == 'word' else unit}{'s' * (count != 1)}"


def deletion(asked: Mapping[str, Any]) -> str:
    if asked["max_deletions"]:
        return f"deletion of up to {count_units(asked['max_deletions'], asked['unit'])}"
    return "deletion" if asked["unit"] == "word" else f"deletion of {asked['unit']}s"


def harm(asked: Mapping[str, Any]) -> tuple[str, str]:
    """What a witness does, as a verb and its object."""
    if asked["property"] == "label":
        return "change", "the label"
    by = f" by over {asked['allowed_rise']:g}" if asked["allowed_rise"] else ""
    return "raise", f"the confidence{by}"


def in_words(summary: Mapping[str, Any]) -> str | None:
    """The questions that a run answered."""
    asked, found = question(summary), []
    if summary.get("verifier") != "none":
        found.append(f"Can a {deletion(asked)} from the {asked['side']} {' '.join(harm(asked))}?")
    if summary.get("explain"):
        found.append(f"Which {asked['unit']}s of the {asked['side']} is the label resting on?")
    if found and asked["target"]:
        found.append(f"Only predictions of {asked['target']} are asked about, and counted.")
    return " ".join(found) or None


def worst_classes(summary: Mapping[str, Any], most: int) -> tuple[dict[str, list[float]], int]:
    """The curves of the classes that are proved least, by name and count, and how many others."""
    curves, rows = summary["certified_by_class_and_radius"], summary["labelled_by_class"]
    worst = sorted(curves, key=lambda name: (curves[name], -rows[name]))[:most]
    shown = {f"{name!s:.24} ({rows[name]:,})": curves[name] for name in worst}
    return shown, len(curves) - len(worst)


def rise(before: float, after: float) -> str:
    # A rise may be as small as the tolerance, and must not read "from 2.000 to 2.000".
    digits = next((n for n in range(3, 12) if round(before, n) != round(after, n)), 3)
    return f"from {before:.{digits}f} to {after:.{digits}f}"


def standing(explanation: Mapping[str, Any]) -> str:
    if explanation["minimal"]:
        return "proved to be enough, and minimal"
    return "proved to be enough; fewer may do" if explanation["sufficient"] else "not proved"


def texts(record: Mapping[str, Any]) -> dict[str, str]:
    """The record's texts by name, as the user spelt them, each on one line."""
    names = ("text",) if "text_tokens" in record else ("premise", "hypothesis")
    given = record.get("texts") or {name: " ".join(record[f"{name}_tokens"]) for name in names}
    return {name: _one_line(text) for name, text in given.items()}


def runs(record: Mapping[str, Any], side: str, marked: Collection[int]) -> list[Run]:
    """Splits the text that loses units into runs, by whether those are `marked`."""
    units = list(map(_one_line, record[f"{side}_tokens"]))
    spelt = _spelt(units, texts(record)[side]) or [(" ", unit) for unit in units]
    found: list[Run] = []
    for is_marked, group in itertools.groupby(range(len(units)), set(marked).__contains__):
        space, *rest = (part for index in group for part in spelt[index])
        found.append(Run(space if found else "", "".join(rest), is_marked))
    return found


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip()


def _spelt(tokens: list[str], text: str) -> list[tuple[str, str]] | None:
    """Each token as `text` has it, after its gap. None if a tokenizer changed more than case."""
    folded, found, end = _fold(text), [], 0
    for token in tokens:
        start = folded.find(_fold(token), end)
        if start < 0 or any(map(str.isalnum, text[end:start])) or len(folded) != len(text):
            return None
        found.append((text[end:start], text[start : (end := start + len(token))]))
    return found


def _fold(text: str) -> str:
    return text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
