"""The examples that one worker process is sent."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data import tokenizer
from dam_ibp.data.examples import Example
from dam_ibp.models.dam import intervals
from dam_ibp.models.dam.encoded import DamEncoded, checked
from dam_ibp.models.dam.first_pass import FirstPass
from dam_ibp.models.dam.negations import Pool, WithNegations
from dam_ibp.models.dam.tail import Tail
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions


class Passed(NamedTuple):
    """An example after the first pass, and after that of Keras if there was one.

    If it has a `Pool`, those passes were over its tokens, and `pooled` adds the text's own logits.
    """

    example: Example
    tokens: Sequence[list[str]]
    first: FirstPass
    pooled: tuple[Pool, Logits] | None
    keras_logits: np.ndarray | None = None
    keras_bound: intervals.IntervalBound | None = None


@dataclasses.dataclass(frozen=True)
class Batch:
    """Its examples are checked and bounded by the process that decides them."""

    passed: Sequence[Passed]
    tail: Tail
    labels: Sequence[str]
    side: int
    cased: bool
    options: Options

    def __iter__(self) -> Iterator[Encoded]:
        tail, side, cased = self.tail, self.side, self.cased
        seconds, bounds = self._second_pass()
        if bounds:
            roundings = [self.passed[at].first.rounding for at in bounds]
            sure = intervals.with_errors(tail, list(bounds.values()), roundings)
            bounds = dict(zip(bounds, sure, strict=True))
        for at, (example, tokens, first, pooled, *_) in enumerate(self.passed):
            first, bound = first._replace(logits=checked(first.logits, seconds[at])), bounds.get(at)
            encoded = DamEncoded(example, tokens, side, self.labels, cased, tail, first, bound)
            yield WithNegations(encoded, *pooled, cased) if pooled else encoded

    def _second_pass(self) -> tuple[np.ndarray, dict[int, intervals.IntervalBound]]:
        """The logits, and the bounds by the place of their example. Keras may have given both."""
        passed, options, limit = self.passed, self.options, self.options.max_deletions
        if passed[0].keras_logits is not None:
            given = {at: each.keras_bound for at, each in enumerate(passed) if each.keras_bound}
            return np.array([each.keras_logits for each in passed]), given
        logits = intervals.full_logits(self.tail, [each.first.pair for each in passed])
        sets = {}
        for at, each in enumerate(passed if bound_of(options) else ()):
            stays = tokenizer.protected(each.tokens[self.side], options.protect)
            if not each.pooled and (covered := Reductions.allowed(stays, limit)).sizes:
                sets[at] = covered
        if not sets:
            return logits, {}
        pairs = [passed[at].first.pair for at in sets]
        found = intervals.tight_bounds(self.tail, pairs, [*sets.values()], limit == 1, options.fold)
        return logits, dict(zip(sets, found, strict=True))


def bound_of(options: Options) -> str | None:
    """The kind of interval bound that is wanted. These bounds count words."""
    return options.method.bound if options.unit == "word" else None


def pool_of(text: str, cased: bool) -> Pool | None:
    """The pool of a text that needs one."""
    pool = Pool(tokenizer.unjoined(text, cased))
    return pool if pool.negations else None
