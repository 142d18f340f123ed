"""Small pieces of work on neighbours in a matrix, which stay in the processor's vector registers.

Numba vectorises long loops alone, and keeps no vector in a register from one loop to the next. Each
function is given in NumPy, which says what it does, and then in LLVM's terms, which a kernel runs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 4
# A tile of a product fills twelve of AVX2's sixteen registers.
TILE_ROWS, TILE_BYTES = 6, 64

Row = int | np.uint64

_FUSED, _ALIGNED = ["contract"], ir.IntType(32)(4)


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


def put_tile(found: np.ndarray, left: np.ndarray, right: np.ndarray, row: int, at: int) -> None:
    """Fills in the tile of `left @ right` that starts at a row and a column. It may be cut off."""
    rows, lanes = slice(row, row + TILE_ROWS), slice(at, at + TILE_BYTES // found.itemsize)
    found[rows, lanes] = left[rows] @ right[:, lanes]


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

        @functools.wraps(function)
        def typer(*given: types.Type) -> types.Type | None:
            is_in_order = all(getattr(each, "layout", "C") == "C" for each in given)
            return types.none if is_in_order else None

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
    lesses = _repeated(builder, less)
    given = _load(builder, _place(builder, terms, row, first), _first(builder, count), lesses)
    before = builder.load(_place(builder, matrix, source, at), align=8)
    differences = builder.fpext(builder.fsub(given, lesses), before.type)
    builder.store(builder.fadd(before, differences), _place(builder, matrix, to, at), align=8)


@_lowers(put_tile)
def _(builder: Any, found: Any, left: Any, right: Any, row: Any, at: Any) -> None:
    number, index = found.data.type.pointee, row.type
    lanes = TILE_BYTES // (4 if number == ir.FloatType() else 8)
    zeros = ir.VectorType(number, lanes)(None)
    rows, terms = cgutils.unpack_tuple(builder, left.shape)
    columns = builder.sub(builder.extract_value(found.shape, 1), at)
    # In place of a row past the end, the tile's first is worked out once more.
    own = [builder.add(row, index(step)) for step in range(TILE_ROWS)]
    own = [builder.select(builder.icmp_signed("<", each, rows), each, row) for each in own]

    def fill(is_inside: Any) -> None:
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in own]
        with cgutils.for_range(builder, terms) as loop:
            column = _load(builder, _place(builder, right, loop.index, at, lanes), is_inside, zeros)
            for each, total in zip(own, sums, strict=True):
                factor = builder.load(_address(builder, left, each, loop.index))
                term = builder.fmul(_repeated(builder, factor, lanes), column, flags=_FUSED)
                builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
        for each, total in zip(own, sums, strict=True):
            _store(builder, builder.load(total), _place(builder, found, each, at, lanes), is_inside)

    with builder.if_else(builder.icmp_signed("<", columns, index(lanes))) as (cut_off, whole):
        with cut_off:
            fill(_first(builder, columns, lanes))
        with whole:  # With a constant mask, LLVM leaves the mask out.
            fill(ir.VectorType(ir.IntType(1), lanes)(1))


def _address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """For a matrix in C's order."""
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.gep(matrix.data, [offset])


def _place(builder: Any, matrix: Any, row: Any, column: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(matrix.data.type.pointee, lanes)
    return builder.bitcast(_address(builder, matrix, row, column), vector.as_pointer())


def _first(builder: Any, count: Any, lanes: int = LANES) -> Any:
    """The mask of so many lanes."""
    counts = _repeated(builder, count, lanes)
    return builder.icmp_signed("<", counts.type([*range(lanes)]), counts)


def _load(builder: Any, place: Any, mask: Any, otherwise: Any) -> Any:
    given = [place, _ALIGNED, mask, otherwise]
    return _masked(builder, "load", otherwise.type, otherwise.type, given)


def _store(builder: Any, value: Any, place: Any, mask: Any) -> None:
    _masked(builder, "store", value.type, ir.VoidType(), [value, place, _ALIGNED, mask])


def _masked(builder: Any, verb: str, vector: Any, result: Any, given: list[Any]) -> Any:
    name = f"llvm.masked.{verb}.v{vector.count}{vector.element.intrinsic_name}.p0"
    kind = ir.FunctionType(result, [each.type for each in given])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)


def _repeated(builder: Any, value: Any, lanes: int = LANES) -> Any:
    empty = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))
