"""The optimal matching recurrence, on vectors of fixed-point scores.

A match of a with b scores ``indel(a) + indel(b) - substitution(a, b)``, floored at 0, and a gap
scores 0. The distance is then both sequences' total indel cost less the best total score, a cell
is ``max(diagonal + score, above, left)``, and padding that scores 0 handles unequal lengths.

Each lane holds another target sequence. One array of vectors holds rows of ``width + 1``:
a profile row for each state (its score at each position of the targets, from index 1) and the
rows of the recurrence. Rows are passed as offsets into that array. The profile is read with a
``direction`` of 1, or of -1 to align the reversed sequences.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.vectors import (
    VECTOR_BYTES,
    Memory,
    emit_max,
    greatest,
    load,
    spread,
    store,
)

ROWS_AT_ONCE = 8
# From this length on, `_spell` is cheaper than the plain recurrence.
LONG_SPELL = 12


def _emit_sweep(
    builder: Any, memory: Memory, height: Any, span: Any, profile: Any, gaps: bool
) -> None:
    """Emit a loop for each height that keeps that many rows in registers across the columns.

    The loop runs from column `first` to `last`. Its phi nodes carry each row's cell to the left.
    """
    source, target, first, last, direction = (builder.extract_value(span, i) for i in range(5))
    one = ir.Constant(first.type, 1)
    done = builder.append_basic_block()
    heights = builder.switch(height, done)
    for rows in range(1, ROWS_AT_ONCE + 1):
        heights.add_case(ir.Constant(height.type, rows), block := builder.append_basic_block())
        builder.position_at_end(block)
        profiles = [profile(row) for row in range(rows)]
        edge = memory.load(builder.add(source, builder.sub(first, one)))
        loop = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<=", first, last), loop, done)
        builder.position_at_end(loop)
        column = builder.phi(first.type)
        column.add_incoming(first, block)
        left = [builder.phi(memory.type) for _ in range(rows + 1)]
        shift = builder.mul(column, direction)
        cells = [memory.load(builder.add(source, column))]
        for row in range(rows):
            matched = builder.add(left[row], memory.load(builder.add(profiles[row], shift)))
            best = emit_max(builder, matched, cells[row]) if gaps else matched
            cells.append(emit_max(builder, best, left[row + 1]))
        memory.store(builder.add(target, column), cells[-1])
        for carried, cell in zip(left, cells, strict=True):
            carried.add_incoming(edge, block)
            carried.add_incoming(cell, loop)
        column.add_incoming(builder.add(column, one), loop)
        builder.cbranch(builder.icmp_signed("<", column, last), loop, done)
    builder.position_at_end(done)


@intrinsic
def _sweep(typing_context: Any, work: Any, profiles: Any, height: Any, span: Any) -> Any:
    """Advance the recurrence by `height` rows, each with its own profile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offsets = context.make_array(profiles)(context, builder, arguments[1]).data

        def profile(row: int) -> Any:
            return builder.load(builder.gep(offsets, [ir.Constant(ir.IntType(64), row)]))

        memory = Memory(context, builder, work, arguments[0])
        _emit_sweep(builder, memory, arguments[2], arguments[3], profile, gaps=True)

    return types.void(work, profiles, types.intp, types.UniTuple(types.intp, 5)), emit


@intrinsic
def _sweep_matching(typing_context: Any, work: Any, profile: Any, height: Any, span: Any) -> Any:
    """Advance by `height` rows of one profile, none of which may be skipped."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        memory = Memory(context, builder, work, arguments[0])
        _, profile, height, span = arguments
        _emit_sweep(builder, memory, height, span, lambda row: profile, gaps=False)

    return types.void(work, types.intp, types.intp, types.UniTuple(types.intp, 5)), emit


@kernel
def _spell(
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
        for done in range(0, duration, ROWS_AT_ONCE):
            height = min(ROWS_AT_ONCE, duration - done)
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


@kernel
def _fill_profiles(
    work: Array,
    first_profile: int,
    stride: int,
    targets: Array,
    lengths: Integers,
    tokens: Array,
    profiles: Integers,
    scores: Array,
) -> int:
    """Put a target in each lane, and return the length of the longest.

    A row of `profiles` is a domain, then a row of `scores` whose last column is for padding.
    """
    lanes = VECTOR_BYTES // work.itemsize
    width: int = lengths.max()
    states = np.empty(width * lanes, dtype=np.uint32)
    domain = -1
    for number in range(len(profiles)):
        if profiles[number, 0] != domain:
            domain = profiles[number, 0]
            states[:] = scores.shape[1] - 1
            for lane in range(len(lengths)):
                for position in range(lengths[lane]):
                    states[position * lanes + lane] = tokens[targets[lane, position], domain]
        profile = work[(first_profile + number * stride + 1) * lanes :]
        of_state = scores[profiles[number, 1]]
        for cell in range(width * lanes):
            profile[cell] = of_state[states[cell]]
    return width


@kernel
def _summed_profile(work: Array, parts: Integers, target: int, width: int) -> None:
    """Add up the domains' profiles of one token; only the sum is floored at 0."""
    for column in range(1, width + 1):
        score = load(work, parts[0] + column)
        for domain in range(1, len(parts)):
            score += load(work, parts[domain] + column)
        store(work, target + column, greatest(score, spread(work, 0)))


@kernel
def align(
    plan: tuple[Integers, int, Array, Array, Floats],
    columns: tuple[Array, Integers, Floats, Integers],
    costs: tuple[Array, Integers, Array, Integers, Integers, Integers, float],
    memory: tuple[Array, int, int, int, int, int],
    out: Array,
) -> None:
    """Carry out a plan (see `om_plan`) for each vector of targets, and write the distances.

    Totals are indel costs in whole units. A target needs only the first ``wanted`` queries.
    ``token_profiles[token]`` holds the offsets of the profiles that add up to a token's, and
    ``ready[token]`` that of the sum, if it is kept (or 0). Those of `presummed` are added up first.
    """
    steps, n_backward, ends, queries, query_totals = plan
    targets, lengths, totals, wanted = columns
    tokens, profiles, scores, token_profiles, ready, presummed, scale = costs
    work, stride, spare, first_sum, first_result, first_profile = memory
    lanes = VECTOR_BYTES // work.itemsize
    offsets = np.empty(ROWS_AT_ONCE, dtype=np.int64)
    for left in range(0, len(targets), lanes):
        right = min(left + lanes, len(targets))
        group = targets[left:right]
        group_lengths = lengths[left:right]
        width = _fill_profiles(
            work, first_profile, stride, group, group_lengths, tokens, profiles, scores
        )
        for token in presummed:
            _summed_profile(work, token_profiles[token], ready[token], width)
        n_queries = wanted[right - 1]
        for step in range(len(steps)):
            if steps[step, 0] >= n_queries:
                continue
            item = steps[step, 1]
            start = steps[step, 2]
            stop = steps[step, 3]
            source = steps[step, 4] * stride
            target = steps[step, 5] * stride
            if stop < start:  # The query is complete: join its two halves, at the best column.
                best = load(work, source + width)
                for column in range(width if target else 0):
                    halves = load(work, source + column) + load(work, target + width - column)
                    best = greatest(best, halves)
                store(work, first_result + item, best)
                continue
            direction, origin = (-1, width + 1) if step < n_backward else (1, 0)
            is_spell = stop - start > ROWS_AT_ONCE
            previous = -1
            for row in range(1 if is_spell else stop - start):
                token = ends[item, start + row] if step < n_backward else queries[item, start + row]
                if ready[token]:
                    offsets[row] = ready[token] + origin
                elif token == previous:
                    offsets[row] = offsets[row - 1]
                else:
                    _summed_profile(work, token_profiles[token], first_sum + row * stride, width)
                    offsets[row] = first_sum + row * stride + origin
                previous = token
            store(work, target, spread(work, 0))
            if is_spell:
                _spell(work, source, target, spare, offsets[0], direction, stop - start, width)
            else:
                _sweep(work, offsets, stop - start, (source, target, 1, width, direction))
        of_targets = totals[left:right]
        for query in range(n_queries):
            found = work[(first_result + query) * lanes :]
            distances = out[query, left:]
            for lane in range(right - left):
                distances[lane] = (query_totals[query] + of_targets[lane] - found[lane]) / scale
