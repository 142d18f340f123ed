"""All that verification, journals, summaries and reports know of a model."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from dam_ibp.data.examples import Example, text_problem
from dam_ibp.data.tokenizer import MAX_PASSAGE, tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.on_strings import Reread
from dam_ibp.verify.options import Options
from dam_ibp.verify.solvers.verifiers import VERIFIERS

T = TypeVar("T")


class Classifier(abc.ABC):
    """A model of any kind.

    Attributes:
        labels: the classes, in the order of the logits.
        inputs: `PAIR` or `SINGLE`, or None if it reads either.
        name: what reports call it.
        revision: its commit in a hub, if it has one.
        files: what it was read from, which no output may replace.
        device: where it runs: "cpu", "gpu" or "gpu:N".
        provable: whether the confidence in any prediction can be proved.
        costly: whether each text that it reads takes long, as a transformer's does. The searches
            of a chunk then share their calls, and so all end together.
        reads_strings: whether its `Encoded` can `read` any string, and not only reductions.
        any_length: whether it can be verified on a text of any number of words.
        usual_property: what it is asked if the user does not say, unless that is the confidence.
        hashed: whether its fingerprint covers all that decides its answers. It cannot for a user's
            own code, which may load weights or call a service.
        outputs: the names of its independent labels, if it has such. Each has a result of its own.
        notice: what a reader of its results must be told first.
        chunk: the most examples that it is given at once.
    """

    labels: tuple[str, ...]
    inputs: tuple[str, ...] | None
    name: str
    revision: str | None = None
    files: Sequence[Path] = ()
    device = "cpu"
    provable = True
    costly = False
    reads_strings = False
    any_length = False
    usual_property: str | None = None
    hashed = True
    outputs: tuple[str | None, ...] = (None,)
    notice: str | None = None
    chunk = 2048

    @property
    def classes(self) -> tuple[str, ...]:
        """All that it can predict."""
        return self.labels

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """A SHA-256 of what a certificate speaks about."""

    @abc.abstractmethod
    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        """Yields an `Encoded` for each example and output, in batches and in any order."""

    def logits_of(self, examples: Sequence[Example]) -> Logits:
        """A row for each example, in order. A model may have a quicker way than this."""
        numbered = [example._replace(row=row) for row, example in enumerate(examples)]
        batches = self.encode(numbered, Options("none"))
        rows = {each.example.row: each.full for batch in batches for each in batch}
        return Logits(
            *map(np.concatenate, zip(*(rows[at] for at in range(len(rows))), strict=True))
        )

    def decided(
        self,
        decide: Callable[[Encoded], T],
        examples: Sequence[Example],
        options: Options,
        threads: int | None,
    ) -> Iterator[list[T]]:
        """Encodes and decides the examples, and yields the results in batches and in any order."""
        if options.edit == "delete" or self.reads_strings:
            return self.map(decide, self.encode(examples, options), threads)
        side = options.side_of(examples[0].inputs)
        return ([decide(Reread(each, side, self.labels, self.logits_of))] for each in examples)

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        """Decides every example, and yields the results in batches and in any order.

        A model overrides this to work on several examples at once.
        """
        return ([decide(encoded) for encoded in batch] for batch in batches)

    def can_prove(self, options: Options) -> bool:
        """Any model's label can be proved, by trying every reduction."""
        return options.method.proves and (self.provable or options.property == "label")

    def use_device(self, device: str) -> None:
        if device != self.device:
            raise InputError(f"the device of {self.name} cannot be chosen.")

    def default_budget(self, options: Options) -> int | None:
        """The budget of options that name none."""
        return options.default_budget(VERIFIERS["complete"].budget, options.method.budget)

    def split(self, text: str) -> list[str]:
        """The words of a text, as deletions and the limits on length count them."""
        return tokenize(text)

    def problem(self, example: Example) -> str | None:
        """Says why the model cannot read an example whole, if it cannot."""
        return text_problem(example, self.split, MAX_PASSAGE)
