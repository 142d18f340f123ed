"""The user's own text, with an edit or an explanation marked in it."""

import itertools
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from dam_ibp.report import wording

_SPACE = "\N{OPEN BOX}"
_BRACKETS = {"removed": "[{}]", "added": "{{{}}}"}


class Span(NamedTuple):
    """Some text, and how to show it: "removed", "added", "kept", "guessed" or a style's name."""

    text: str
    mark: str = ""

    def __str__(self) -> str:
        """Where there is no colour, an edit reads "[removed]{added}"."""
        return _BRACKETS.get(self.mark, "{}").format(self.text)


def texts(record: Mapping[str, Any]) -> dict[str, str]:
    """The record's texts by name, as the user spelt them, each on one line."""
    names = ("text",) if "text_tokens" in record else ("premise", "hypothesis")
    given = record.get("texts") or {name: " ".join(record[f"{name}_tokens"]) for name in names}
    return {name: one_line(text).strip() for name, text in given.items()}


def edited(record: Mapping[str, Any], side: str, witness: Mapping[str, Any]) -> list[Span]:
    """Marks what a witness removes from the text, and what it adds."""
    if not witness.get("edits"):
        return units(record, side, witness["deleted"], "removed")
    text, is_typo = record["texts"][side], wording.question(record)["edit"] == "typo"
    spans, end = list[Span](), 0
    for edit in witness["edits"]:
        start, old, new = edit["start"], text[edit["start"] : edit["end"]], edit["text"]
        if is_typo:  # A space is often the whole of it.
            old, new = old.replace(" ", _SPACE), new.replace(" ", _SPACE)
        else:
            start, old = start + len(old) - len(old.lstrip()), one_line(old).strip()
        spans += Span(one_line(text[end:start])), Span(old, "removed"), Span(new, "added")
        end = edit["end"]
    return [span for span in (*spans, Span(one_line(text[end:]))) if span.text]


def explained(record: Mapping[str, Any], side: str) -> list[Span]:
    found = record["explanation"]
    return units(record, side, found["kept"], "kept" if found["sufficient"] else "guessed")


def units(record: Mapping[str, Any], side: str, marked: Collection[int], mark: str) -> list[Span]:
    """Gives each run of the `marked` units the mark."""
    tokens = [one_line(token).strip() for token in record[f"{side}_tokens"]]
    spelt = _spelt(tokens, texts(record)[side]) or [(" ", token) for token in tokens]
    spans: list[Span] = []
    for is_marked, group in itertools.groupby(range(len(tokens)), set(marked).__contains__):
        space, *rest = (part for index in group for part in spelt[index])
        spans += Span(space if spans else ""), Span("".join(rest), mark if is_marked else "")
    return [span for span in spans if span.text]


def one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)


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
