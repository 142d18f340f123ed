"""What the terminal and the page both say about a record."""

import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

REASONS = {
    "vacuous": "there is nothing to delete",
    "bound": "one bound covers every reduction",
    "branching": "branch and bound covers every reduction",
    "exhaustive": "every reduction was tried",
    "tie": "a reduction comes within the tolerance of the confidence",
    "budget": "the budget ran out",
    "incomplete": "this verifier cannot say",
    "unspaced": "its words have no spaces between them, so they cannot be deleted one by one",
    "numerical": "the arithmetic was not reliable enough",
}


class Run(NamedTuple):
    """Neighbouring words that a witness keeps or deletes, and the space before them."""

    space: str
    text: str
    is_deleted: bool


def texts(record: Mapping[str, Any]) -> dict[str, str]:
    """The record's texts by name, as the user spelt them, each on one line."""
    names = ("text",) if "text_tokens" in record else ("premise", "hypothesis")
    given = record.get("texts") or {name: " ".join(record[f"{name}_tokens"]) for name in names}
    return {name: re.sub(r"\s+", " ", text).strip() for name, text in given.items()}


def witness_runs(record: Mapping[str, Any], side: str) -> list[Run]:
    """Splits the reduced text into the runs that the witness keeps and deletes."""
    tokens, deleted = record[f"{side}_tokens"], set(record["witness"]["deleted"])
    spelt = _spelt(tokens, texts(record)[side]) or [(" ", token) for token in tokens]
    runs: list[Run] = []
    for is_deleted, group in itertools.groupby(range(len(tokens)), deleted.__contains__):
        space, *rest = (part for index in group for part in spelt[index])
        runs.append(Run(space if runs else "", "".join(rest), is_deleted))
    return runs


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
