"""A fitted pipeline of scikit-learn as a model."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from dam_ibp.data.examples import SINGLE, Example
from dam_ibp.models.external import scores
from dam_ibp.models.external.classifier import DEFAULT_BUDGET
from dam_ibp.models.external.function import FunctionClassifier, Labels
from dam_ibp.models.scikit import stock
from dam_ibp.models.scikit.estimators import Estimator, reads_single_texts
from dam_ibp.models.scikit.vocabulary import Vocabulary
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options

T = TypeVar("T")

# The witnesses of so many texts share a call of the pipeline.
_AT_ONCE = 64


class PipelineClassifier(FunctionClassifier):
    """It is sent batches, unless one of its steps is the user's own and nobody vouches for it."""

    name = "the pipeline"
    batch = 1024
    chunk = 512

    def __init__(
        self, pipeline: Any, labels: Labels = None, probabilities: bool | None = None
    ) -> None:
        estimator = Estimator(pipeline)
        super().__init__(estimator, estimator.names(scores.label_names(labels)), probabilities)
        self.was_given_labels = False  # It sorts its classes, so nobody chose their order.
        self.inputs = SINGLE if reads_single_texts(pipeline) else None
        self._pipeline = pipeline
        self._vocabulary: Vocabulary | None = None
        self._foreign = stock.foreign_part(pipeline)
        is_vouched_for = getattr(pipeline, "batch_independent", False) is True
        self.batch_independent = is_vouched_for or not self._foreign
        self.any_length = self.batch_independent

    @property
    def costly(self) -> bool:  # type: ignore[override]
        """A text costs 60 times as much alone as in a batch."""
        return not self.batch_independent

    @property
    def notice(self) -> str | None:  # type: ignore[override]
        from dam_ibp.models.scikit.linear import (  # imports scikit-learn
            LinearPipeline,
            UnsupportedError,
        )

        if self.independent:
            return super().notice
        if self.costly:
            return (
                f"The pipeline's {self._foreign} is not scikit-learn's own, so for a proof each "
                "text is sent by itself. If no text affects the answer to another, set "
                "`pipeline.batch_independent = True`, which is far quicker."
            )
        rest = "the edited texts are listed, or searched where they are too many for the budget."
        try:
            LinearPipeline(self._pipeline)
        except UnsupportedError as part:
            return f"This pipeline has no bounds, because of its {part}. So {rest}"
        return f"This pipeline's label has bounds for deleting words. For other questions, {rest}"

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        batches = super().encode(examples, options)
        is_deletion = options.edit == "delete" and options.unit == "word"
        wants_bounds = options.asks_label and (options.explain or options.method.bound)
        if not (is_deletion and wants_bounds and not self.independent):
            return batches
        bounded = self._encoder()
        return (list(map(bounded, batch)) for batch in batches)

    def _encoder(self) -> Callable[[Encoded], Encoded]:
        """Reads the pipeline afresh, as it may have been fitted again since the last call."""
        from dam_ibp.models.scikit.linear import LinearPipeline, UnsupportedError

        try:
            linear = LinearPipeline(self._pipeline)
        except UnsupportedError:
            return lambda asked: asked
        from dam_ibp.models.scikit.encoded import Encoder  # imports Numba

        columns, orders = linear.vectoriser.vocabulary_, tuple(linear.vectoriser.ngram_range)
        known = self._vocabulary
        if not (known and known.columns is columns and known.orders == orders):
            known = self._vocabulary = Vocabulary(columns, orders)
        return Encoder(linear, known)

    def default_budget(self, options: Options) -> int | None:
        """A confidence is never proved, and a small budget finds its witnesses."""
        is_linear = options.max_deletions == 1 or options.edit == "truncate"
        if self.costly or is_linear or options.asks_label or options.verifier != "complete":
            return super().default_budget(options)
        return 10 * DEFAULT_BUDGET

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        """A search that lists strings fills a batch, and several would only hold more strings."""
        if self.costly:
            yield from super().map(decide, batches, threads)
            return
        waiting = itertools.chain.from_iterable(batches)
        while group := list(itertools.islice(waiting, _AT_ONCE)):
            yield from self.batcher.map(decide, [one for one in group if one.solver == "tree"])
            yield from ([decide(one)] for one in group if one.solver != "tree")
