"""Pairs that are already in memory."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from dam_ibp.data.pairs import Pair


class PairList:
    """A `PairSource` over the given pairs, which it numbers anew."""

    def __init__(self, name: str, pairs: Iterable[Pair]) -> None:
        self._pairs = [pair._replace(row=row) for row, pair in enumerate(pairs)]
        self.name = name
        self.unlabelled = sum(pair.label is None for pair in self._pairs)
        self.has_labels = self.unlabelled < len(self._pairs)
        self.skipped = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._pairs)

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._pairs).encode()).hexdigest()
