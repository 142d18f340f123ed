"""Checks from a model's graph that its boxes hold, whatever its weights and whatever the text.

1. Up to a Deletion layer, each word's values depend on that word alone, and on inputs that lose no
   words. So they stay the same when other words go.
2. From there to the logits, every step carries the box on soundly, and takes in nothing else that
   a deletion changes.

Both are followed backwards from the logits, through steps that are known to keep them.
"""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from dam_ibp.files.errors import InputError
from dam_ibp.layers import wordwise
from dam_ibp.layers.graph import POOLS, Call, Graph, Value, in_training, values_in

# Layers that take and return a whole interval.
_CARRYING = ("IntervalDense", "IntervalActivation", "IntervalSoftplus", "IntervalDropout")
_JOINING = ("IntervalAdd", "IntervalConcatenate")
# Operations that never decrease, and so may be applied to each end of one.
ACTIVATING = ("ops.Relu", "ops.Tanh", "ops.Sigmoid", "ops.Softplus")
_RISING = wordwise.REARRANGING | {"ops.Cast", *ACTIVATING}
PRODUCTS = ("ops.Multiply", "ops.Divide", "ops.TrueDivide")

_WORD_BY_WORD = (
    "Before a Deletion layer, each word's values must depend on that word alone. Use layers such "
    "as Embedding and Dense, or put a layer for one word inside keras.layers.TimeDistributed."
)


class UnsoundModelError(InputError):
    """A deletion could take a model's logits out of their box."""


@dataclasses.dataclass(eq=False)
class Term:
    """The step that makes an interval. An operand is a term, or something that no deletion changes.

    A Deletion layer has no operands here.
    """

    step: Call
    operands: Sequence[Any] = ()


class Structure:
    """A model that has passed the check, in three parts.

    Attributes:
        before: the steps that come before the Deletion layers or beside them, in order.
        wordwise: those of them that the words go through.
        pools: the calls of Deletion layers. They all delete the same words.
        logits: all that comes after those.
        losing: the inputs that lose words, each with the axis of its words.

    Raises:
        UnsoundModelError: names the layer at fault.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.pools: list[Call] = []
        self.losing: dict[Value, int] = {}
        self._followed: set[tuple[Value, int]] = set()
        self._terms: dict[tuple[int, ...], Term] = {}
        # Which inputs lose words is known only at the end, and these must depend on none of them.
        self._unchanged: list[tuple[Call | str, Value]] = []

        self.logits = self._term(graph.outputs, "The model's output")
        for step in graph.opened:  # Its graph would not show that it reads a tensor's shape.
            self._require_unchanged(step, [value for value in step.inputs if not value.pooled])
        for user, value in self._unchanged:
            if value.pooled or value.sources & self.losing.keys():
                raise self._goes_round(user, value)
        if not self.pools:
            raise UnsoundModelError(
                "The logits come from no Deletion layer, so nothing is bounded."
            )
        for other in self.pools[1:]:
            _check_same_deletions(self.pools[0], other)
        self.before = [step for step in graph.steps if not step.pooled]
        self.wordwise = {value.step for value, _ in self._followed}

    def _follow(self, value: Any, axis: int, user: Call) -> None:
        """Checks that each slice of `value` along `axis` is made from one word."""
        if not isinstance(value, Value):
            raise UnsoundModelError(
                f"{user} has a constant for each position, and a deletion moves words to other "
                f"positions. {_WORD_BY_WORD}"
            )
        if (value, axis) in self._followed:
            return
        self._followed.add((value, axis))
        step = value.step
        if step is None:
            if self.losing.setdefault(value, axis) != axis:
                raise UnsoundModelError(f'{user} reads words along two axes of "{value.name}".')
            return
        if step.kind == "layers.RepeatVector" and axis == 1:
            self._require_unchanged(step, step.inputs)
            return
        rest = collections.Counter(step.inputs)
        own = [
            (operand, axes.index(axis), axes[0])
            for operand, axes in wordwise.layout(step)
            # An axis of size 1 is broadcast: all words get the same of it.
            if axis in axes and wordwise.shape_of(operand)[axes.index(axis)] != 1
        ]
        if not own or any(isinstance(x, Value) and batch != 0 for x, _, batch in own):
            raise _not_wordwise(step)
        for operand, its_axis, _ in own:
            self._follow(operand, its_axis, step)
            rest[operand] -= 1
        self._require_unchanged(step, list(rest.elements()))

    def _pool(self, step: Call) -> Term:
        self.pools.append(step)
        for name, rank in {"mask": 2, "values": 3, "scores": 3, "protected": 2}.items():
            given = step.given.get(name)
            if name not in step.given or (name == "protected" and not values_in(given)):
                continue
            if not isinstance(given, Value) or len(given.shape) != rank:
                raise UnsoundModelError(
                    f"{step} needs its `{name}` as a tensor of rank {rank} that is computed from "
                    "the model's inputs."
                )
            if name == "scores" and given.shape[2] == 1:
                self._require_unchanged(step, given)
            else:
                self._follow(given, 2 if name == "scores" else 1, step)
        # It may depend on the text, as it only says which reductions of that text are meant.
        limits = values_in(step.given.get("max_deletions"))
        self._require_unchanged(step, [limit for limit in limits if limit.pooled])
        return Term(step)

    def _require_unchanged(self, user: Call | str, arguments: Any) -> None:
        self._unchanged += [(user, value) for value in values_in(arguments)]

    def _operand(self, given: Any, user: Call) -> Any:
        """An argument of one of our layers: three ends, or a plain tensor."""
        return self._term(given if isinstance(given, tuple | list) else [given] * 3, user)

    def _term(self, ends: Sequence[Any], user: Call | str) -> Any:
        """Checks that the last two of three `ends` bound the first, and says how it is made."""
        if len(ends) == 3 and _same(ends[0], ends[1]) and _same(ends[0], ends[2]):
            self._require_unchanged(user, ends[0])
            return ends[0]
        key = tuple(map(id, ends))
        if key not in self._terms:
            if len(ends) != 3 or not all(isinstance(end, Value) and end.step for end in ends):
                raise _not_a_box(user)
            whole = ends[0].step.outputs == list(ends)
            term = self._layer(ends[0].step) if whole else self._arithmetic(ends, user)
            self._terms[key] = term
        return self._terms[key]

    def _layer(self, step: Call) -> Term:
        if step.kind in POOLS:
            return self._pool(step)
        if step.kind not in (*_CARRYING, *_JOINING, "IntervalSum") or in_training(step.kwargs):
            raise _cannot_carry(step)
        first, *others = step.given.values()
        self._require_unchanged(step, others)
        parts = first if step.kind in _JOINING else [first]
        operands = [self._operand(part, step) for part in parts]
        return _by_example(Term(step, operands + others))

    def _arithmetic(self, ends: Sequence[Any], user: Call | str) -> Term:
        """Keras records `a * b` on intervals as the separate operations on their ends."""
        step, lower, upper = (end.step for end in ends)
        if step.kind in PRODUCTS:
            operands = _factors(step, lower, upper)
        elif step.kind in _RISING | {"ops.Add", "ops.Negative"} and ends[0].is_float:
            if step.kind == "ops.Negative":
                lower, upper = upper, lower
            count = 2 if step.kind == "ops.Add" else 1
            alike = all(_same_operation(step, end, count) for end in (lower, upper))
            given = (list(each.given.values())[:count] for each in (step, lower, upper))
            operands = list(zip(*given, strict=True)) if alike else []
            self._require_unchanged(step, list(step.given.values())[count:])
        elif step.kind.startswith("ops.") or not step.kind.startswith(("Interval", "Deletion")):
            raise _cannot_carry(step)
        else:
            operands = []
        if not operands:
            raise _not_a_box(user)
        if step.kind in PRODUCTS[1:]:
            self._require_unchanged(step, operands[1])
        return _by_example(Term(step, [self._term(each, step) for each in operands]))

    def _goes_round(self, user: Call | str, value: Value) -> UnsoundModelError:
        path = []
        while value.step and value.step.kind not in POOLS:
            path.append(str(value.step))
            changing = (x for x in value.step.inputs if x.pooled or x.sources & self.losing.keys())
            value = next(changing)
        through = f", through {', '.join(reversed(path))}" if path else ""
        if value.step:
            return UnsoundModelError(
                f"{user} takes a plain tensor that deletions change. It comes from one end of the "
                f"Interval of {value.step}{through}. Use the whole Interval."
            )
        advice = _WORD_BY_WORD
        if not isinstance(user, Call) or (user.pooled and user.kind not in POOLS):
            advice = "The words may reach the logits only through a Deletion layer."
        return UnsoundModelError(
            f"{user} takes a tensor that changes when other words are deleted. It comes from the "
            f'input "{value.name}"{through}. {advice}'
        )


def _factors(step: Call, lower: Call, upper: Call) -> list[Sequence[Any]]:
    """The ends of both operands, if `lower` and `upper` are the least and greatest corner."""

    def corners(end: Call | None, kind: str) -> list[Any]:
        if end and end.kind == kind:
            parts = (getattr(part, "step", None) for part in end.args)
            return [corner for part in parts for corner in corners(part, kind)]
        return [end.args if end and end.kind == step.kind else None]

    found = corners(lower, "ops.Minimum")
    if None in found or not _same(found, corners(upper, "ops.Maximum")):
        return []
    first, second = ((own, found[0][at], found[-1][at]) for at, own in enumerate(step.args))
    others = second[1:2] if _same(second[1], second[2]) else second[1:]
    wanted = [(own, other) for own in first[1:] for other in others]
    return [first, second] if _same(found, wanted) else []


def _by_example(term: Term) -> Term:
    """Checks that no interval's examples are mixed, which have reductions of their own."""
    step, rank = term.step, len(term.step.outputs[0].shape)
    if step.kind in wordwise.REARRANGING:
        apart = [axes[0] for _, axes in wordwise.layout(step)] == [0]
    elif step.kind == "IntervalConcatenate":
        apart = step.operation.axis % rank != 0
    else:
        wanted = rank + (step.kind == "IntervalSum")
        ranks = {len(x.step.outputs[0].shape) for x in term.operands if isinstance(x, Term)}
        apart = ranks <= {wanted} and rank > (step.kind in ("IntervalSum", "IntervalDense"))
    if not apart:
        raise UnsoundModelError(f"{step} must keep the batch as the first axis of its Interval.")
    return term


def _same(one: Any, other: Any) -> bool:
    """Whether two arguments are always equal, as they are computed in the same way."""
    if one is other:
        return True
    if isinstance(one, Value) and isinstance(other, Value):
        if not (one.step and other.step and len(one.step.outputs) == 1):
            return False
        return _same_operation(one.step, other.step)
    if isinstance(one, tuple | list) and isinstance(other, tuple | list):
        return len(one) == len(other) and all(map(_same, one, other))
    varying = Value | keras.Variable | tuple | list
    if isinstance(one, varying) or isinstance(other, varying):
        return False
    return bool(np.array_equal(one, other))


def _same_operation(one: Call, other: Call, skipped: int = 0) -> bool:
    """Whether two steps compute one function of the same arguments, but for the first `skipped`."""
    if not one.kind or one.kind != other.kind or one.given.keys() != other.given.keys():
        return False
    if one.operation is not other.operation:
        if not one.kind.startswith("ops."):
            return False
        own, its = ({**step.operation.get_config(), "name": ""} for step in (one, other))
        if not _same(list(own.items()), list(its.items())):
            return False
    return _same(list(one.given.values())[skipped:], list(other.given.values())[skipped:])


def _check_same_deletions(first: Call, other: Call) -> None:
    """Each box leaves out the full text, so it is wrong if a reduction takes none of its words."""
    names = ("mask", "protected", "max_deletions")
    differing = [name for name in names if not _same(first.given.get(name), other.given.get(name))]
    differing += ["null"] * (bool(first.operation.null) != bool(other.operation.null))
    if differing:
        raise UnsoundModelError(
            f"{first} and {other} differ in `{differing[0]}`. All Deletion layers of a model must "
            "delete the same words of one text. Pool a text that loses no words with IntervalSum, "
            "or with any stock layer."
        )


def _not_wordwise(step: Call) -> UnsoundModelError:
    if in_training(step.kwargs):
        return _cannot_carry(step)
    return UnsoundModelError(
        f"{step} is not known to treat each word alone, whatever its position and its neighbours. "
        f"{_WORD_BY_WORD}"
    )


def _cannot_carry(step: Call) -> UnsoundModelError:
    name, cls = step.operation.name, type(step.operation).__name__
    if in_training(step.kwargs):
        return UnsoundModelError(f"{step} is called with `training` set. Leave that to Keras.")
    if step.kind.startswith(("layers.", "ops.")):
        return UnsoundModelError(
            f'"{name}" is a stock {cls}, which cannot carry an Interval. Use a layer from '
            "dam_ibp.layers."
        )
    return UnsoundModelError(
        f"{step} is not known to carry an Interval. A layer of your own must take one, and "
        "use only its arithmetic, the layers of dam_ibp.layers, numbers and unchanged weights."
    )


def _not_a_box(user: Call | str) -> UnsoundModelError:
    return UnsoundModelError(
        f"{user} has an Interval whose `lower` and `upper` are not known to bound its `nominal`. "
        "Make it with the layers of dam_ibp.layers and with Interval arithmetic."
    )
