"""The examples that one worker process is sent."""

import dataclasses
from collections.abc import Iterator, Sequence

from dam_ibp.data import tokenizer
from dam_ibp.models.dam.encoded import DamEncoded, FirstPass
from dam_ibp.models.dam.negations import Pool, WithNegations
from dam_ibp.models.dam.tail import Tail
from dam_ibp.verify.encoded import Encoded


@dataclasses.dataclass(frozen=True)
class Batch:
    """Each example is encoded when it is reached, by the process that decides it."""

    passes: Sequence[FirstPass]
    tail: Tail
    labels: Sequence[str]
    side: int
    cased: bool

    def __iter__(self) -> Iterator[Encoded]:
        for first in self.passes:
            encoded = DamEncoded(first, self.tail, self.labels, self.side, self.cased)
            pool = pool_of(first.example.texts[self.side], self.cased)
            yield WithNegations(encoded, pool, self.cased) if pool else encoded


def pool_of(text: str, cased: bool) -> Pool | None:
    """The pool of a text that needs one."""
    pool = Pool(tokenizer.unjoined(text, cased))
    return pool if pool.negations else None
