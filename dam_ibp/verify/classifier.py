"""All that verification, journals, summaries and reports know of a model."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from dam_ibp.data.examples import Example, text_problem
from dam_ibp.data.tokenizer import MAX_PASSAGE, tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.verify.encoded import Encoded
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
        costly: whether each text that it reads takes long, as a transformer's does.
        in_step: whether the searches of a chunk share their calls, and so all end together.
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
    in_step = False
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
