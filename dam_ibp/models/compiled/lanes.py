"""Sums and maxima of four neighbours in a matrix, with one instruction for all four.

Numba vectorises long loops alone, and the leads of a few classes make a short one. Each function
is given in NumPy, which says what it does, and then in LLVM's terms, which is what a kernel runs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 4

Row = int | np.uint64


def put_larger(matrix: np.ndarray, to: Row, one: Row, other: Row, at: int) -> None:
    """Takes the larger of two rows, from the column `at` on. Neither may have a NaN."""
    lanes = slice(at, at + LANES)
    matrix[to, lanes] = np.maximum(matrix[one, lanes], matrix[other, lanes])


def put_sum(
    matrix: np.ndarray,
    to: Row,
    source: Row,
    at: int,
    terms: np.ndarray,
    row: Row,
    first: int,
    count: int,
    less: np.float32,
) -> None:
    """Adds `terms[row, first:first + count] - less`, in float32, to a row from its column `at` on.

    The lanes past `count` read no term, and what they get means nothing.
    """
    count = min(count, LANES)
    differences = terms[row, first : first + count] - less
    matrix[to, at : at + count] = matrix[source, at : at + count] + differences


def _lowers(function: Callable) -> Callable:
    """Registers what emits a function's code. It gets a builder, and the arguments as LLVM's."""

    def register(emit: Callable) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
            given = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emit(builder, *given)
            return context.get_dummy_value()

        typer = functools.wraps(function)(lambda *given: types.none)
        extending.type_callable(function)(lambda _: typer)
        extending.lower_builtin(function, types.VarArg(types.Any))(lower)

    return register


@_lowers(put_larger)
def _(builder: Any, matrix: Any, to: Any, one: Any, other: Any, at: Any) -> None:
    a, b = (builder.load(_place(builder, matrix, row, at), align=8) for row in (one, other))
    larger = builder.select(builder.fcmp_ordered(">", a, b), a, b)
    builder.store(larger, _place(builder, matrix, to, at), align=8)


@_lowers(put_sum)
def _(builder: Any, matrix: Any, to: Any, source: Any, at: Any, *rest: Any) -> None:
    terms, row, first, count, less = rest
    counts = _repeated(builder, count)
    is_read = builder.icmp_signed("<", ir.Constant(counts.type, [*range(LANES)]), counts)
    lesses = _repeated(builder, less)
    given = [_place(builder, terms, row, first), ir.IntType(32)(4), is_read, lesses]
    kind = ir.FunctionType(lesses.type, [each.type for each in given])
    load = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.load.v{LANES}f32.p0")
    before = builder.load(_place(builder, matrix, source, at), align=8)
    differences = builder.fpext(builder.fsub(builder.call(load, given), lesses), before.type)
    builder.store(builder.fadd(before, differences), _place(builder, matrix, to, at), align=8)


def _place(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The address of some lanes of a matrix that is in C's order."""
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    lanes = ir.VectorType(matrix.data.type.pointee, LANES)
    return builder.bitcast(builder.gep(matrix.data, [offset]), lanes.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector
