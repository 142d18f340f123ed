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
    """Each example is checked and bounded when it is reached, by the process that decides it."""

    passed: Sequence[Passed]
    tail: Tail
    labels: Sequence[str]
    side: int
    cased: bool
    options: Options

    def __iter__(self) -> Iterator[Encoded]:
        tail, side, cased = self.tail, self.side, self.cased
        for example, tokens, first, pooled, second, bound in self.passed:
            if second is None:
                second = intervals.full_logits(tail, first.pair)
                bound = None if pooled else self._bound(first, tokens[side])
            sure = first._replace(logits=checked(first.logits, second))
            encoded = DamEncoded(example, tokens, side, self.labels, cased, tail, sure, bound)
            yield WithNegations(encoded, *pooled, cased) if pooled else encoded

    def _bound(self, first: FirstPass, words: list[str]) -> intervals.IntervalBound | None:
        options, limit = self.options, self.options.max_deletions
        if not bound_of(options):
            return None
        covered = Reductions.allowed(tokenizer.protected(words, options.protect), limit)
        if not covered.sizes:
            return None
        return intervals.tight_bound(self.tail, first.pair, covered, limit == 1, options.fold)


def bound_of(options: Options) -> str | None:
    """The kind of interval bound that is wanted. These bounds count words."""
    return options.method.bound if options.unit == "word" else None


def pool_of(text: str, cased: bool) -> Pool | None:
    """The pool of a text that needs one."""
    pool = Pool(tokenizer.unjoined(text, cased))
    return pool if pool.negations else None
