"""The model that gives the labels, and the checks that its classes are the file's."""

import math
import shlex
from collections.abc import Sequence

import numpy as np
from scipy import optimize

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import label_key, listed
from dam_ibp.files.errors import error_at
from dam_ibp.models import schemes
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.models.trainable import TrainingData
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

_FIRST_CALL = 8
# On n rows, chance moves a count of right answers by sqrt(n) at most, as a standard deviation.
_DEVIATIONS = 3


class Teacher:
    """An external model whose classes are those of the training data.

    Attributes:
        validation: the validation rows that it can read whole.
    """

    def __init__(self, config: TeachingConfig, data: TrainingData) -> None:
        model = _load(config)
        if not isinstance(model, ExternalClassifier):
            raise error_at(config.teacher, None, "must be a function from texts to scores.")
        if isinstance(model, FunctionClassifier):
            model.describe(data.identity.get("labels") or None, config.probabilities)  # type: ignore[arg-type]
        self.model, self.labels = model, data.labels
        self.validation = [example for example in data.validation if not model.problem(example)]
        if not self.validation:
            cause = f"can read no validation example: {model.problem(data.validation[0])}"
            raise error_at(model.name, None, cause)
        # This settles a function's labels, and stops one that is broken or not repeatable.
        list(model.encode(self.validation[:_FIRST_CALL], Options()))
        self._columns = self._match()

    def in_order(self, logits: np.ndarray) -> np.ndarray:
        """Puts the model's logits in the order of the data's labels."""
        return logits[:, self._columns]

    def check_order(self, examples: Sequence[Example], predictions: np.ndarray) -> None:
        """Stops if the labelled examples show that its class names are in the wrong order."""
        counts = np.zeros((len(self.labels),) * 2)
        gold = np.array([self.labels.index(str(example.label)) for example in examples])
        np.add.at(counts, (predictions, gold), 1)
        _, meant = optimize.linear_sum_assignment(counts, maximize=True)
        right, at_best, rows = counts.trace(), counts[:, meant].trace(), len(examples)
        if at_best - right > _DEVIATIONS * math.sqrt(rows):
            order = [self.labels[meant[place]] for place in np.argsort(self._columns)]
            raise error_at(
                self.model.name,
                None,
                f"is right on {right / rows:.0%} of the validation rows, and would be on "
                f"{at_best / rows:.0%} if its scores stood for {listed(order)}, in that order. "
                "Correct its class names, or the file's labels.",
            )

    def _match(self) -> list[int]:
        model, classes = self.model, list(map(str, self.model.labels))
        if model.independent:
            cause = "has independent labels, and a teacher must choose one class of two or more."
            raise error_at(model.name, None, cause)
        keys, wanted = ([label_key(name) for name in names] for names in (classes, self.labels))
        if sorted(keys) == sorted(wanted):
            return [keys.index(key) for key in wanted]
        cause = f"has the classes {listed(classes)}, and the data has {listed(self.labels)}."
        if len(keys) != len(wanted):
            advice = "They must be the same."
        elif isinstance(model, FunctionClassifier) and keys == list(map(str, range(len(keys)))):
            advice = "Name its scores in order, with --labels or its attribute `labels`."
        else:
            odd = next(label for label in self.labels if label_key(label) not in keys)
            advice = f"Give the data its names: --rename_labels={shlex.quote(f'{odd}:CLASS')},..."
        raise error_at(model.name, None, f"{cause} {advice}")


def _load(config: TeachingConfig) -> Classifier:
    if not config.teacher_bfloat16:
        return schemes.load_external(config.teacher)
    from dam_ibp.models.external.bfloat16 import Bfloat16Classifier  # needs PyTorch

    return Bfloat16Classifier(config.teacher.removeprefix("hf:"))
