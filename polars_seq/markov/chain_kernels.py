"""The loops over people in a mixture of chains: their moves, and EM's expectation step."""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers


@kernel
def to_memberships(joint: Floats, person: int) -> float:
    """Turn a row of log(prior × likelihood) into posteriors, and return the log of their sum."""
    largest = -np.inf
    for cluster in range(joint.shape[1]):
        largest = max(largest, joint[person, cluster])
    total = 0.0
    for cluster in range(joint.shape[1]):
        is_possible = joint[person, cluster] > -np.inf
        joint[person, cluster] = np.exp(joint[person, cluster] - largest) if is_possible else 0.0
        total += joint[person, cluster]
    for cluster in range(joint.shape[1]):
        joint[person, cluster] /= max(total, 1.0)
    return float(largest + np.log(total))


@kernel
def list_moves(
    codes: Array, n_states: int, slots: Integers, offsets: Integers, moves: Array, times: Array
) -> None:
    """List each person's distinct moves from one observed state to the next, with their numbers.

    A move is a flat position in lags by states by next states, where the first move comes from an
    extra state, the start. `slots` has a -1 for each. With no room in `moves`, only the `offsets`
    of people's lists are filled.
    """
    side = n_states + 1
    size = 0
    for person in range(len(codes)):
        state = np.int64(n_states)
        seen_at = -1
        for period in range(codes.shape[2]):
            following = np.int64(codes[person, 0, period])
            if following == n_states:
                continue
            move = ((period - seen_at - 1) * side + state) * side + following
            if slots[move] < offsets[person]:
                slots[move] = size
                size += 1
            if len(moves):
                moves[slots[move]] = move
                times[slots[move]] += 1
            state = following
            seen_at = period
        offsets[person + 1] = size


@kernel
def expect_moves(
    offsets: Integers,
    moves: Array,
    times: Array,
    weight: Floats,
    log_probability: Floats,
    joint: Floats,
    log_likelihood: Floats,
) -> Floats:
    """Return the expected number of each move in each cluster of a mixture of chains.

    `joint` comes with each person's log prior, and is left with the memberships.
    """
    k = joint.shape[1]
    counts = np.zeros(log_probability.shape)
    for person in range(len(weight)):
        for cluster in range(k):
            total = joint[person, cluster]
            for item in range(offsets[person], offsets[person + 1]):
                total += times[item] * log_probability[cluster, moves[item]]
            joint[person, cluster] = total
        log_likelihood[person] = to_memberships(joint, person)
        for cluster in range(k):
            share = weight[person] * joint[person, cluster]
            for item in range(offsets[person], offsets[person + 1]):
                counts[cluster, moves[item]] += times[item] * share
    return counts
