"""The optimal matching kernel: it carries out a plan of sweeps for each vector of targets."""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.kernels.om_plan import (
    HEIGHT,
    JOINS,
    NEEDED_BY,
    RUN,
    SOURCE,
    START,
    TARGET,
)
from polars_seq.measures.kernels.om_sweeps import (
    LONG_SPELL,
    join_mixed,
    join_spell,
    long_spell,
    sweep_mixed,
    sweep_spell,
)
from polars_seq.measures.kernels.vectors import (
    VECTOR_BYTES,
    greatest,
    load,
    spread,
    store,
    store_quotients,
)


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


@kernel
def align(
    plan: tuple[Array, int, Array, int, Array, Integers],
    columns: tuple[Array, Integers, Array, Integers],
    costs: tuple[Array, Integers, Array, Integers, Integers, Integers, bool, float],
    memory: tuple[Array, int, int, int, int],
    out: Array,
) -> None:
    """Carry out a `Plan` for each vector of targets, and write the distances.

    Totals are indel costs in whole units. A target needs only the first ``wanted`` queries.
    ``token_profiles[token]`` holds the offsets of the profiles that add up to a token's, and
    ``ready[token]`` that of the sum, if it is kept (or 0). Those of `presummed` are added up first.
    `offsets` holds `ready` of each planned token; the sums that are not kept are entered when made.

    If each state matches itself best, and the targets all begin with one, then each time that a
    query has it *settles* a column: no later row can raise that score, so all of them skip it.
    """
    steps, n_backward, planned, n_rows, query_totals, offsets = plan
    targets, lengths, totals, wanted = columns
    tokens, profiles, scores, token_profiles, ready, presummed, matches_itself_best, scale = costs
    work, stride, spare, first_sum, first_profile = memory
    lanes = VECTOR_BYTES // work.itemsize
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
                if step >= n_backward:
                    break
                continue
            start = steps[step, START]
            height = steps[step, HEIGHT]
            run = steps[step, RUN]
            if tokens.shape[1] > 1:
                for row in range(start, start + (height if run < height else min(height, 1))):
                    token = planned[np.uint64(row)]
                    if ready[token]:
                        continue
                    if row > start and token == planned[np.uint64(row - 1)]:
                        offsets[row] = offsets[row - 1]
                    else:
                        offsets[row] = first_sum + (row - start) * stride
                        _summed_profile(work, token_profiles[token], offsets[row], width)
            skipped = settled[np.uint64(steps[step, SOURCE])]
            source = steps[step, SOURCE] * stride + skipped
            target = steps[step, TARGET] * stride
            rest = width - skipped
            direction, origin = (-1, width + 1) if step < n_backward else (1, skipped)
            profile = offsets[np.uint64(start)] + origin
            if steps[step, JOINS]:
                span = source, target, 1, rest, 1
                if run == height:
                    best = join_spell(work, profile, height, span)
                else:
                    best = join_mixed(work, (offsets, start, origin), height, span)
                units = spread(work, query_totals[np.uint64(query)]) + target_totals - best
                if right - left == lanes:
                    store_quotients(cells, query * len(targets) + left, units, scale)
                else:
                    store_quotients(last_lanes, 0, units, scale)
                    for lane in range(right - left):
                        out[query, left + lane] = last_lanes[lane]
                continue

            n_leading = run * (planned[np.uint64(start)] == leading) * (step >= n_backward)
            settled[np.uint64(steps[step, TARGET])] = min(skipped + n_leading, lead)
            target += skipped
            store(work, target, load(work, source))
            span = source, target, 1, rest, direction
            if run < height:
                sweep_mixed(work, (offsets, start, origin), height, span)
            elif height < LONG_SPELL:
                sweep_spell(work, profile, height, span)
            else:
                long_spell(work, source, target, spare, profile, direction, height, rest)
