"""Simulated life domains, after the six designs in Piccarreta's "Joint Sequence Analysis"."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Array, Integers

_STATES = "ABCDE"
_Type = tuple[str, tuple[int, ...]]
# For each domain and group, the succession of states and their relative durations. The paper
# gives none; these were picked for correlations and R² near those of its first simulation.
_DOMAINS: list[list[_Type]] = [
    [("EDA", (1, 1, 1)), ("BED", (4, 1, 1)), ("AED", (4, 3, 2)), ("CAD", (4, 2, 1)), ("DC", (2, 1))],
    [("BE", (3, 1)), ("CD", (1, 1)), ("DBA", (2, 1, 2)), ("CEA", (1, 3, 1)), ("EA", (1, 1))],
    [("EDB", (1, 2, 1)), ("DA", (4, 1)), ("BEA", (2, 1, 2)), ("DE", (1, 1)), ("AE", (1, 3))],
    [("BCE", (2, 3, 1)), ("EAD", (1, 3, 2)), ("DB", (1, 1)), ("DAB", (1, 2, 1)), ("BCA", (3, 1, 1))],
    [("ECB", (2, 1, 1)), ("CB", (1, 4)), ("ABC", (2, 1, 4)), ("ACB", (3, 1, 2)), ("ADB", (2, 4, 3))],
]  # fmt: skip
_EARLY, _LATE = ("AB", (1, 3)), ("AB", (3, 1))
_TWO_TYPES: list[_Type] = [_EARLY, _LATE, _EARLY, _LATE, _LATE]
_PERMUTED_SHARE = {2: 0.3, 3: 0.5, 4: 0.8}


def domains(simulation: int = 1, *, n: int = 500, periods: int = 36, seed: int = 0) -> pl.DataFrame:
    """Simulate five life domains, each with five types of sequence whose durations vary.

    Returns ``id``, the planted ``group``, and the sequence columns ``d1`` to ``d5`` with their
    time axes. For one seed, the simulations differ only as described.

    Parameters
    ----------
    simulation
        1: the types match one to one. 2, 3, 4: 30%, 50% and 80% of the people swap their ``d5``
        at random. 5: ``d5`` has only two types, each matching several. 6: ``d3`` to ``d5`` are
        shuffled together, which makes two independent blocks.

    Examples
    --------
    >>> ps.datasets.domains(6, n=20).select(cs.list()).columns
    ['d1', 'd2', 'd3', 'd4', 'd5']
    """
    if whole_number("simulation", simulation) > 6:
        raise SeqError(f"simulation={simulation} is not known. Use a number from 1 to 6.")
    n, periods = whole_number("n", n, minimum=0), whole_number("periods", periods, minimum=3)
    check_grid(n, periods, "the simulation")
    rng = np.random.default_rng(whole_number("seed", seed, minimum=0))
    group = rng.permutation(n) % 5
    grids = [_sequences(types, group, periods, rng) for types in _DOMAINS]
    shuffled = rng.permutation(n)
    if simulation in _PERMUTED_SHARE:
        movers = shuffled[: round(_PERMUTED_SHARE[simulation] * n)]
        grids[4][movers] = grids[4][np.sort(movers)]
    elif simulation == 5:
        grids[4] = _sequences(_TWO_TYPES, group, periods, rng)
    elif simulation == 6:
        grids[2:] = [grid[shuffled] for grid in grids[2:]]

    axis = pl.Enum([str(period + 1) for period in range(periods)])
    columns = {"id": pl.Series(np.arange(1, n + 1)), "group": pl.Series(group + 1)}
    for number, grid in enumerate(grids, start=1):
        states = pl.Series(grid.ravel()).cat.to(pl.Enum(list(_STATES)))
        columns[f"d{number}"] = states.reshape((n, periods)).arr.to_list()
        columns[f"d{number}_start"] = pl.repeat("1", n, dtype=axis, eager=True)
    return pl.DataFrame(columns)


def _sequences(
    types: list[_Type], group: Integers, periods: int, rng: np.random.Generator
) -> Array:
    grid = np.empty((len(group), periods), dtype=np.uint8)
    for number, (states, shares) in enumerate(types):
        people = np.flatnonzero(group == number)
        spare = rng.multinomial(periods - len(states), np.divide(shares, sum(shares)), len(people))
        codes = np.tile(np.array(list(map(_STATES.index, states)), dtype=np.uint8), len(people))
        grid[people] = np.repeat(codes, 1 + spare.ravel()).reshape(-1, periods)
    return grid
