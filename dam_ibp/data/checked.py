"""A corpus, less the examples that a model cannot read."""

from collections.abc import Callable, Iterator

from dam_ibp.data.examples import SHOWN_SKIPS, Example, ExampleSource
from dam_ibp.files.errors import InputError


class Checked:
    """An `ExampleSource` in which an example with a `problem` is a bad row, as it is in a file."""

    def __init__(
        self, source: ExampleSource, problem: Callable[[Example], str | None], skip_bad_rows: bool
    ) -> None:
        self._source, self._problem, self._skips = source, problem, skip_bad_rows
        self.name, self.inputs, self.has_labels = source.name, source.inputs, source.has_labels
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []

    def __iter__(self) -> Iterator[Example]:
        skipped = 0
        for example in self._source:
            if not (cause := self._problem(example)):
                yield example
                continue
            message, skipped = f"{self.name}, row {example.row:,}: {cause}", skipped + 1
            if not self._skips:
                raise InputError(f"{message} --skip_bad_rows leaves such rows out.")
            if len(self.skipped_examples) < SHOWN_SKIPS and message not in self.skipped_examples:
                self.skipped_examples.append(message)
        self.skipped, self.unlabelled = skipped + self._source.skipped, self._source.unlabelled

    def fingerprint(self) -> str:
        return self._source.fingerprint()
