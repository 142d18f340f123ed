"""Calls a function, or a pipeline of transformers, with the arguments that it takes.

A pipeline of transformers reads a tuple as a batch of two texts, and answers for the first alone.
It may be hidden in a lambda, so it is known by what it does.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from dam_ibp.files.errors import InputError
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.scores import is_named


def keywords(function: Any, labels: tuple[str, ...], independent: bool) -> dict[str, Any]:
    """What a pipeline that is itself the function must be told beside the texts."""
    task = getattr(function, "task", None)
    if task in ("text-classification", "sentiment-analysis") and _is_regression(function):
        raise InputError(
            "the pipeline's model is a regression, whose score is no logit. Audit it as "
            "hf:NAME_OR_FOLDER with a threshold, or in a function that subtracts your threshold."
        )
    if task != "zero-shot-classification":
        return {}
    given: dict[str, Any] = {"multi_label": True} if independent else {}
    if "candidate_labels" in getattr(function, "_preprocess_params", ()):
        return given
    if not labels:
        raise InputError("a zero-shot pipeline needs its classes: give --labels, or labels=.")
    return given | {"candidate_labels": list(map(str, labels))}


def _is_regression(pipeline: Any) -> bool:
    config = getattr(getattr(pipeline, "model", None), "config", None)
    return getattr(config, "problem_type", None) == "regression"


class Caller:
    """Calls a function with strings, and with pairs as tuples or as `text` and `text_pair`."""

    def __init__(self, function: Callable[[list[Any]], object]) -> None:
        self._function = function
        self._by_name: bool | None = None

    def __call__(self, texts: list[Texts]) -> object:
        if len(texts[0]) == 1:
            return self._function([text for (text,) in texts])
        if self._by_name is not None:
            return self._function([*map(_named, texts)] if self._by_name else list(texts))
        try:
            output = self._function(list(texts))
        except Exception:  # A pipeline fails on texts of two lengths, unless it pads them.
            if not self._takes_names(texts[0]):
                raise
            self._by_name = True
        else:
            self._by_name = is_named(output) and self._takes_names(texts[0])
        return self(texts) if self._by_name else output

    def _takes_names(self, pair: Texts) -> bool:
        try:
            return is_named(self._function([_named(pair)]))
        except Exception:  # The user's code may raise anything at a form that it does not expect.
            return False


class _NamedPair(dict):
    """Fails where a pair is unpacked, which would otherwise give the names for the texts."""

    def __iter__(self) -> NoReturn:
        raise TypeError("this pair is a mapping")


def _named(pair: Texts) -> _NamedPair:
    return _NamedPair(text=pair[0], text_pair=pair[1])
