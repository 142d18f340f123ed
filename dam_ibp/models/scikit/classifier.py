"""A fitted pipeline of scikit-learn as a model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from dam_ibp.models.external import scores
from dam_ibp.models.external.classifier import DEFAULT_BUDGET
from dam_ibp.models.external.function import FunctionClassifier, Labels
from dam_ibp.models.scikit import stock
from dam_ibp.models.scikit.estimators import Estimator
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options

T = TypeVar("T")


class PipelineClassifier(FunctionClassifier):
    """It is sent batches, unless one of its steps is the user's own and nobody vouches for it."""

    name = "the pipeline"
    batch = 1024

    def __init__(
        self, pipeline: Any, labels: Labels = None, probabilities: bool | None = None
    ) -> None:
        estimator = Estimator(pipeline)
        super().__init__(estimator, estimator.names(scores.label_names(labels)), probabilities)
        self.was_given_labels = False  # It sorts its classes, so nobody chose their order.
        self._foreign = stock.foreign_part(pipeline)
        is_vouched_for = getattr(pipeline, "batch_independent", False) is True
        self.batch_independent = is_vouched_for or not self._foreign

    @property
    def costly(self) -> bool:  # type: ignore[override]
        """A text costs 60 times as much alone as in a batch."""
        return not self.batch_independent

    @property
    def notice(self) -> str | None:  # type: ignore[override]
        if not self.costly:
            return super().notice
        return (
            f"The pipeline's {self._foreign} is not scikit-learn's own, so for a proof each text "
            "is sent by itself. If no text affects the answer to another, set "
            "`pipeline.batch_independent = True`, which is far quicker."
        )

    def default_budget(self, options: Options) -> int | None:
        """A confidence is never proved, and a small budget finds its witnesses."""
        if self.costly or options.asks_label or options.verifier != "complete":
            return super().default_budget(options)
        return 10 * DEFAULT_BUDGET

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        """One search fills a batch by itself, and several at once would only hold more strings."""
        if self.costly:
            return super().map(decide, batches, threads)
        return Classifier.map(self, decide, ([one] for batch in batches for one in batch), threads)
