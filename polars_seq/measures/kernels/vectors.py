"""Explicit vectors for kernels. LLVM lowers them to AVX-512, AVX2, SSE or NEON.

A vector is one register's worth of an array's elements, and an index counts whole vectors.
`load`, `store`, `spread`, `least`, `greatest`, ``+``, ``-`` and ``*`` also work uncompiled, on a
list of numbers as a single lane, so that one function can run both on vectors and on decimals.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from polars_seq.core.config import settings
from polars_seq.core.jit import intrinsic
from polars_seq.core.typing import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def _vector_bytes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512bw" in features else 32


VECTOR_BYTES = _vector_bytes()
_LEAST_BUFFER_BYTES = 4_000_000


def lanes_of(dtype: Any) -> int:
    """Return how many elements of a NumPy type make a vector."""
    return VECTOR_BYTES // int(np.dtype(dtype).itemsize)


def vectors_allowed() -> int:
    """Return how many vectors one thread's kernel may work in: a quarter of its memory."""
    limits = settings()
    return max(limits.memory_limit // (4 * limits.threads), _LEAST_BUFFER_BYTES) // VECTOR_BYTES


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
    """Emits loads and stores of the vectors of an array, in LLVM instructions."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any) -> None:
        self._builder = builder
        self.type = context.get_value_type(Vector(array_type.dtype))
        data = context.make_array(array_type)(context, builder, array).data
        self._base = builder.bitcast(data, self.type.as_pointer())

    def load(self, index: Any) -> Any:
        return self._builder.load(self._builder.gep(self._base, [index]), align=1)

    def address(self, index: Any) -> Any:
        return self._builder.bitcast(
            self._builder.gep(self._base, [index]), ir.IntType(8).as_pointer()
        )

    def load_at(self, address: Any, n_bytes: Any) -> Any:
        """Load the vector that lies some bytes past an `address`."""
        place = self._builder.bitcast(self._builder.gep(address, [n_bytes]), self.type.as_pointer())
        return self._builder.load(place, align=1)

    def store(self, index: Any, value: Any) -> None:
        self._builder.store(value, self._builder.gep(self._base, [index]), align=1)


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it; called from Python, it stays as it is."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def load(work: Any, index: int) -> Any:
    return work[index]


def store(work: Any, index: int, value: Any) -> None:
    work[index] = value


def spread(work: Any, value: Any) -> Any:
    """Return a vector of the array's type with a value in every lane."""
    return value


def store_quotients(out: Any, first: int, units: Any, scale: float) -> None:
    """Divide a vector by `scale`, in float64, into the elements of a flat array from `first` on."""
    out[first] = units / scale


def least(left: Any, right: Any) -> Any:
    return min(left, right)


def greatest(left: Any, right: Any) -> Any:
    return max(left, right)


# Compiled, each of these has a signature, to which numba converts the arguments, and instructions.
type_callable(load)(lambda _: lambda work, index: Vector(work.dtype)(work, types.intp))
type_callable(store)(lambda _: lambda work, index, value: types.void(work, types.intp, value))
type_callable(spread)(lambda _: lambda work, value: Vector(work.dtype)(work, work.dtype))
type_callable(store_quotients)(
    lambda _: lambda out, first, units, scale: types.void(out, types.intp, units, types.float64)
)


@lower_builtin(load, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return Memory(context, builder, signature.args[0], arguments[0]).load(arguments[1])


@lower_builtin(store, types.Array, types.intp, Vector)  # type: ignore[untyped-decorator]
def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    Memory(context, builder, signature.args[0], arguments[0]).store(*arguments[1:])


@lower_builtin(spread, types.Array, types.Number)  # type: ignore[untyped-decorator]
def _emit_spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _repeated(builder, arguments[1], signature.return_type.lanes)


@lower_builtin(store_quotients, types.Array, types.intp, Vector, types.float64)  # type: ignore[untyped-decorator]
def _emit_quotients(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    out, first, units, scale = arguments
    out_type, _, vector, _ = signature.args
    scales = _repeated(builder, scale, vector.lanes)
    if isinstance(vector.element, types.Integer):
        units = builder.sitofp(units, scales.type)
    quotients = builder.fdiv(units, scales)
    if out_type.dtype == types.float32:
        quotients = builder.fptrunc(quotients, ir.VectorType(ir.FloatType(), vector.lanes))
    address = builder.gep(context.make_array(out_type)(context, builder, out).data, [first])
    builder.store(quotients, builder.bitcast(address, quotients.type.as_pointer()), align=1)


@intrinsic
def copy_transposed(typing_context: Any, source: Any, corner: Any, target: Any, place: Any) -> Any:
    """Copy a square, a vector on a side, from a corner of one matrix to a place in another."""
    if source.layout != "C" or target.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = context.get_value_type(Vector(source.dtype))

        def addresses(matrix_type: Any, matrix: Any, first: Any) -> Iterator[Any]:
            array = context.make_array(matrix_type)(context, builder, matrix)
            width = builder.extract_value(array.shape, 1)
            top, left = (builder.extract_value(first, axis) for axis in range(2))
            for row in range(vector.count):
                cell = builder.add(builder.mul(builder.add(top, top.type(row)), width), left)
                yield builder.bitcast(builder.gep(array.data, [cell]), vector.as_pointer())

        rows = [builder.load(address, align=1) for address in addresses(source, *arguments[:2])]
        # Interleaving the two halves of the rows, log2(n) times over, transposes them.
        half = vector.count // 2
        interleaved = np.arange(2 * vector.count).reshape(2, -1).T.reshape(2, -1).tolist()
        masks = [ir.VectorType(ir.IntType(32), vector.count)(lanes) for lanes in interleaved]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for row, address in zip(rows, addresses(target, *arguments[2:]), strict=True):
            builder.store(row, address, align=1)

    cell_type = types.UniTuple(types.intp, 2)
    return types.void(source, cell_type, target, cell_type), emit


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)(None)
    for lane in range(lanes):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def emit_max(builder: Any, left: Any, right: Any) -> Any:
    """Emit the maximum of two vectors, lane by lane."""
    return builder.select(_emit_less(builder, right, left), left, right)


def _emit_min(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_emit_less(builder, left, right), left, right)


def _emit_less(builder: Any, left: Any, right: Any) -> Any:
    is_whole = isinstance(left.type.element, ir.IntType)
    return (builder.icmp_signed if is_whole else builder.fcmp_ordered)("<", left, right)


def _lane_by_lane(function: Any, on_integers: Any, on_floats: Any) -> None:
    """Compile a function of two vectors to an ``instruction(builder, left, right)``."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        is_whole = isinstance(signature.return_type.element, types.Integer)
        return (on_integers if is_whole else on_floats)(builder, *pair)

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, Vector, Vector)(emit)


_lane_by_lane(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.iadd, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lane_by_lane(least, _emit_min, _emit_min)
_lane_by_lane(greatest, emit_max, emit_max)
