"""Explicit vectors for kernels. LLVM lowers them to AVX-512, AVX2, SSE or NEON.

A vector is one register's worth of an array's elements, and an index counts whole vectors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import models, register_model

from polars_seq.core.jit import intrinsic
from polars_seq.core.typing import Array


def _vector_bytes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512bw" in features else 32


VECTOR_BYTES = _vector_bytes()


def lanes_of(dtype: Any) -> int:
    """Return how many elements of a NumPy type make a vector."""
    return VECTOR_BYTES // int(np.dtype(dtype).itemsize)


def aligned_vectors(n_vectors: int, dtype: Any) -> Array:
    """Allocate a flat array in which no vector straddles two cache lines."""
    raw = np.empty(n_vectors * VECTOR_BYTES + 64, dtype=np.uint8)
    skip = -raw.ctypes.data % 64
    return np.frombuffer(raw, dtype, n_vectors * lanes_of(dtype), skip)


class Vector(types.Type):  # type: ignore[misc]
    """numba's type for a vector."""

    def __init__(self, element: Any) -> None:
        self.element = element
        self.lanes = VECTOR_BYTES * 8 // element.bitwidth
        super().__init__(f"Vector({element}x{self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Memory:
    """Emits loads and stores of the vectors of an array, inside an intrinsic."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any) -> None:
        self._builder = builder
        self.type = context.get_value_type(Vector(array_type.dtype))
        data = context.make_array(array_type)(context, builder, array).data
        self._base = builder.bitcast(data, self.type.as_pointer())

    def load(self, index: Any) -> Any:
        return self._builder.load(self._builder.gep(self._base, [index]), align=1)

    def store(self, index: Any, value: Any) -> None:
        self._builder.store(value, self._builder.gep(self._base, [index]), align=1)


def emit_max(builder: Any, left: Any, right: Any) -> Any:
    """Emit the maximum of two integer vectors, lane by lane."""
    return builder.select(builder.icmp_signed(">", left, right), left, right)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return Memory(context, builder, array, arguments[0]).load(arguments[1])

    return Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        Memory(context, builder, array, arguments[0]).store(*arguments[1:])

    return types.void(array, types.intp, value), emit


@intrinsic
def zeros(typing_context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(array.dtype)(array), emit


def lane_by_lane(instruction: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Make a function of two vectors, for kernels, from ``instruction(builder, left, right)``."""

    def operation(typing_context: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, signature, pair: instruction(builder, *pair)

    return intrinsic(operation)


add = lane_by_lane(ir.IRBuilder.add)
subtract = lane_by_lane(ir.IRBuilder.sub)
maximum = lane_by_lane(emit_max)
