"""The loops of hidden models: EM's expectation step, and Viterbi's path.

`codes` are people by domains by periods. The last code, one past the largest alphabet, is a missing
cell or padding, and its emission probability is 1.
"""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.markov.chain_kernels import to_memberships
from polars_seq.measures.kernels.vectors import VECTOR_BYTES, inlined, load, spread, store

_LANES_IN_A_VECTOR = VECTOR_BYTES // 8
LANES = 4 * _LANES_IN_A_VECTOR
"""The people who go through a period together: four vectors, whose sums stay in registers."""

_TALLIES = 8  # Neighbours often share a state, and one tally would make each wait for the last.
_NEGLIGIBLE = 1e-200  # Smaller shares become 0: subnormal numbers are slow.
_SMALL_PRODUCT = 1e-50


@inlined
def _mix(
    matrix: Floats, size: int, values: Floats, first: int, results: Floats, first_result: int
) -> None:
    """Multiply a matrix by `size` rows of lanes. Rows are counted through the whole arrays."""
    for row in range(size):
        a = b = c = d = spread(values, 0.0)
        for column in range(size):
            factor = spread(values, matrix[row, column])
            at = 4 * (first + column)
            a += factor * load(values, at)
            b += factor * load(values, at + 1)
            c += factor * load(values, at + 2)
            d += factor * load(values, at + 3)
        at = 4 * (first_result + row)
        store(results, at, a)
        store(results, at + 1, b)
        store(results, at + 2, c)
        store(results, at + 3, d)


@inlined
def _add_products(size: int, left: Floats, first: int, right: Floats, sums: Floats) -> None:
    """Add each row of lanes from `first` on, times each row on the right, to a vector of sums."""
    for row in range(size):
        at = 4 * (first + row)
        a = load(left, at)
        b = load(left, at + 1)
        c = load(left, at + 2)
        d = load(left, at + 3)
        for column in range(size):
            at = 4 * column
            front = a * load(right, at) + b * load(right, at + 1)
            back = c * load(right, at + 2) + d * load(right, at + 3)
            at = row * sums.shape[1] + column
            store(sums, at, load(sums, at) + (front + back))


@inlined
def _aligned_rows(n_rows: int) -> Floats:
    """Return room for rows of lanes, in which no vector straddles two cache lines."""
    room = np.empty(n_rows * LANES + 8)
    skip = (8 - np.int64(room.ctypes.data) // 8 % 8) % 8
    return room[skip : skip + n_rows * LANES]


@kernel
def _filter(
    symbols: Array,
    size: int,
    initial: Floats,
    transition: Floats,
    emission: Floats,
    predicted: Floats,
    filtered: Floats,
) -> Floats:
    """Run the forward pass, and return each lane's log-likelihood.

    It fills each state's probability given the periods before, and given the current one too.
    """
    n_periods, n_domains, lanes = symbols.shape
    logs = np.zeros(lanes)
    product = np.ones(lanes)
    scale = np.empty(lanes)
    most = len(transition)
    arrivals = transition.T
    for state in range(size):
        for lane in range(lanes):
            predicted[0, state, lane] = initial[state]
    for t in range(n_periods):
        if t:
            _mix(arrivals, size, filtered, (t - 1) * most, predicted, t * most)
        for lane in range(lanes):
            scale[lane] = 0.0
        for state in range(size):
            for lane in range(lanes):
                emitted = emission[0, state, symbols[t, 0, lane]]
                filtered[t, state, lane] = predicted[t, state, lane] * emitted
            for domain in range(1, n_domains):
                for lane in range(lanes):
                    filtered[t, state, lane] *= emission[domain, state, symbols[t, domain, lane]]
            for lane in range(lanes):
                scale[lane] += filtered[t, state, lane]
        # The likelihood is the product of the scales, which seldom needs a logarithm.
        n_small = 0
        for lane in range(lanes):
            product[lane] *= scale[lane]
            n_small += product[lane] < _SMALL_PRODUCT
            scale[lane] = 1.0 / (scale[lane] + 1e-300)
        for lane in range(lanes if n_small else 0):
            if product[lane] < _SMALL_PRODUCT:
                logs[lane] += np.log(product[lane])
                product[lane] = 1.0
        for state in range(size):
            for lane in range(lanes):
                share = filtered[t, state, lane] * scale[lane]
                filtered[t, state, lane] = share if share > _NEGLIGIBLE else 0.0
    for lane in range(lanes):
        logs[lane] += np.log(product[lane])
    return logs


@kernel
def _smooth(
    symbols: Array,
    last: Integers,
    weight: Floats,
    size: int,
    transition: Floats,
    predicted: Floats,
    filtered: Floats,
    starts: Floats,
    pairs: Floats,
    emitted: Floats,
) -> None:
    """Run the backward pass, adding to the tallies of first states, pairs and emissions.

    With r_t(j) = smoothed_t(j) / predicted_t(j), a move from i to j has the probability
    filtered_t(i) P(i, j) r_t+1(j), whose sum over j is smoothed_t(i). Unlike the backward variable
    β, these cannot overflow. `pairs` lacks the factor P. A lane's weight enters at its `last`
    observed period, so that nothing after it counts.
    """
    n_periods, n_domains, lanes = symbols.shape
    ratio = _aligned_rows(size).reshape(size, lanes)
    smoothed = _aligned_rows(size).reshape(size, lanes)
    entering = np.empty(lanes)
    for state in range(size):
        for lane in range(lanes):
            ratio[state, lane] = 0.0
    for t in range(n_periods - 1, -1, -1):
        _mix(transition, size, ratio, 0, smoothed, 0)
        _add_products(size, filtered, t * len(transition), ratio, pairs)
        for lane in range(lanes):
            entering[lane] = weight[lane] * (last[lane] == t)
        for state in range(size):
            for lane in range(lanes):
                share = (smoothed[state, lane] + entering[lane]) * filtered[t, state, lane]
                smoothed[state, lane] = share
                ratio[state, lane] = share / (predicted[t, state, lane] + 1e-250)
            for domain in range(n_domains):
                for lane in range(lanes):
                    tally = lane & (_TALLIES - 1)
                    emitted[domain, state, symbols[t, domain, lane], tally] += smoothed[state, lane]
    for state in range(size):
        for lane in range(lanes):
            starts[state] += smoothed[state, lane]


@kernel
def expect_hidden(
    codes: Array,
    weight: Floats,
    sizes: Integers,
    initial: Floats,
    transition: Floats,
    emission: Floats,
    joint: Floats,
    log_likelihood: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return tallies of first states, pairs of states and emissions in a mixture of hidden models.

    The last axis of the latter two is still to be added up. `joint` comes with each person's log
    prior, and is left with the memberships.
    """
    n, n_domains, width = codes.shape
    k, most = initial.shape
    missing = emission.shape[3] - 1
    lanes = LANES
    starts = np.zeros((k, most))
    pairs = np.zeros((k, most, most, _LANES_IN_A_VECTOR))
    emitted = np.zeros((k, n_domains, most, missing + 1, _TALLIES))
    predicted = _aligned_rows(k * width * most).reshape(k, width, most, lanes)
    filtered = _aligned_rows(k * width * most).reshape(k, width, most, lanes)
    block = np.empty((width, n_domains, lanes), dtype=np.uint16)
    last = np.zeros(lanes, dtype=np.int64)
    shares = np.zeros(lanes)
    for first in range(0, n, lanes):
        n_used = min(lanes, n - first)
        n_periods = 0
        for lane in range(lanes):
            person = min(first + lane, n - 1)  # Spare lanes repeat the last person, at weight 0.
            end = 0
            for domain in range(n_domains):
                for t in range(width):
                    code = codes[person, domain, t]
                    block[t, domain, lane] = code
                    end = t if code != missing and t > end else end
            last[lane] = end
            n_periods = max(n_periods, end + 1)
        symbols = block[:n_periods]
        for g in range(k):
            logs = _filter(
                symbols, sizes[g], initial[g], transition[g], emission[g], predicted[g], filtered[g]
            )
            for lane in range(n_used):
                joint[first + lane, g] += logs[lane]
        for person in range(first, first + n_used):
            log_likelihood[person] = to_memberships(joint, person)
        for g in range(k):
            for lane in range(lanes):
                is_used = lane < n_used
                shares[lane] = weight[first + lane] * joint[first + lane, g] if is_used else 0.0
            _smooth(
                symbols, last, shares, sizes[g], transition[g], predicted[g], filtered[g],
                starts[g], pairs[g], emitted[g],
            )  # fmt: skip
    return starts, pairs, emitted


@kernel
def viterbi(
    codes: Array,
    lengths: Integers,
    cluster: Integers,
    sizes: Integers,
    log_initial: Floats,
    log_transition: Floats,
    log_emission: Floats,
    paths: Array,
    log_probability: Floats,
) -> None:
    """Fill in each person's most probable hidden path in their cluster, and its log probability.

    Among equally probable states the first wins. States are numbered on from cluster to cluster.
    """
    most = log_initial.shape[1]
    best = np.empty((codes.shape[2], most))
    came_from = np.zeros((codes.shape[2], most), dtype=np.int64)
    for person in range(len(codes)):
        g = cluster[person]
        for t in range(lengths[person]):
            for state in range(sizes[g]):
                top = log_initial[g, state] if t == 0 else -np.inf
                source = 0
                for before in range(sizes[g] if t else 0):
                    value = best[t - 1, before] + log_transition[g, before, state]
                    if value > top:
                        top = value
                        source = before
                for domain in range(codes.shape[1]):
                    top += log_emission[g, domain, state, codes[person, domain, t]]
                best[t, state] = top
                came_from[t, state] = source
        end = lengths[person] - 1
        state = 0
        for other in range(1, sizes[g]):
            if best[end, other] > best[end, state]:
                state = other
        log_probability[person] = best[end, state]
        n_earlier = 0
        for other in range(g):
            n_earlier += sizes[other]
        for t in range(end, -1, -1):
            paths[person, t] = n_earlier + state
            state = came_from[t, state]
