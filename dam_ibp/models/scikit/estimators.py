"""Asks a fitted scikit-learn classifier about strings, as if it were a function."""

from typing import Any

import numpy as np

from dam_ibp.data.label_names import listed
from dam_ibp.files.errors import InputError
from dam_ibp.models.external.scores import label_names

_TIE = 1e-9
# A forest often gives exactly 0, and its label can be proved only if the logits are finite.
_LEAST_PROBABILITY = 2.0**-53
_WRAP = "Audit a function of your own that returns a score for each class."
_SEVERAL = f"the model predicts several labels for a text. {_WRAP}"


def is_estimator(model: object) -> bool:
    return hasattr(model, "fit") and hasattr(model, "predict") and not callable(model)


class Estimator:
    """Returns a logit for each class, and the highest is always that of the model's `predict`."""

    def __init__(self, model: Any) -> None:
        self._model, self._method = model, method(model)
        if not (hasattr(model, "classes_") and hasattr(model, self._method)):
            raise InputError(
                f"the {type(model).__name__} is not a fitted classifier with decision_function or "
                f"predict_proba. {_WRAP}"
            )
        if np.ndim(model.classes_[0]):
            raise InputError(_SEVERAL)
        if getattr(model, "n_features_in_", None):
            raise InputError(
                f"the {type(model).__name__} reads features, and not texts. Put its vectoriser "
                "before it, as in make_pipeline(vectoriser, classifier)."
            )

    def names(self, given: tuple[str, ...]) -> tuple[str, ...]:
        """Its own classes, in its own order, unless `given` has a new name for each of them."""
        own = label_names(self._model.classes_)
        shared = set(map(str, own)) & set(map(str, given))
        if given and (len(given) != len(own) or 0 < len(shared) < len(own)):
            raise InputError(
                f"labels must be the model's classes, {listed(list(map(str, own)))}, or a new name "
                f"for each in that order. Received: {given!r:.80}."
            )
        return given if given and not shared else own

    def __call__(self, texts: list[Any]) -> dict[str, np.ndarray]:
        inputs, model = texts, self._model
        if _is_plain_pipeline(model):  # Most of the time goes on the features: make them once.
            inputs, model = _features(model, texts), model[-1]
        predicted = np.asarray(model.predict(inputs))
        if predicted.ndim > 1:
            raise InputError(_SEVERAL)
        values = np.asarray(getattr(model, self._method)(inputs))
        if values.ndim == 1:  # Of two classes, it gives the second one's lead.
            values = np.column_stack([np.zeros(len(values)), values])
        chosen = predicted[:, None] == np.asarray(self._model.classes_)
        if values.shape != chosen.shape or (values[chosen] < values.max(1) - _TIE).any():
            raise InputError(
                f"the model's predict does not choose the class with the highest {self._method}, "
                f"as with a tuned threshold, or an SVC without break_ties=True. {_WRAP}"
            )
        if self._method == "predict_proba":
            values = np.log(np.maximum(values, _LEAST_PROBABILITY, dtype=np.float64))
        return {"logits": values}


def reads_single_texts(model: Any) -> bool:
    """Whether it begins with a vectoriser that can read nothing but a string."""
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model.steps[0][1] if hasattr(model, "steps") else model.best_estimator_
    return isinstance(getattr(model, "analyzer", None), str) and not model.preprocessor


def _is_plain_pipeline(model: Any) -> bool:
    from sklearn.pipeline import Pipeline

    is_patched = any(map(callable, vars(model).values()))
    return type(model) is Pipeline and len(model) > 1 and not is_patched


def _features(pipeline: Any, inputs: Any) -> Any:
    """A slice of the pipeline would ask a last step that has no state whether it is fitted."""
    for _, step in pipeline.steps[:-1]:
        inputs = inputs if step is None or step == "passthrough" else step.transform(inputs)
    return inputs


def method(model: Any) -> str:
    """The method that gives its confidence, as logits where it has them: those never round to 1."""
    last = model
    while hasattr(last, "steps") or hasattr(last, "best_estimator_"):
        last = last.steps[-1][1] if hasattr(last, "steps") else last.best_estimator_
    kinds = {kind.__name__ for kind in type(last).__mro__}
    # The probabilities of a support vector machine need not agree with its prediction.
    if kinds & {"LogisticRegression", "SVC", "NuSVC"} or not hasattr(model, "predict_proba"):
        return "decision_function"
    if getattr(last, "loss", None) == "log_loss" and "SGDClassifier" in kinds:
        return "decision_function" if len(getattr(last, "classes_", ())) == 2 else "predict_proba"
    is_naive_bayes = hasattr(last, "predict_joint_log_proba")
    return "predict_log_proba" if is_naive_bayes else "predict_proba"
