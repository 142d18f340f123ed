"""Examples that a program passes to the Python API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NoReturn, TypeAlias

from dam_ibp.data.examples import LABEL_NAMES, PAIR, SINGLE, Example, noun
from dam_ibp.data.label_names import listed
from dam_ibp.data.label_reader import LabelReader
from dam_ibp.files.errors import InputError
from dam_ibp.files.grid import as_cell, fold

# A text, a (premise, hypothesis), or a mapping from those names, and "label", to their values.
Given: TypeAlias = str | Sequence[str] | Mapping[str, Any]

_FORMS: Mapping[tuple[str, ...] | None, str] = {
    PAIR: "(premise, hypothesis)",
    SINGLE: "a text",
    None: "a text, or (premise, hypothesis)",
}
_ADVICE = "Give each label as the name of a class, or leave the labels out."


def given_examples(
    given: Iterable[Given],
    inputs: tuple[str, ...] | None,
    problem: Callable[[Example], str | None],
) -> Iterator[Example]:
    """Takes a list of examples or a DataFrame. Without `inputs`, the first example settles them.

    Each label is spelt as a file's cell would be, for `with_read_labels` to read.
    """
    if hasattr(given, "columns") and hasattr(given, "to_dict"):
        given = given.to_dict("records")
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        _refuse("the examples must be in a list", given)
    if inputs is None and isinstance(given, tuple) and list(map(type, given)) == [str, str]:
        _refuse("a pair must be in a list, and so must two texts", given)
    for row, item in enumerate(given):
        record = _by_name(item, inputs)
        texts = _texts(record, inputs)
        sizes = (len(inputs),) if inputs else (1, 2)
        if len(texts) not in sizes or not all(isinstance(text, str) for text in texts):
            _refuse(f"{noun(inputs or PAIR)} {row} must be {_FORMS[inputs]}", item)
        example = Example(tuple(map(str, texts)), _label_cell(record), row=row)
        inputs = example.inputs
        if cause := problem(example):
            raise InputError(f"{noun(inputs)} {row}: {cause}")
        yield example


def with_read_labels(
    examples: Sequence[Example], classes: Sequence[str], order_given: bool
) -> list[Example]:
    """Matches the labels to a model's classes, by the rules for a file's labels.

    With `order_given`, the user chose the order of the classes, which integer labels refer to.
    """
    if not any(example.label for example in examples):
        return list(examples)
    # A function's classes may be numbers, as scikit-learn's are.
    named = {str(name): name for name in classes}
    reader, read = LabelReader("the examples", (), None, list(named)), []
    try:
        reader.check_integers((example.label or "" for example in examples), order_given)
    except InputError as error:
        cause = str(error).partition(". ")[0]  # What follows is advice about flags.
        raise InputError(f"{cause}. {_ADVICE}") from None
    for example in examples:
        try:
            label = reader.read(example.label or "")
        except InputError:
            cause = f"label {example.label!r:.60} is not one of {listed(list(named))}. {_ADVICE}"
            raise InputError(f"{noun(example.inputs)} {example.row}: {cause}") from None
        read.append(example._replace(label=label and named.get(label, label)))
    return read


def _by_name(item: object, inputs: tuple[str, ...] | None) -> object:
    """Makes a mapping of a named tuple or a row of a DataFrame, if it names the texts."""
    if as_mapping := getattr(item, "_asdict", None) or getattr(item, "to_dict", None):
        record = as_mapping()
        if any(record.keys() >= set(names) for names in ([inputs] if inputs else [PAIR, SINGLE])):
            return record
    return item


def _label_cell(item: object) -> str | None:
    if not isinstance(item, Mapping):
        return None
    values = {fold(str(name)): value for name, value in item.items()}
    value: Any = next((values[key] for key in map(fold, LABEL_NAMES) if key in values), None)
    cell = as_cell(value.tolist() if hasattr(value, "tolist") else value)
    return None if cell in ("", "<NA>") else cell  # The second is pandas' missing value.


def _texts(item: object, inputs: tuple[str, ...] | None) -> tuple[object, ...]:
    if isinstance(item, Mapping):
        names = inputs or (PAIR if item.keys() & PAIR else SINGLE)
        return tuple(item.get(name) for name in names)
    if isinstance(item, Iterable) and not isinstance(item, str | Set):
        return tuple(item)
    return (item,)


def _refuse(rule: str, value: object) -> NoReturn:
    raise InputError(f"{rule}. Received: {value!r:.80}.")
