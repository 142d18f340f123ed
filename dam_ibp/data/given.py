"""Examples that a program passes to the Python API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import NoReturn, TypeAlias

from dam_ibp.data.examples import PAIR, SINGLE, Example, noun
from dam_ibp.files.errors import InputError

# A text, a (premise, hypothesis), or a mapping from those names to them.
Given: TypeAlias = str | Sequence[str] | Mapping[str, str]

_FORMS: Mapping[tuple[str, ...] | None, str] = {
    PAIR: "(premise, hypothesis)",
    SINGLE: "a text",
    None: "a text, or (premise, hypothesis)",
}


def given_examples(
    given: Iterable[Given],
    inputs: tuple[str, ...] | None,
    problem: Callable[[Example], str | None],
) -> Iterator[Example]:
    """Takes a list of examples or a DataFrame. Without `inputs`, the first example settles them."""
    if hasattr(given, "columns") and hasattr(given, "to_dict"):
        given = given.to_dict("records")
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        _refuse("the examples must be in a list", given)
    if inputs is None and isinstance(given, tuple) and list(map(type, given)) == [str, str]:
        _refuse("a pair must be in a list, and so must two texts", given)
    for row, item in enumerate(given):
        texts = _texts(item, inputs)
        sizes = (len(inputs),) if inputs else (1, 2)
        if len(texts) not in sizes or not all(isinstance(text, str) for text in texts):
            _refuse(f"{noun(inputs or PAIR)} {row} must be {_FORMS[inputs]}", item)
        example = Example(tuple(map(str, texts)), row=row)
        inputs = example.inputs
        if cause := problem(example):
            raise InputError(f"{noun(inputs)} {row}: {cause}")
        yield example


def _texts(item: object, inputs: tuple[str, ...] | None) -> tuple[object, ...]:
    if hasattr(item, "_asdict"):
        item = item._asdict() if set(inputs or PAIR) <= item._asdict().keys() else item
    elif hasattr(item, "to_dict"):  # a row of a DataFrame
        item = item.to_dict() if set(inputs or PAIR) <= item.to_dict().keys() else item
    if isinstance(item, Mapping):
        names = inputs or (PAIR if item.keys() & PAIR else SINGLE)
        return tuple(item.get(name) for name in names)
    if isinstance(item, Iterable) and not isinstance(item, str | Set):
        return tuple(item)
    return (item,)


def _refuse(rule: str, value: object) -> NoReturn:
    raise InputError(f"{rule}. Received: {value!r:.80}.")
