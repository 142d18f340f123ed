"""What the terminal and the page both say about a record."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class EditWords(NamedTuple):
    noun: str  # "no *deletion* changes the label"
    place: str  # "a deletion *from* the text"
    verb: str  # "there is nothing to *delete*"
    doing: str  # "*deleting* 2 tokens"
    made: str  # "every *reduction* was tried"


_EDITS = {
    "delete": EditWords("deletion", "from", "delete", "deleting", "reduction"),
    "truncate": EditWords("truncation", "at the end of", "truncate", "truncating", "truncation"),
    "typo": EditWords("typo", "in", "mistype", "mistyping", "mistyped text"),
    "substitute": EditWords("substitution", "in", "substitute", "substituting", "substitution"),
}
_REASONS = {
    "vacuous": "there is nothing to {verb}",
    "bound": "one bound covers every {made}",
    "branching": "branch and bound covers every {made}",
    "exhaustive": "every {made} was tried",
    "tie": "a {made} comes within the tolerance",
    "budget": "the budget ran out",
    "incomplete": "this verifier cannot say",
    "unspaced": "its words have no spaces between them: add some",
    "split": (
        "the model's split joins words or cuts the text short, or the text is too long to test "
        "that without word_by_word=True"
    ),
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
    "edit": "delete",
    "max_edits": None,
    "abstain_below": None,
}


def question(record: Mapping[str, Any]) -> dict[str, Any]:
    """The question of a record, or of a summary."""
    asked = record.get("question") or record
    return {name: asked.get(name) or usual for name, usual in _USUAL_QUESTION.items()}


def is_outside_target(record: Mapping[str, Any]) -> bool:
    """Whether `--target` left a stored result without a verdict."""
    target = (record.get("question") or {}).get("target")
    return target not in (None, str(record["prediction"])) and not record.get("verdict")


def words_for(asked: Mapping[str, Any]) -> EditWords:
    return _EDITS[asked["edit"]]


def reason(name: str, asked: Mapping[str, Any]) -> str:
    return _REASONS[name].format(**words_for(asked)._asdict()) if name in _REASONS else name


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def example_noun(summary: Mapping[str, Any]) -> str:
    return "result" if summary.get("outputs") else "text" if summary["side"] == "text" else "pair"


def unit(asked: Mapping[str, Any]) -> str:
    """What one edit touches. A deleted word is a token, as "don't" can be three, and "," is one."""
    deleted = "token" if asked["unit"] == "word" else asked["unit"]
    return {"typo": "character", "substitute": "word"}.get(asked["edit"], deleted)


def allowed(asked: Mapping[str, Any]) -> str:
    """All that may happen to a text at once, to follow "a" or "no"."""
    noun, most = words_for(asked).noun, asked["max_edits"]
    if most == 1:
        return f"single {noun}"
    if most:
        return f"set of {noun}s" if most == "all" else f"set of up to {counted(most, noun)}"
    if asked["max_deletions"]:
        return f"{noun} of up to {counted(asked['max_deletions'], unit(asked))}"
    return noun if asked["unit"] == "word" else f"{noun} of {asked['unit']}s"


def doing(asked: Mapping[str, Any], size: int) -> str:
    """So many edits, as the subject of a sentence."""
    if asked["edit"] == "typo":
        return f"making {counted(size, 'typo')}"
    return f"{words_for(asked).doing} {counted(size, unit(asked))}"


def harm(asked: Mapping[str, Any]) -> tuple[str, str]:
    """What a witness does, as a verb and its object."""
    if asked["abstain_below"]:
        return "give", f"another label a probability of {asked['abstain_below']:g} or more"
    if asked["property"] == "label":
        return "change", "the label"
    by = f" by over {asked['allowed_rise']:g}" if asked["allowed_rise"] else ""
    return "raise", f"the confidence{by}"


def in_words(summary: Mapping[str, Any]) -> str | None:
    """The questions that a run answered."""
    asked, found = question(summary), []
    if summary.get("verifier") != "none":
        where = f"{words_for(asked).place} the {asked['side']}"
        found.append(f"Can a {allowed(asked)} {where} {' '.join(harm(asked))}?")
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
    if explanation["sufficient"]:
        return "proved to be enough; fewer may do"
    return "a guess: not proved to be enough"


def chance(p_value: float) -> str:
    """What a paired test says of a difference."""
    if p_value == 1:
        return "no sign of a difference"
    size = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"{'more than chance' if p_value < 0.05 else 'could be chance'} ({size})"
