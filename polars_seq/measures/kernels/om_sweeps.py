"""The optimal matching recurrence, on vectors of fixed-point scores.

A match of a with b scores ``indel(a) + indel(b) - substitution(a, b)``, floored at 0, and a gap
scores 0. The distance is then both sequences' total indel cost less the best total score, a cell
is ``max(diagonal + score, above, left)``, and padding that scores 0 handles unequal lengths.

Each lane holds another target sequence. One array of vectors holds rows of ``width + 1``:
a profile row for each state (its score at each position of the targets, from index 1) and the
rows of the recurrence. Rows are passed as offsets into that array. The profile is read with a
``direction`` of 1, or of -1 to align the reversed sequences.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array
from polars_seq.measures.kernels.vectors import (
    VECTOR_BYTES,
    Memory,
    Vector,
    emit_max,
    greatest,
    inlined,
    load,
    spread,
    store,
)

# A sweep keeps its rows in registers, of which AVX-512 has 32.
TALLEST_SWEEP = 16 if VECTOR_BYTES == 64 else 8
# From this length on, a spell is cheaper by `long_spell` than by sweeps.
LONG_SPELL = 41


def _sweep(
    heights: Iterable[int], skipped_from: Callable[[int, int], int | None], *, joins: bool = False
) -> Any:
    """Define ``sweep(work, profile, height, span)``, which advances the recurrence by some rows.

    `profile` is one offset for all the rows, or an array and the index of the first row's offset.
    `span` is ``source, target, first, last, direction``: two rows, and the columns to compute.
    ``skipped_from(row, rows)`` is the row from which deletions lead straight down to `row`.

    A sweep that `joins` stores nothing. Its target is the row of the query's end, and it returns
    the best sum of the scores of the query's two halves, over the column between them.
    """

    def define(typing_context: Any, work: Any, profile: Any, height: Any, span: Any) -> Any:
        is_mixed = isinstance(profile, types.BaseTuple)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def offset(row: int) -> Any:
                if not is_mixed:
                    return arguments[1]
                offsets, first, origin = (builder.extract_value(arguments[1], i) for i in range(3))
                data = context.make_array(profile[0])(context, builder, offsets).data
                place = builder.gep(data, [builder.add(first, first.type(row))])
                return builder.add(builder.load(place), origin)

            memory = Memory(context, builder, work, arguments[0])
            span = [builder.extract_value(arguments[3], i) for i in range(5)]
            done = builder.append_basic_block()
            switch = builder.switch(arguments[2], done)
            results = [(memory.type(None), builder.block)]
            for rows in heights:
                switch.add_case(arguments[2].type(rows), block := builder.append_basic_block())
                builder.position_at_end(block)
                shape = [(offset(row), skipped_from(row + 1, rows)) for row in range(rows)]
                results += _emit_loop(builder, memory, shape, span, joins, done)
            builder.position_at_end(done)
            result = builder.phi(memory.type)
            for value, block in results:
                result.add_incoming(value, block)
            return result

        first_profile = (
            types.Tuple([profile[0], types.intp, types.intp]) if is_mixed else types.intp
        )
        span_type = types.UniTuple(types.intp, 5)
        return Vector(work.dtype)(work, first_profile, types.intp, span_type), emit

    return intrinsic(define)


def _emit_loop(
    builder: Any,
    memory: Memory,
    rows: list[tuple[Any, int | None]],
    span: list[Any],
    joins: bool,
    done: Any,
) -> list[tuple[Any, Any]]:
    """Emit the loop over the columns, and return a join's result with each block that ends it."""
    source, target, first, last, direction = span
    one = first.type(1)
    entry = builder.block
    before = builder.sub(first, one)
    edge = memory.load(builder.add(source, before))
    end = builder.add(target, last)
    at_edge = builder.add(edge, memory.load(builder.sub(end, before))) if joins else edge
    profiles = [memory.address(profile) for profile, _ in rows]
    loop = builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<=", first, last), loop, done)
    builder.position_at_end(loop)
    column = builder.phi(first.type)
    column.add_incoming(first, entry)
    best, *left = (builder.phi(memory.type) for _ in range(len(rows) + 2))
    shift = _opaque(builder, builder.mul(column, builder.mul(direction, first.type(VECTOR_BYTES))))
    cells = [memory.load(builder.add(source, column))]
    for row, (profile, (_, above)) in enumerate(zip(profiles, rows, strict=True)):
        matched = builder.add(left[row], memory.load_at(profile, shift))
        cell = emit_max(builder, matched, left[row + 1])
        cells.append(cell if above is None else emit_max(builder, cell, cells[above]))
    joined = best
    if joins:
        both = builder.add(cells[-1], memory.load(builder.sub(end, column)))
        joined = emit_max(builder, best, both)
    else:
        memory.store(builder.add(target, column), cells[-1])
    best.add_incoming(at_edge, entry)
    best.add_incoming(joined, loop)
    for carried, cell in zip(left, cells, strict=True):
        carried.add_incoming(edge, entry)
        carried.add_incoming(cell, loop)
    column.add_incoming(builder.add(column, one), loop)
    _keep_rolled(builder.cbranch(builder.icmp_signed("<", column, last), loop, done))
    return [(at_edge, entry), (joined, loop)]


def _opaque(builder: Any, value: Any) -> Any:
    """Hide how a value is computed. LLVM would step a pointer for each row, and run out of them."""
    identity = ir.FunctionType(value.type, [value.type])
    return builder.asm(identity, "", "=r,0", [value], side_effect=False)


def _keep_rolled(branch: Any) -> None:
    """Unrolled, a loop takes longer to compile and to enter than it gains."""
    module = branch.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = loop, hint  # LLVM wants a loop's description to begin with itself.
    branch.set_metadata("llvm.loop", loop)


def _row_above(row: int, rows: int) -> int:
    return row - 1


def _start_of_group(row: int, rows: int) -> int | None:
    """Cut a spell's rows into groups of 1, 2, 4 and so on; at a group's end, return its start.

    It does not matter which of a spell's elements are deleted, and any number of them is a sum
    of such groups. So only whole groups are, which spares most cells one of their two maxima.
    """
    is_end = row == rows or (row + 1).bit_count() == 1
    return 2 ** (row.bit_length() - 1) - 1 if is_end else None


_HEIGHTS = range(1, TALLEST_SWEEP + 1)
sweep_mixed = _sweep(_HEIGHTS[1:], _row_above)
join_mixed = _sweep(_HEIGHTS[1:], _row_above, joins=True)
sweep_spell = _sweep(_HEIGHTS, _start_of_group)
join_spell = _sweep([0, *_HEIGHTS], _start_of_group, joins=True)
_MATCHING = 8
_sweep_matching = _sweep(range(1, _MATCHING + 1), lambda row, rows: None)


@kernel
def long_spell(
    work: Array,
    source: int,
    target: int,
    spare: int,
    profile: int,
    direction: int,
    duration: int,
    width: int,
) -> None:
    """Advance the recurrence over a whole spell of the query.

    Scores are not negative, so a best alignment never skips both an element of the spell and a
    target position within its span: it could match the two. Either the whole spell is matched,
    which needs one maximum a cell and only a band of the columns, or every position in the span
    is, which is a maximum over a sliding window (van Herk's method, in blocks of `duration`).
    """
    if duration <= width:
        for done in range(0, duration, _MATCHING):
            height = min(_MATCHING, duration - done)
            last = width - duration + done + height
            span = (target if done else source, target, done + 1, last, direction)
            _sweep_matching(work, profile, height, span)

    total = spread(work, 0)
    best = load(work, source)
    for column in range(1, min(duration, width + 1)):
        total += load(work, profile + direction * column)
        best = greatest(best, load(work, source + column) - total)
        store(work, target + column, best + total)
    for start in range(duration, width + 1, duration):
        # The best start in the block before, for each first column that the window still covers.
        total = spread(work, 0)
        best = total
        for back in range(duration - 1, -1, -1):
            column = start - duration + back
            total += load(work, profile + direction * (column + 1))
            best = greatest(best, load(work, source + column) + total)
            store(work, spare + back, best)
        total = spread(work, 0)
        best = load(work, source + start)
        window = greatest(best, load(work, spare))
        store(work, target + start, greatest(window, load(work, target + start)))
        for column in range(start + 1, min(start + duration, width + 1)):
            total += load(work, profile + direction * column)
            best = greatest(best, load(work, source + column) - total)
            window = greatest(best, load(work, spare + column - start)) + total
            store(work, target + column, greatest(window, load(work, target + column)))


@inlined
def advance_spell(
    work: Array, rows: tuple[int, int, int], profile: int, direction: int, height: int, width: int
) -> None:
    """Advance over a spell. `rows` are its source, its target and a spare one.

    From `LONG_SPELL` on, the target must not be the source. Its column 0 must be set.
    """
    source, target, spare = rows
    if height >= LONG_SPELL:
        long_spell(work, source, target, spare, profile, direction, height, width)
        return
    for n_sweeps in range(-(-height // TALLEST_SWEEP), 0, -1):
        own = height // n_sweeps if n_sweeps > 1 else height
        sweep_spell(work, profile, own, (source, target, 1, width, direction))
        source = target
        height -= own
