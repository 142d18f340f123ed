"""What to verify, and how hard to try. The flags and the API are both checked here."""

import builtins
import dataclasses
import difflib
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import numpy as np

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.data.substitutes import Substitutes
from dam_ibp.data.tokenizer import MAX_TOKENS, tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.verify.rule import TOLERANCE
from dam_ibp.verify.solvers.verifiers import VERIFIERS, Verifier

SIDES = (*PAIR, *SINGLE)
PROPERTIES = ("confidence", "label")
EDITS = ("delete", "truncate", "typo", "substitute")
MAX_TYPOS, MAX_ALPHABET = 16, 1000
# The options that only some edits have, and those edits.
_OF_SOME_EDITS = {
    "max_deletions": EDITS[:2],
    "max_edits": EDITS[2:],
    "alphabet": ("typo",),
    "substitutes": ("substitute",),
    "explain": ("delete",),
    "shortest": ("delete",),
}
UNITS = ("word", "sentence")


@dataclasses.dataclass(frozen=True)
class Options:
    """The property, and the method that checks it.

    Attributes:
        verifier: one of `VERIFIERS`.
        side: the sentence of a pair that loses words, "premise" or "hypothesis".
        max_deletions: how many words may go at once; None for any number.
        protect: words and phrases that may not be deleted.
        tolerance: a proof needs every reduction this far below the allowed confidence, and a
            witness must be this far above it.
        budget: the work allowed for one example, in reductions scored; None for the default.
            It is a count and not a time, so verdicts are the same on every machine.
        fold: bound class differences, and not each logit by itself.
        seed: for the searches that draw reductions.
        shortest: also search for the shortest reductions that keep the confidence and the label.
        allowed_rise: how far above the nominal confidence a reduction may go.
        property: that no edit raises the "confidence", or that none changes the "label". The
            default is the first, but for typos and substitutes.
        explain: also find the units that the label rests on.
        unit: what one deletion removes, a "word" or a "sentence".
        target: the one predicted class whose examples are verified; None for all.
        edit: one of `EDITS`.
        max_edits: how many typos or substitutes there may be at once, 1 by default, or "all".
        alphabet: what a typo may bring in; None for printable ASCII and the text's own characters.
        substitutes: a path or a mapping, which becomes a `Substitutes`.
        abstain_below: the probability below which another label is no violation.
    """

    verifier: str = "complete"
    side: str = "premise"
    max_deletions: int | None = None
    protect: tuple[str, ...] = ()
    tolerance: float = TOLERANCE
    budget: int | None = None
    fold: bool = True
    seed: int = 0
    shortest: bool = False
    allowed_rise: float = 0.0
    property: str = ""
    explain: bool = False
    unit: str = "word"
    target: str | None = None
    edit: str = "delete"
    max_edits: int | str | None = None
    alphabet: str | None = None
    substitutes: Any = None
    abstain_below: float | None = None

    def __post_init__(self) -> None:
        changes_words = _choice("edit", self.edit, EDITS) in _OF_SOME_EDITS["max_edits"]
        for name, edits in _OF_SOME_EDITS.items():
            if getattr(self, name) not in (None, False) and self.edit not in edits:
                raise InputError(f"{name} is for the edit {' or '.join(edits)}, not {self.edit}.")
        usual = "label" if changes_words or self.abstain_below else "confidence"
        checked = {
            "verifier": _choice("verifier", self.verifier, VERIFIERS),
            "side": _choice("side", self.side, SIDES),
            "max_deletions": _limit("max_deletions", self.max_deletions),
            "protect": _words("protect", self.protect),
            "tolerance": _size("tolerance", self.tolerance),
            "budget": _limit("budget", self.budget),
            "fold": _switch("fold", self.fold),
            "seed": _whole("seed", self.seed, minimum=0),
            "shortest": _switch("shortest", self.shortest),
            "allowed_rise": _size("allowed_rise", self.allowed_rise),
            "property": _choice("property", self.property or usual, PROPERTIES),
            "explain": _switch("explain", self.explain),
            "unit": _choice("unit", self.unit, UNITS),
            "target": None if self.target is None else str(self.target),
            "max_edits": _max_edits(self.max_edits, self.edit) if changes_words else None,
            "alphabet": _alphabet(self.alphabet),
            "substitutes": _substitutes(self.substitutes) if self.edit == "substitute" else None,
            "abstain_below": _probability("abstain_below", self.abstain_below),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.allowed_rise and self.property == "label":
            _refuse("allowed_rise", "0 with the label, which has no rise", self.allowed_rise)
        if usual == "label" and self.property != usual:
            cause = f"the edit {self.edit}" if changes_words else "abstain_below"
            _refuse("property", f"label with {cause}", self.property)
        if changes_words and self.unit != "word":
            _refuse("unit", f"word with the edit {self.edit}", self.unit)
        if self.edit != "delete" and self.verifier not in ("complete", "oracle", "none"):
            _refuse(
                "verifier", f"complete, oracle or none with the edit {self.edit}", self.verifier
            )
        if self.explain and self.verifier not in ("complete", "none"):
            _refuse("verifier", "complete or none, to explain", self.verifier)
        if self.unit != "word" and self.method.bound and not self.method.scores:
            _refuse("verifier", "one that searches, as the bounds count words", self.verifier)

    @classmethod
    def named(cls, values: Mapping[str, Any], usual_property: str | None = None) -> "Options":
        """Takes a user's keyword arguments, and the question that their model is usually asked."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in values.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"They are {', '.join(known)}."
            raise InputError(f"there is no option {name!r}. {hint}")
        is_open = not (values.get("property") or values.get("allowed_rise"))
        return cls(**{**values, "property": usual_property} if is_open else values)

    def to_record(self) -> dict[str, Any]:
        """Plain JSON values. A table of substitutes stands there as its hash."""
        return {**vars(self), "substitutes": self.substitutes and self.substitutes.sha256}

    @builtins.property
    def method(self) -> Verifier:
        return VERIFIERS[self.verifier]

    @builtins.property
    def scores(self) -> bool:
        """Whether any reduction is to be scored."""
        return self.method.scores or self.explain or self.shortest

    @builtins.property
    def asks_label(self) -> bool:
        """Whether anything is to be proved about the label."""
        return self.explain or (self.property == "label" and self.verifier != "none")

    def default_budget(self, explanation: int | None, verdict: int | None) -> int | None:
        """A verdict and an explanation each get half of a budget, so together they get double."""
        if not (self.explain and explanation):
            return verdict
        return explanation if self.verifier == "none" else 2 * explanation

    def question(self, inputs: tuple[str, ...]) -> dict[str, Any]:
        """What a verdict is about, as plain JSON values."""
        return {
            "property": self.property,
            "unit": self.unit,
            "side": inputs[self.side_of(inputs)],
            "max_deletions": self.max_deletions,
            "protect": list(self.protect),
            "allowed_rise": self.allowed_rise,
            "tolerance": self.tolerance,
            "target": self.target,
            "edit": self.edit,
            "max_edits": self.max_edits,
            "alphabet": self.alphabet,
            "substitutes": self.substitutes and self.substitutes.sha256,
            "abstain_below": self.abstain_below,
        }

    def side_of(self, inputs: tuple[str, ...]) -> int:
        """Which text of an example loses words. A single text does, also by the default side."""
        if self.side in inputs:
            return inputs.index(self.side)
        if self.side == "premise":
            return 0
        _refuse("side", f"{' or '.join(inputs)} for this input", self.side)


def device_name(value: object) -> str:
    """Checks a device, and spells it as "cpu", "gpu" or "gpu:N"."""
    name = str(value).lower().replace("cuda", "gpu")
    if not re.fullmatch(r"cpu|gpu(:[0-9]+)?", name):
        _refuse("device", "cpu, gpu or gpu:N", value)
    return name


def _refuse(name: str, wanted: str, value: object) -> NoReturn:
    raise InputError(f"{name} must be {wanted}. Received: {value!r}.")


def _choice(name: str, value: object, choices: Iterable[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        _refuse(name, f"one of {', '.join(choices)}", value)
    return str(value)


def _whole(name: str, value: object, minimum: int) -> int:
    if not (isinstance(value, numbers.Integral) and int(value) >= minimum):
        _refuse(name, f"a whole number, {minimum} or more", value)
    return int(value)


def _limit(name: str, value: object) -> int | None:
    return None if value is None else _whole(name, value, minimum=1)


def _max_edits(value: object, edit: str) -> int | str:
    if value == "all" and edit == "substitute":
        return "all"
    most, more = (MAX_TYPOS, "") if edit == "typo" else (MAX_TOKENS, ", or all")
    number = int(value) if isinstance(value, str) and value.isdecimal() else value
    if not (number is None or (isinstance(number, numbers.Integral) and 1 <= int(number) <= most)):
        _refuse("max_edits", f"a whole number from 1 to {most:,}{more} with the edit {edit}", value)
    return 1 if number is None else int(number)


def _alphabet(value: object) -> str | None:
    if value is None:
        return None
    if not (isinstance(value, str) and 0 < len(set(value)) <= MAX_ALPHABET):
        _refuse("alphabet", f"a string of 1 to {MAX_ALPHABET:,} different characters", value)
    return "".join(sorted(set(value)))


def _substitutes(value: object) -> Substitutes:
    if value is None:
        raise InputError("substitutes must be given with the edit substitute.")
    return Substitutes.of(value)


def _probability(name: str, value: object) -> float | None:
    if not (value is None or (isinstance(value, numbers.Real) and 0 <= float(value) < 1)):
        _refuse(name, "a probability, from 0 to below 1", value)
    return float(value) if value else None


def _size(name: str, value: object) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
        _refuse(name, "a finite number, 0 or more", value)
    return float(value)


def _switch(name: str, value: object) -> bool:
    if not (isinstance(value, numbers.Integral | np.bool_) and value in (0, 1)):
        _refuse(name, "True or False", value)
    return bool(value)


def _words(name: str, value: object) -> tuple[str, ...]:
    """A string lists words between commas, as the flag does."""
    if isinstance(value, str):
        value = [word.strip() for word in value.split(",")] if value.strip(",") else [value]
    words = tuple(value) if isinstance(value, Iterable) else () if value is None else (value,)
    if not all(isinstance(word, str) and tokenize(word) for word in words):
        _refuse(name, "words that are not blank", value)
    return tuple(map(str, words))
