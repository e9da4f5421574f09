"""Simulated life domains, after the six designs in Piccarreta's "Joint Sequence Analysis"."""

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.interface.chains import SeqDataFrame
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import Layout

_LETTERS = "ABCDE"
# For each domain, its five groups: a succession of states, each with its relative duration.
# Piccarreta gives none; these were picked for correlations and R² near those of her simulations.
_DOMAINS = (
    ("D2 E1 B1", "C4 B1 E1", "B2 E3 C1", "B3 C4 D4", "A1 E1"),
    ("C1 D2", "C1 B4", "B1 C4 E1", "E1 C1", "C3 E1 B2"),
    ("D4 A1", "E1 A2 C3", "E4 C3 D2", "B4 A1 E3", "B2 C1"),
    ("E1 D2", "D2 B2 A1", "B2 C1 E1", "C1 B4 A1", "A1 E1"),
    ("B1 E2", "B4 A3 D2", "E3 D2", "D3 A1", "D1 E1 C2"),
)
_TWO_TYPES = ("A1 B3", "A3 B1", "A1 B3", "A3 B1", "A3 B1")
_PERMUTED_SHARE = {2: 0.3, 3: 0.5, 4: 0.8}


def domains(simulation: int = 1, *, n: int = 500, periods: int = 36, seed: int = 0) -> SeqDataFrame:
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
    n = whole_number("n", n, minimum=0)
    periods = whole_number("periods", periods, minimum=3)
    check_grid(n, periods, "the simulation")
    rng = random_generator(seed)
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

    axis = [str(period + 1) for period in range(periods)]
    lives = pl.DataFrame({"id": np.arange(1, n + 1), "group": group + 1})
    for number, grid in enumerate(grids, start=1):
        lives = lives.hstack(Layout(f"d{number}", pl.Enum(list(_LETTERS)), axis).from_grid(grid))
    return SeqDataFrame(lives)


def _sequences(
    types: tuple[str, ...], group: Integers, periods: int, rng: np.random.Generator
) -> Array:
    grid = np.empty((len(group), periods), dtype=np.uint8)
    for number, spells in enumerate(types):
        states = [_LETTERS.index(spell[0]) for spell in spells.split()]
        shares = [int(spell[1]) for spell in spells.split()]
        people = np.flatnonzero(group == number)
        spare = rng.multinomial(periods - len(states), np.divide(shares, sum(shares)), len(people))
        codes = np.tile(np.array(states, dtype=np.uint8), len(people))
        grid[people] = np.repeat(codes, 1 + spare.ravel()).reshape(-1, periods)
    return grid
