"""A trained network, as verification sees it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vectors import WordVectors
from dam_ibp.evaluation import workers
from dam_ibp.models import parts
from dam_ibp.models.dam import intervals
from dam_ibp.models.dam.batch import Batch, Passed, bound_of, pool_of
from dam_ibp.models.dam.encoded import checked
from dam_ibp.models.dam.first_pass import first_passes
from dam_ibp.models.dam.weights import front_and_tail
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options

if TYPE_CHECKING:  # They need TensorFlow.
    from dam_ibp.models.dam.keras_pass import KerasPass
    from dam_ibp.models.dam.network import DecomposableAttention

T = TypeVar("T")

# Few enough that no worker is left alone with much at the end, and enough to be worth sending.
_EXAMPLES_A_TASK = 24
_GROUPS_A_CHECK = 8


@dataclasses.dataclass(eq=False)
class DamClassifier(Classifier):
    """A trained network, and all that gives its inputs and outputs a meaning.

    It reads a single text as the premise of a pair whose hypothesis is empty. TensorFlow is needed
    only by `network`, by a GPU, and by the verifiers that are an interval bound and no more.

    Attributes:
        source: a Keras network or a stored one. Its weights are read anew for each call.
    """

    source: parts.HasWeights
    vectors: WordVectors
    labels: tuple[str, ...]
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    inputs: tuple[str, ...] = PAIR
    name: str = "a decomposable attention model"

    @property
    def network(self) -> "DecomposableAttention":
        return parts.in_keras(self.source)

    def use_device(self, device: str) -> None:
        """A GPU runs the Keras pass. The first pass and the searches stay on the CPU."""
        if device != "cpu":
            from dam_ibp.models.dam import keras_pass

            keras_pass.check_device(device)
        self.device = device
        vars(self).pop("_keras_pass", None)

    def fingerprint(self) -> str:
        """Hashes the labels, the vectors and the weights."""
        described = [self.labels, self.vectors.fingerprint]
        if self.inputs != PAIR:
            described.append(self.inputs)
        return parts.fingerprint(self.source, described)

    def logits_of(self, examples: Sequence[Example]) -> Logits:
        """A row for each example, in order. A second pass checks one pair of each group."""
        front, tail = front_and_tail(self.source, side=0)
        split = functools.cache(functools.partial(tokenize, cased=self.vectors.cased))
        # Strings that differ only in capitals or spaces have the same tokens.
        numbers: dict[tuple[tuple[str, ...], ...], int] = {}
        tokens = (tuple(tuple(split(text)) for text in each.texts) for each in examples)
        rows = [numbers.setdefault(each, len(numbers)) for each in tokens]
        pairs = [_sided(each, 0) for each in numbers]
        values, error = np.empty((len(pairs), len(self.labels))), np.empty(len(pairs))
        groups = first_passes(front, tail, self.vectors, pairs)
        while some := list(itertools.islice(groups, _GROUPS_A_CHECK)):
            seconds = intervals.full_logits(tail, [group.of_pair(0).pair for _, group in some])
            for (places, group), second in zip(some, seconds, strict=True):
                agree = checked(group.logits.row(0), second).error < np.inf
                values[places] = group.logits.values
                error[places] = np.where(agree, group.logits.error, np.inf)
        return Logits(values[rows], error[rows])

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        side, cased = options.side_of(self.inputs), self.vectors.cased
        tokens = [[tokenize(text, cased) for text in each.texts] for each in examples]
        pools = {
            at: p for at, each in enumerate(examples) if (p := pool_of(each.texts[side], cased))
        }
        pooled = {}
        if pools:
            own = self.logits_of([examples[at] for at in pools])
            for row, (at, pool) in enumerate(pools.items()):
                tokens[at][side], pooled[at] = pool.tokens, (pool, own.row(row))
        from_keras: Sequence[tuple] = [()] * len(examples)
        if self.device != "cpu" or (options.method.bound and not options.method.scores):
            from_keras = self._keras_pass(tokens, self.vectors, options, side, bound_of(options))
        front, tail = front_and_tail(self.source, side)
        groups = first_passes(front, tail, self.vectors, [_sided(each, side) for each in tokens])
        passed = (
            Passed(examples[at], tokens[at], group.of_pair(place), pooled.get(at), *from_keras[at])
            for places, group in groups
            for place, at in enumerate(places)
        )
        while some := list(itertools.islice(passed, _EXAMPLES_A_TASK)):
            yield Batch(some, tail, self.labels, side, cased, options)

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        return workers.map_batches(decide, batches, threads)

    @functools.cached_property
    def _keras_pass(self) -> "KerasPass":
        from dam_ibp.models.dam.keras_pass import KerasPass

        return KerasPass(self.source, self.device)


def _sided(texts: Sequence[Sequence[str]], side: int) -> tuple[Sequence[str], Sequence[str]]:
    """The tokens of the text that loses words, and those of the other, if there is one."""
    return texts[side], texts[1 - side] if texts[1:] else []
