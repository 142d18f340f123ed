"""Examples that are already in memory."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from dam_ibp.data.examples import PAIR, Example


class ExampleList:
    """An `ExampleSource` over the given examples, which it numbers anew."""

    def __init__(self, name: str, examples: Iterable[Example]) -> None:
        self._examples = [example._replace(row=row) for row, example in enumerate(examples)]
        self.name = name
        self.inputs = self._examples[0].inputs if self._examples else PAIR
        self.unlabelled = sum(example.label is None for example in self._examples)
        self.has_labels = self.unlabelled < len(self._examples)
        self.skipped = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    def fingerprint(self) -> str:
        rows = [[*each.texts, each.label, each.id, each.row] for each in self._examples]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()
