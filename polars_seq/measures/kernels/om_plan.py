"""The order in which the OM kernel works through its queries, sharing what they have in common.

Sorted queries share beginnings, whose rows of the recurrence are kept on a stack. They also share
ends, which are aligned backwards once each. A query's last sweep joins its two halves.
"""

from typing import NamedTuple

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.om_sweeps import LONG_SPELL, TALLEST_SWEEP
from polars_seq.sequences.spells import Spells

NEEDED_BY, JOINS, START, HEIGHT, RUN, SOURCE, TARGET = range(7)
# From this length on, a spell gets sweeps of its own.
_OWN_SWEEP = 5
# A kept row cuts a sweep in two, and that of an end also leaves the first cache. These are the
# rows of the recurrence that it must save.
_PRICE_OF_BEGINNING, _PRICE_OF_END = 4, 12
# Row 0 is all zeros, and rows 1 and 2 are for what nobody reuses.
_FIRST_FREE_ROW = 3


class Plan(NamedTuple):
    """Steps, whose fields run from `NEEDED_BY` to `TARGET`.

    A step advances row `SOURCE` over `HEIGHT` tokens, of which the first `RUN` are one spell, into
    row `TARGET`. It is skipped if query `NEEDED_BY`, the first to need it, is. A step that `JOINS`
    is that query's last: its target is the row of the query's end, and it gives the score.
    """

    steps: Array
    n_backward: int
    """How many of the first steps are over the shared ends."""
    tokens: Array
    """Each step's tokens, from its `START`. A step within one spell has only one."""
    n_rows: int


def make_plan(queries: Array, lengths: Integers) -> Plan:
    """Plan the alignment of padded rows of tokens: in any order, but best when sorted."""
    shared = shared_with_previous(queries, lengths)
    _keep_what_pays(shared, _PRICE_OF_BEGINNING)
    # An end takes at most what the shared beginning leaves, and then only what another end shares.
    end_lengths = lengths - _shared_with_either(shared)
    ends, order = _sorted_ends(queries, lengths, end_lengths)
    end_shared = shared_with_previous(ends, end_lengths[order])
    _keep_what_pays(end_shared, _PRICE_OF_END)
    end_lengths[order] = _shared_with_either(end_shared)
    end_rows = np.zeros(len(queries), dtype=np.int64)
    backward, ends, n_rows = _walk(
        ends, end_lengths[order], end_shared, order, end_rows, _FIRST_FREE_ROW, True
    )
    numbers = np.arange(len(queries))
    forward, tokens, n_rows = _walk(
        queries, lengths - end_lengths, shared, numbers, end_rows, n_rows, False
    )
    forward[:, START] += ends.size
    tokens = np.concatenate([ends, tokens, np.zeros(1, tokens.dtype)])
    return Plan(np.concatenate([backward, forward]), len(backward), tokens, n_rows)


@kernel
def _keep_what_pays(shared: Integers, price: int) -> None:
    """Lower the shared lengths to those of the branches whose rows save `price` rows or more.

    Branch i of the trie lies at depth ``shared[i]``, and the stack holds those still open. One that
    saves too little hands the items that would reuse it to the branch above.
    """
    n = len(shared)
    stack, users, merged_into = np.zeros((3, n), dtype=np.int64)
    top = 0
    for i in range(1, n):
        while shared[stack[top]] > shared[i]:
            branch = stack[top]
            top -= 1
            above = stack[top] if shared[stack[top]] >= shared[i] else i
            if users[branch] * (shared[branch] - shared[above]) >= price:
                merged_into[branch] = branch
            else:
                merged_into[branch] = above
                users[above] += users[branch]
        if shared[stack[top]] == shared[i]:
            merged_into[i] = stack[top]
            users[stack[top]] += users[i] + 1
        else:
            top += 1
            stack[top] = i
            users[i] += 1
    for i in range(n):
        branch = i
        while merged_into[branch] != branch:
            branch = merged_into[branch]
        shared[i] = shared[branch]


def costs_as_queries(spells: Spells) -> Floats:
    """Estimate each query's own work, in rows: its first and last spells are mostly shared."""
    owners = spells.owners
    is_inner = (spells.starts > 0) & (spells.starts + spells.durations < spells.lengths[owners])
    rows = is_inner * spells.durations.clip(_OWN_SWEEP, 2 * LONG_SPELL)
    return np.asarray(np.bincount(owners, rows, len(spells.lengths)), dtype=np.float64)


def _sorted_ends(queries: Array, lengths: Integers, taken: Integers) -> tuple[Array, Integers]:
    """Return the last `taken` tokens of each query, reversed and sorted, and their order."""
    keys = np.zeros((len(queries), int(taken.max(initial=1))), dtype=queries.dtype)
    _reverse_from_one(queries, lengths, taken, keys)
    order = keys.view(f"V{keys[0].nbytes}").ravel().argsort(kind="stable")
    return keys[order] - 1, order


@kernel
def _reverse_from_one(queries: Array, lengths: Integers, taken: Integers, keys: Array) -> None:
    """Number the tokens from 1, so that an end sorts before those that extend it."""
    for query in range(len(queries)):
        tokens = queries[query]
        key = keys[query]
        last = lengths[query] - 1
        for position in range(taken[query]):
            key[position] = tokens[np.uint64(last - position)] + 1


def shared_with_previous(rows: Array, lengths: Integers) -> Integers:
    """Return the length of each padded row's common prefix with the row before, and then a 0."""
    shared = np.zeros(len(rows) + 1, dtype=np.int64)
    differs = np.ones((len(rows) - 1, rows.shape[1] + 1), dtype=np.bool_)
    np.not_equal(rows[1:], rows[:-1], out=differs[:, :-1])
    shared[1:-1] = np.minimum(differs.argmax(axis=1), np.minimum(lengths[1:], lengths[:-1]))
    return shared


def _shared_with_either(shared: Integers) -> Integers:
    return np.maximum(shared[:-1], shared[1:])


@kernel
def _walk(
    items: Array,
    lengths: Integers,
    shared: Integers,
    numbers: Integers,
    end_rows: Integers,
    first_row: int,
    are_ends: bool,
) -> tuple[Array, Array, int]:
    """Walk the sorted items as a trie. Ends get a lasting row each; beginnings are joined."""
    width = items.shape[1]
    # Two steps cover `_OWN_SWEEP` tokens or more, unless a branch or a join cuts them short.
    most = (lengths.sum() - shared.sum()) * 2 // _OWN_SWEEP + 4 * len(items) + 1
    steps = np.empty((most, 7), dtype=np.int32)
    tokens = np.empty(lengths.sum(), dtype=items.dtype)
    n_tokens = 0
    depths, rows, level_rows, stops = np.zeros((4, width + 2), dtype=np.int64)
    top = 0
    n_steps = 0
    n_rows = first_row
    for item in range(len(items)):
        while depths[top] > shared[item]:
            top -= 1
        # Stop wherever a later item branches off; `stops` holds those depths, the deepest first.
        stops[0] = lengths[item]
        n_stops = 1
        needed_by = numbers[item]
        later = item + 1
        while shared[later] > shared[item]:
            if shared[later] < stops[n_stops - 1]:
                stops[n_stops] = shared[later]
                n_stops += 1
            needed_by = min(needed_by, numbers[later])
            later += 1
        position = depths[top]
        row = rows[top]
        is_joined = False
        for remaining in range(n_stops - 1, -1, -1):
            stop = stops[remaining]
            while position < stop:
                height, run = _next_step(items[item, position:stop])
                # A long spell must change rows. Other steps stay, and so in the first cache.
                target = 2 if row == (1 if height >= LONG_SPELL else 2) else 1
                is_wanted_later = remaining or are_ends or shared[item + 1] == stop
                if position + height == stop and is_wanted_later:
                    top += 1
                    if are_ends:
                        target = n_rows
                        n_rows += 1
                    else:
                        if not level_rows[top]:
                            level_rows[top] = n_rows
                            n_rows += 1
                        target = level_rows[top]
                    depths[top] = stop
                    rows[top] = target
                elif position + height == stop and height < LONG_SPELL:
                    is_joined = True
                    target = end_rows[item]
                # For an assignment of the whole row, numba takes 2 s to compile its error message.
                step = needed_by, int(is_joined), n_tokens, height, run, row, target
                for field, value in enumerate(step):
                    steps[n_steps, field] = value
                for k in range(1 if run == height else height):
                    tokens[n_tokens] = items[item, position + k]
                    n_tokens += 1
                n_steps += 1
                position += height
                row = target
        if are_ends:
            end_rows[numbers[item]] = row
        elif not is_joined:
            for field, value in enumerate((item, 1, 0, 0, 0, row, end_rows[item])):
                steps[n_steps, field] = value
            n_steps += 1
    return steps[:n_steps], tokens[:n_tokens], n_rows


@kernel
def _next_step(tokens: Array) -> tuple[int, int]:
    """Return a step's height and its first spell's: a spell, or all until the next long one."""
    start = 0
    run = 0
    while start < len(tokens):
        end = start + 1
        while end < len(tokens) and tokens[np.uint64(end)] == tokens[np.uint64(start)]:
            end += 1
        if start and (end - start >= _OWN_SWEEP or end > TALLEST_SWEEP):
            break
        run = run or end
        if run >= _OWN_SWEEP:
            height = run if run >= LONG_SPELL else run // -(-run // TALLEST_SWEEP)
            return height, height
        start = end
    return start, run
