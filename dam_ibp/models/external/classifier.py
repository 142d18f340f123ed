"""What every model shares that can only be asked about texts."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.data import words
from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.files.errors import InputError
from dam_ibp.models.external import repeats, thresholds
from dam_ibp.models.external.batcher import Batcher, Slope, Texts
from dam_ibp.models.external.scores import SAY_INDEPENDENT
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.encoded import Confirmed, Encoded
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.logits import Logits, probability
from dam_ibp.verify.options import Options

T = TypeVar("T")

# A few seconds for a sentence, with a small transformer on a CPU.
DEFAULT_BUDGET = 200
_SEARCHES_AT_ONCE, _ANSWERS_AT_ONCE = 256, 400_000
# A budget is work. A quick model's string counts once for so many of its words.
_WORDS_A_UNIT = 128
# Two identical calls may differ by this much, as sums on a GPU do.
_REPEATABLE = 1e-5


class ExternalClassifier(Classifier):
    """A model that is given the user's own strings, as the edits leave them.

    Attributes:
        labels: the names of its scores, which are classes unless it is `independent`.
        rounding: the error allowed for in a confidence, for each unit of `1 + max |logit|`.
        batch_independent: the user's word that a function's answers do not depend on the batch.
    """

    inputs: tuple[str, ...] | None = None
    chunk = 64
    costly = reads_strings = True
    batch_independent = False
    rounding: float

    def __init__(self) -> None:
        self.batcher = Batcher(self.logits, self.slopes)
        self.repeats = repeats.Repeats(self._again, self._same)
        self._independent = self._has_repeated = False
        self._threshold: thresholds.Threshold | None = None

    @abc.abstractmethod
    def logits(self, texts: list[Texts]) -> np.ndarray:
        """Returns float64 `[texts, labels]`, for any number of texts."""

    def has_slopes(self) -> bool:
        return False

    def slopes(self, asked: list[Slope]) -> list[np.ndarray]:
        """Returns `Encoded.slopes` for each."""
        return [np.zeros(len(each.texts[each.side])) for each in asked]

    def label_by_label(
        self, independent: bool = False, threshold: thresholds.Threshold | None = None
    ) -> None:
        """Takes the user's word that the labels are independent, and their thresholds."""
        self._independent |= bool(independent)
        self._threshold = threshold
        self.thresholds()

    @property
    def independent(self) -> bool:
        """Whether each label is a yes or no of its own, as a single score is."""
        return self._independent or len(self.labels) == 1

    def thresholds(self) -> dict[str, float]:
        """The probability above which each independent label is a yes."""
        if not self.labels:  # A function's first call will name them.
            return {}
        if self.independent:
            return thresholds.thresholds(self._threshold, list(map(str, self.labels)))
        if self._threshold is not None:
            raise InputError(
                f"threshold is for independent labels, and {self.name} chooses one class of "
                f"{len(self.labels)}. {SAY_INDEPENDENT}"
            )
        return {}

    @property
    def outputs(self) -> tuple[str | None, ...]:  # type: ignore[override]
        return tuple(self.thresholds()) or (None,)

    @property
    def classes(self) -> tuple[str, ...]:
        if not self.independent:
            return self.labels
        return tuple(name for label in self.labels for name in thresholds.answers(str(label)))

    @property
    def notice(self) -> str | None:  # type: ignore[override]
        return thresholds.notice(self.thresholds()) if self.independent else None

    def rounded(self, logits: np.ndarray) -> Logits:
        """Adds the error to the logits of one class of several, or of one label, `[texts, 1]`."""
        return Logits(logits, self.rounding * (1 + np.abs(logits).max(1)))

    def confirms(self, options: Options) -> bool:
        """Whether a proof is to rest on a function's answers, which it must then repeat."""
        return options.asks_label and not self.provable

    def asks_singly(self, options: Options) -> bool:
        """A function's answer may depend on the rest of its batch, as with unmasked padding.

        So for a question about the label every string goes alone, and trying them all is a proof.
        """
        return self.confirms(options) and not self.batch_independent

    def encode(self, examples: Sequence[Example], options: Options) -> Iterator[Iterable[Encoded]]:
        if options.method.bound and not options.method.scores:
            raise InputError(
                f"verifier must be one that searches, as {self.name} has no interval bounds. "
                f"Received: {options.verifier!r}."
            )
        texts = [example.texts for example in examples]
        nominal = self.logits(texts)
        # A function may start to vary at any time. A model that we run ourselves cannot.
        if options.scores and not (self.provable and self._has_repeated):
            self._check_repeatable(nominal, self.logits(texts))
            self._has_repeated = True
        if self.confirms(options) and (len(texts) == 1 or self.batch_independent):
            self.repeats.note(dict(zip(texts, nominal, strict=True)))
        if self.asks_singly(options):
            nominal = self._each_alone(texts)
        outputs: list[tuple[int, float] | None] = [*enumerate(self.thresholds().values())] or [None]
        # The searches keep their answers, so with a large budget fewer run at once.
        searches = min(_SEARCHES_AT_ONCE, _ANSWERS_AT_ONCE // (options.budget or DEFAULT_BUDGET))
        size = max(searches // len(outputs), 1)
        for start in range(0, len(examples), size):
            yield [
                ExternalEncoded(self, example, nominal[at], options, output)
                for at, example in enumerate(examples[start : start + size], start)
                for output in outputs
            ]

    def _each_alone(self, texts: list[Texts]) -> np.ndarray:
        return np.vstack([self.logits([each]) for each in texts])

    def _again(self, texts: list[Texts]) -> np.ndarray:
        return self.logits(texts) if self.batch_independent else self._each_alone(texts)

    def _same(self, again: np.ndarray, first: np.ndarray) -> bool:
        allowed = max(_REPEATABLE, self.rounding)
        return np.allclose(again, first, allowed, allowed, equal_nan=True)

    def _check_repeatable(self, first: np.ndarray, again: np.ndarray) -> None:
        if not self._same(again, first):
            raise InputError(
                f"{self.name} is not repeatable: two calls on the same input differ by "
                f"{np.nanmax(np.abs(again - first)):.2g}. Turn dropout and other randomness off, "
                "as with model.eval() or training=False."
            )

    def map(
        self,
        decide: Callable[[Encoded], T],
        batches: Iterable[Iterable[Encoded]],
        threads: int | None,
    ) -> Iterator[list[T]]:
        for batch in batches:
            yield from self.batcher.map(decide, list(batch))

    def default_budget(self, options: Options) -> int | None:
        if not self.costly:
            return super().default_budget(options)
        # Every single deletion or truncation of the longest text, and the checks.
        is_linear = options.max_deletions == 1 or options.edit == "truncate"
        budget = MAX_TOKENS + 8 if is_linear else DEFAULT_BUDGET
        return options.default_budget(budget, budget)

    def split(self, text: str) -> list[str]:
        return words.split(text)


def label_by_label(
    classifier: Classifier, independent: bool, threshold: thresholds.Threshold | None
) -> None:
    """As the method of that name, for a model of any kind."""
    if isinstance(classifier, ExternalClassifier):
        classifier.label_by_label(independent, threshold)
    elif independent or threshold is not None:
        raise InputError(
            f"independent and threshold are for hf: and py: models, and {classifier.name} "
            "chooses one class."
        )


class AskedEncoded(Encoded):
    """An example whose reductions go to an external model as strings."""

    def _ask_through(self, model: ExternalClassifier, options: Options) -> None:
        self._asked, self._singly = model, model.asks_singly(options)
        self._confirms = model.confirms(options)
        self.replays = not self._confirms
        is_guided = options.scores and model.has_slopes()
        self.solver = "gradients" if is_guided else "audit" if model.costly else "listing"
        self._heard: dict[Texts, np.ndarray] = {}

    def _hear(self, inputs: list[Texts], answers: np.ndarray) -> Logits:
        """Keeps the answers that a proof would rest on, for `confirm`. The full text's is first."""
        if self._confirms:
            self._asked.repeats.note(heard := dict(zip(inputs, answers, strict=True)))
            self._heard |= heard
        return self._from_answers(inputs, answers)

    def confirm(self, witness: str | None, spare: float) -> Confirmed:
        if len(self._heard) < 2:
            return Confirmed()
        again, shown = self._asked.repeats, self._inputs([witness] if witness else [])
        # A call that fails by chance gives a false witness, and seldom fails twice more.
        key = [self.example.texts, *shown, *shown]
        if not again.hold([(texts, self._heard[texts]) for texts in key]):
            return Confirmed(witness=False, others=False)
        calls = min(repeats.FEWEST_CALLS + spare, repeats.MOST_CALLS) - len(key)
        return Confirmed(others=again.hold_on_a_sample(self._heard, int(calls)))

    @abc.abstractmethod
    def _from_answers(self, inputs: list[Texts], answers: np.ndarray) -> Logits:
        """Turns the external model's logits into this example's."""

    def split(self, text: str) -> list[str]:
        return words.split(text)

    def logits(self, keep: np.ndarray) -> Logits:
        return self.read([self.text(row) for row in keep])

    def read(self, texts: Sequence[str]) -> Logits:
        return self._ask(texts, self._singly)

    def replay(self, text: str) -> Logits:
        """Runs the full text again too, as the model may have changed, or its batch mattered."""
        values, error = self._ask([text, self.example.texts[self.side]], alone=True)
        drift = np.ptp(values[1] - self.full.values[0])
        return Logits(values[:1], error[:1] + drift)

    def slopes(self, text: str, weights: np.ndarray) -> np.ndarray:
        [texts] = self._inputs([text])
        return self._asked.batcher.ask_slopes(Slope(texts, self.side, tuple(weights)))

    def obstacle(self, goal: Goal) -> str | None:
        """Nothing is known of a function's precision, so its confidences prove nothing."""
        is_exact = self._asked.provable or (self._confirms and not self.is_confidence(goal))
        return super().obstacle(goal) if is_exact else "incomplete"

    def affordable(self, budget: int) -> int:
        length = 0 if self._asked.costly else sum(map(len, self.tokens))
        return budget * _WORDS_A_UNIT // max(length, _WORDS_A_UNIT)

    def _ask(self, texts: Sequence[str], alone: bool) -> Logits:
        inputs = self._inputs(texts)
        return self._hear(inputs, self._asked.batcher.ask(inputs, alone))

    def _inputs(self, texts: Iterable[str]) -> list[Texts]:
        return [self.example.with_text(self.side, text).texts for text in texts]


class ExternalEncoded(AskedEncoded):
    """`output` is the place and the threshold of one independent label, if it is about one."""

    def __init__(
        self,
        model: ExternalClassifier,
        example: Example,
        nominal: np.ndarray,
        options: Options,
        output: tuple[int, float] | None = None,
    ) -> None:
        self._ask_through(model, options)
        self._output, labels = output, model.labels
        if output:
            self.output = str(model.labels[output[0]])
            labels = thresholds.answers(self.output)
            example = example._replace(label=example.label if example.label in labels else None)
        texts, side = [words.Words(text) for text in example.texts], options.side_of(example.inputs)
        full = self._hear([example.texts], nominal[None])
        super().__init__(example, [text.tokens for text in texts], side, labels, full)
        self._words = texts[side]
        if output and output[1] != thresholds.DEFAULT:
            own = nominal[output[0]]
            self.base_probability = probability(own if self.prediction else -own)
        # A function's budget covers every call but the first: the full text's, and the checks.
        self.overhead = 0 if model.provable else 2 + (repeats.FEWEST_CALLS if self._confirms else 1)

    def text(self, keep: np.ndarray) -> str:
        return self._words.cut(keep)

    def slopes(self, text: str, weights: np.ndarray) -> np.ndarray:
        if self._output:
            weights = weights[1] * (np.arange(len(self._asked.labels)) == self._output[0])
        return super().slopes(text, weights)

    def _from_answers(self, inputs: list[Texts], answers: np.ndarray) -> Logits:
        if not self._output:
            return self._asked.rounded(answers)
        place, threshold = self._output
        error = self._asked.rounded(answers[:, [place]]).error
        return Logits(thresholds.yes_or_no(answers[:, place], threshold), error)
