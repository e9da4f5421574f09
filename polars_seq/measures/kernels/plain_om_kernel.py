"""The textbook recurrence of optimal matching, in float64, with a target in each lane.

It only adds costs, so a small one keeps its digits beside a huge one that is not used. And it has
no row for each state, so its memory does not grow with the alphabet. `om_kernel` is quicker.
"""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.vectors import VECTOR_BYTES, least, load, spread, store

# The rows of the work array.
_INSERTIONS = 1
_SUBSTITUTIONS = 2
N_ROWS = 3


@kernel
def plain_distances(
    sequences: tuple[Array, Integers],
    costs: tuple[Array, Integers, Floats, Floats, float],
    block: tuple[Integers, Integers, Integers],
    work: Floats,
    stride: int,
    out: Array,
) -> None:
    """Fill `out` for a block of rows and columns, of which a column needs the first few rows.

    ``table_rows[token, domain]`` is a token's row in the domains' stacked `substitutions`.
    """
    codes, lengths = sequences
    tokens, table_rows, substitutions, indels, scale = costs
    rows, columns, needed = block
    lanes = VECTOR_BYTES // work.itemsize
    states = np.zeros((tokens.shape[1], stride * lanes), dtype=np.uint32)
    insertions = _INSERTIONS * stride
    subs = _SUBSTITUTIONS * stride
    profile = work[subs * lanes :]
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        width = 0
        for lane in range(n_lanes):
            target = columns[first + lane]
            width = max(width, lengths[target])
            for position in range(lengths[target]):
                cell = (position + 1) * lanes + lane
                work[insertions * lanes + cell] = indels[codes[target, position]]
                for domain in range(len(states)):
                    states[domain, cell] = tokens[codes[target, position], domain]
        for query in range(needed[first + n_lanes - 1]):
            own = codes[rows[query]]
            total = spread(work, 0)
            store(work, 0, total)
            for j in range(1, width + 1):
                total += load(work, insertions + j)
                store(work, j, total)
            for position in range(lengths[rows[query]]):
                token = own[position]
                if position == 0 or token != own[position - 1]:
                    for j in range(width + 1):
                        store(work, subs + j, spread(work, 0))
                    for domain in range(len(states)):
                        of_state = substitutions[table_rows[token, domain]]
                        for cell in range((width + 1) * lanes):
                            profile[cell] += of_state[states[domain, cell]]
                deletion = spread(work, indels[token])
                diagonal = load(work, 0)
                left = diagonal + deletion
                store(work, 0, left)
                for j in range(1, width + 1):
                    above = load(work, j)
                    best = least(diagonal + load(work, subs + j), above + deletion)
                    left = least(best, left + load(work, insertions + j))
                    store(work, j, left)
                    diagonal = above
            for lane in range(n_lanes):
                end = lengths[columns[first + lane]] * lanes + lane
                out[query, first + lane] = work[end] / scale
