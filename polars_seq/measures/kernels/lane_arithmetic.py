"""The arithmetic of the edit and subsequence recurrences, on vectors or on plain numbers.

`read`, `write`, `spread`, `least`, ``+`` and ``*`` also work uncompiled, on a list of numbers as a
single lane, so that one function can run both on vectors of floats and on decimals.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.extending import overload, register_jitable

from polars_seq.core.jit import intrinsic
from polars_seq.measures.kernels.vectors import Vector, lane_by_lane, load, store

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it; called from Python, it stays as it is."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def read(work: Any, index: int) -> Any:
    return work[index]


def write(work: Any, index: int, value: Any) -> None:
    work[index] = value


def spread(work: Any, value: Any) -> Any:
    """Return a vector of the array's type with a value in every lane."""
    return value


def least(left: Any, right: Any) -> Any:
    return min(left, right)


@intrinsic
def _spread(typing_context: Any, array: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(None)
        for lane in range(signature.return_type.lanes):
            index = context.get_constant(types.int32, lane)
            vector = builder.insert_element(vector, arguments[1], index)
        return vector

    return Vector(array.dtype)(array, array.dtype), emit


@intrinsic
def _least(typing_context: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        compare = builder.fcmp_ordered if left.element == types.float64 else builder.icmp_signed
        return builder.select(compare("<", *pair), *pair)

    return left(left, left), emit


def _on_float_vectors(function: Any, operation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and left.element == types.float64:
            return lambda left, right: operation(left, right)
        return None

    overload(function, strict=False)(choose)  # Strictness would compare the annotations too.


_inline = {"jit_options": {"forceinline": True}}
overload(read, **_inline)(lambda work, index: lambda work, index: load(work, index))
overload(write, **_inline)(lambda work, at, value: lambda work, at, value: store(work, at, value))
overload(spread, **_inline)(lambda work, value: lambda work, value: _spread(work, value))
overload(least, **_inline)(lambda left, right: lambda left, right: _least(left, right))
_on_float_vectors(operator.add, lane_by_lane(ir.IRBuilder.fadd))
_on_float_vectors(operator.mul, lane_by_lane(ir.IRBuilder.fmul))
