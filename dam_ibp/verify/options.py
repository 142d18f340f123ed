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
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.verify.rule import TOLERANCE
from dam_ibp.verify.solvers.verifiers import VERIFIERS, Verifier

SIDES = (*PAIR, *SINGLE)
PROPERTIES = ("confidence", "label")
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
        property: that no reduction raises the "confidence", or that none changes the "label".
        explain: also find the units that the label rests on.
        unit: what one deletion removes, a "word" or a "sentence".
        target: the one predicted class whose examples are verified; None for all.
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
    property: str = "confidence"
    explain: bool = False
    unit: str = "word"
    target: str | None = None

    def __post_init__(self) -> None:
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
            "property": _choice("property", self.property, PROPERTIES),
            "explain": _switch("explain", self.explain),
            "unit": _choice("unit", self.unit, UNITS),
            "target": None if self.target is None else str(self.target),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.allowed_rise and self.property == "label":
            _refuse("allowed_rise", "0 with the label, which has no rise", self.allowed_rise)
        if self.explain and self.verifier not in ("complete", "none"):
            _refuse("verifier", "complete or none, to explain", self.verifier)
        if self.unit != "word" and self.method.bound and not self.method.scores:
            _refuse("verifier", "one that searches, as the bounds count words", self.verifier)

    @classmethod
    def named(cls, values: Mapping[str, Any]) -> "Options":
        """Takes a user's keyword arguments."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in values.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"They are {', '.join(known)}."
            raise InputError(f"there is no option {name!r}. {hint}")
        return cls(**values)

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
