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

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.kernels.vectors import (
    VECTOR_BYTES,
    Memory,
    emit_max,
    greatest,
    inlined,
    load,
    spread,
    store,
    store_quotients,
)

# A sweep keeps its rows in registers. Each height is compiled apart, so mixed ones have just one
# above `ROWS_AT_ONCE`, which AVX-512's 32 registers allow.
ROWS_AT_ONCE = 8
TALL_SWEEP = 16 if VECTOR_BYTES == 64 else ROWS_AT_ONCE
# From these lengths on, a spell is cheaper by `_sweep_spell`, and then by `_long_spell`.
SHORT_SPELL = 5
LONG_SPELL = 41
# The columns of a plan, and its kinds of step.
NEEDED_BY, KIND, START, HEIGHT, SOURCE, TARGET = range(6)
MIXED, SPELL, JOIN = range(3)


def _emit_sweep(
    builder: Any,
    memory: Memory,
    heights: Iterable[int],
    height: Any,
    span: Any,
    profile: Callable[[int], Any],
    skipped_from: Callable[[int, int], int | None],
) -> None:
    """Emit a loop for each height that keeps that many rows in registers across the columns.

    The loop runs from column `first` to `last`. Its phi nodes carry each row's cell to the left.
    ``skipped_from(row, rows)`` is the row from which deletions lead straight down to `row`.
    """
    source, target, first, last, direction = (builder.extract_value(span, i) for i in range(5))
    one = ir.Constant(first.type, 1)
    done = builder.append_basic_block()
    switch = builder.switch(height, done)
    for rows in heights:
        switch.add_case(ir.Constant(height.type, rows), block := builder.append_basic_block())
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
        for row in range(1, rows + 1):
            best = builder.add(left[row - 1], memory.load(builder.add(profiles[row - 1], shift)))
            if (above := skipped_from(row, rows)) is not None:
                best = emit_max(builder, best, cells[above])
            cells.append(emit_max(builder, best, left[row]))
        memory.store(builder.add(target, column), cells[-1])
        for carried, cell in zip(left, cells, strict=True):
            carried.add_incoming(edge, block)
            carried.add_incoming(cell, loop)
        column.add_incoming(builder.add(column, one), loop)
        builder.cbranch(builder.icmp_signed("<", column, last), loop, done)
    builder.position_at_end(done)


_SPAN = types.UniTuple(types.intp, 5)


@intrinsic
def _sweep(typing_context: Any, work: Any, profiles: Any, height: Any, span: Any) -> Any:
    """Advance the recurrence by `height` rows, each with its own profile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offsets = context.make_array(profiles)(context, builder, arguments[1]).data

        def profile(row: int) -> Any:
            return builder.load(builder.gep(offsets, [ir.Constant(ir.IntType(64), row)]))

        memory = Memory(context, builder, work, arguments[0])
        heights = {*range(1, ROWS_AT_ONCE + 1), TALL_SWEEP}
        height, span = arguments[2:]
        _emit_sweep(builder, memory, heights, height, span, profile, lambda row, _: row - 1)

    return types.void(work, profiles, types.intp, _SPAN), emit


def _sweep_of_one_profile(
    heights: Iterable[int], skipped_from: Callable[[int, int], int | None]
) -> Any:
    def sweep(typing_context: Any, work: Any, profile: Any, height: Any, span: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            memory = Memory(context, builder, work, arguments[0])
            _, profile, height, span = arguments
            _emit_sweep(builder, memory, heights, height, span, lambda _: profile, skipped_from)

        return types.void(work, types.intp, types.intp, _SPAN), emit

    return intrinsic(sweep)


def _start_of_group(row: int, rows: int) -> int | None:
    """Cut a spell's rows into groups of 1, 2, 4 and so on; at a group's end, return its start.

    It does not matter which of a spell's elements are deleted, and any number of them is a sum
    of such groups. So only whole groups are, which spares most cells one of their two maxima.
    """
    is_end = row == rows or (row + 1).bit_count() == 1
    return 2 ** (row.bit_length() - 1) - 1 if is_end else None


_sweep_spell = _sweep_of_one_profile(range(1, TALL_SWEEP + 1), _start_of_group)
_sweep_matching = _sweep_of_one_profile(range(1, ROWS_AT_ONCE + 1), lambda row, rows: None)


@kernel
def _long_spell(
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
    width = 0
    for length in lengths:
        width = max(width, length)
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
def _common_first_spell(targets: Array, lengths: Integers) -> int:
    """Return for how many positions all the targets stay in the first one's first state."""
    common: int = lengths[0]
    for lane in range(len(targets)):
        common = min(common, lengths[lane])
        for position in range(common):
            if targets[lane, position] != targets[0, 0]:
                common = position
                break
    return common


@inlined
def advance_spell(
    work: Array, rows: tuple[int, int, int], profile: int, direction: int, height: int, width: int
) -> None:
    """Advance over a spell. `rows` are its source, its target and a spare one.

    From `LONG_SPELL` on, the target must not be the source. Its column 0 must be set.
    """
    source, target, spare = rows
    if height >= LONG_SPELL:
        _long_spell(work, source, target, spare, profile, direction, height, width)
        return
    for n_sweeps in range(-(-height // TALL_SWEEP), 0, -1):
        own = height // n_sweeps if n_sweeps > 1 else height
        _sweep_spell(work, profile, own, (source, target, 1, width, direction))
        source = target
        height -= own


@inlined
def _joined(work: Array, forward: int, backward: int, width: int) -> Any:
    """Return the best sum of the scores of a query's two halves, over the column between them."""
    best = load(work, forward + width)
    other = best  # Two chains of maxima overlap their latencies.
    for column in range(0, width, 2):
        back = backward + width - column
        best = greatest(best, load(work, forward + column) + load(work, back))
        other = greatest(other, load(work, forward + column + 1) + load(work, back - 1))
    return greatest(best, other)


@kernel
def align(
    plan: tuple[Array, int, Array, int, Array],
    columns: tuple[Array, Integers, Array, Integers],
    costs: tuple[Array, Integers, Array, Integers, Integers, Integers, bool, float],
    memory: tuple[Array, int, int, int, int],
    out: Array,
) -> None:
    """Carry out a `Plan` for each vector of targets, and write the distances.

    Totals are indel costs in whole units. A target needs only the first ``wanted`` queries.
    ``token_profiles[token]`` holds the offsets of the profiles that add up to a token's, and
    ``ready[token]`` that of the sum, if it is kept (or 0). Those of `presummed` are added up first.

    If each state matches itself best, and the targets all begin with one, then each time that a
    query has it *settles* a column: no later row can raise that score, so all of them skip it.
    """
    steps, n_backward, planned, n_rows, query_totals = plan
    targets, lengths, totals, wanted = columns
    tokens, profiles, scores, token_profiles, ready, presummed, matches_itself_best, scale = costs
    work, stride, spare, first_sum, first_profile = memory
    lanes = VECTOR_BYTES // work.itemsize
    offsets = np.empty(TALL_SWEEP, dtype=np.int64)
    settled = np.zeros(n_rows, dtype=np.int64)
    last_lanes = np.empty(lanes, dtype=out.dtype)
    cells = out.reshape(-1)
    for left in range(0, len(targets), lanes):
        right = min(left + lanes, len(targets))
        group = targets[left:right]
        group_lengths = lengths[left:right]
        width = _fill_profiles(
            work, first_profile, stride, group, group_lengths, tokens, profiles, scores
        )
        for token in presummed:
            _summed_profile(work, token_profiles[token], ready[token], width)
        lead = _common_first_spell(group, group_lengths) if matches_itself_best else 0
        leading = group[0, 0] if lead else 0
        n_queries = wanted[right - 1]
        target_totals = load(totals, left // lanes)
        for step in range(len(steps)):
            query = steps[step, NEEDED_BY]
            if query >= n_queries:
                continue
            kind = steps[step, KIND]
            skipped = settled[np.uint64(steps[step, SOURCE])]
            source = steps[step, SOURCE] * stride + skipped
            target = steps[step, TARGET] * stride
            rest = width - skipped
            if kind == JOIN:
                best = _joined(work, source, target, rest) if target else load(work, source + rest)
                units = spread(work, query_totals[np.uint64(query)]) + target_totals - best
                if right - left == lanes:
                    store_quotients(cells, query * len(targets) + left, units, scale)
                else:
                    store_quotients(last_lanes, 0, units, scale)
                    for lane in range(right - left):
                        out[query, left + lane] = last_lanes[lane]
                continue

            start = np.uint64(steps[step, START])
            height = steps[step, HEIGHT]
            direction, origin = (-1, width + 1) if step < n_backward else (1, skipped)
            n_leading = 0
            for row in range(1 if kind == SPELL else height):
                token = planned[start + np.uint64(row)]
                n_leading += token == leading
                if ready[token]:
                    offsets[row] = ready[token] + origin
                elif row and token == planned[start + np.uint64(row - 1)]:
                    offsets[row] = offsets[row - 1]
                else:
                    _summed_profile(work, token_profiles[token], first_sum + row * stride, width)
                    offsets[row] = first_sum + row * stride + origin
            n_leading *= height if kind == SPELL else 1
            now_settled = 0 if step < n_backward else min(skipped + n_leading, lead)
            settled[np.uint64(steps[step, TARGET])] = now_settled
            target += skipped
            store(work, target, load(work, source))
            if kind == MIXED:
                _sweep(work, offsets, height, (source, target, 1, rest, direction))
            else:
                advance_spell(work, (source, target, spare), offsets[0], direction, height, rest)
