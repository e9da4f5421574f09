"""Simulated life courses, for examples, tests and benchmarks.

The domains follow the six designs in Piccarreta's "Joint Sequence Analysis".
"""

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.chains import SeqDataFrame
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.limits import check_grid, check_states
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import Layout, within

__all__ = ["careers", "domains"]

_STATES = (
    "school",
    "full-time",
    "inactive",
    "part-time",
    "unemployed",
    "self-employed",
    "temporary",
    "parental leave",
    "training",
    "farming",
)
_SCHOOL = _STATES.index("school")

# Each type's share of the periods in school, then its spells as (state, share of the rest).
_TYPES: dict[str, tuple[float, list[tuple[str, float]]]] = {
    "full-time": (0.13, [("temporary", 0.04), ("full-time", 0.96)]),
    "late start": (0.42, [("training", 0.07), ("full-time", 0.93)]),
    "inactive": (0.09, [("full-time", 0.14), ("inactive", 0.86)]),
    "part-time": (0.14, [("full-time", 0.24), ("parental leave", 0.07), ("part-time", 0.69)]),
    "self-employed": (0.12, [("full-time", 0.25), ("self-employed", 0.75)]),
    "farming": (0.06, [("inactive", 0.2), ("farming", 0.8)]),
    "precarious": (0.12, [("unemployed", 0.35), ("temporary", 0.4), ("unemployed", 0.25)]),
    "turbulent": (0.1, [("full-time", 1.0)]),
}
# Log-odds of each type: a constant, then for tertiary education, the late cohort and the south.
_LOG_ODDS = np.array(
    [
        [0.0, 0.0, 0.0, 0.0],
        [-1.5, 2.0, 0.4, 0.0],
        [-0.3, -1.1, -0.6, 0.9],
        [-0.7, -0.2, 0.6, -0.4],
        [-2.7, 0.3, 0.0, 0.3],
        [-3.0, -1.5, -0.5, 1.0],
        [-3.2, 0.0, 0.7, 0.8],
        [-2.6, 0.0, 0.3, 0.0],
    ]
)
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


def careers(n: int = 1000, *, periods: int = 240, states: int = 10, seed: int = 0) -> SeqDataFrame:
    """Simulate working lives: school, then one of four common careers, or a rare or turbulent one.

    Returns ``id``; the covariates ``education``, ``cohort`` and ``region``, which bear on the
    career, and ``siblings``, which does not; the planted ``career_type``; and the sequence
    column ``work`` with its time axis.

    Parameters
    ----------
    periods
        The length of every sequence.
    states
        The size of the alphabet. Below 10 some states merge; those above 10 are rare.

    Examples
    --------
    >>> ps.datasets.careers(5, periods=12).columns
    ['id', 'education', 'cohort', 'region', 'siblings', 'career_type', 'work', 'work_start']
    """
    n = whole_number("n", n, minimum=0)
    periods = whole_number("periods", periods)
    check_states(whole_number("states", states, minimum=2), "the simulation")
    check_grid(n, periods, "the simulation")
    rng = random_generator(seed)
    traits = np.column_stack([np.ones(n), rng.random((n, 3)) < [0.3, 0.5, 0.35]])
    # The largest of the log-odds plus Gumbel noise is a draw from the multinomial logit.
    kind = (traits @ _LOG_ODDS.T + rng.gumbel(size=(n, len(_TYPES)))).argmax(axis=1)
    grid = _typical_lives(kind, periods, rng)
    _interrupt(grid, kind == list(_TYPES).index("turbulent"), max(states, len(_STATES)), rng)
    if states < len(_STATES):
        grid = np.where(grid == _SCHOOL, _SCHOOL, (grid - 1) % (states - 1) + 1)

    labels = [*_STATES, *(f"other {number + 1}" for number in range(states - len(_STATES)))]
    layout = Layout("work", pl.Enum(labels[:states]), [str(t + 1) for t in range(periods)])
    return SeqDataFrame(
        {
            "id": np.arange(1, n + 1),
            "education": _labelled(traits[:, 1], ["secondary", "tertiary"]),
            "cohort": _labelled(traits[:, 2], ["early", "late"]),
            "region": _labelled(traits[:, 3], ["north", "south"]),
            "siblings": rng.poisson(1.6, n),
            "career_type": _labelled(kind, list(_TYPES)),
            **layout.from_grid(grid.astype(np.uint16)).to_dict(),
        }
    )


def _labelled(codes: Array, labels: list[str]) -> pl.Series:
    return pl.Series(codes.astype(np.uint16, copy=False)).cat.to(pl.Enum(labels))


def _typical_lives(kind: Integers, periods: int, rng: np.random.Generator) -> Array:
    grid = np.full((len(kind), periods), _SCHOOL, dtype=np.int16)
    for number, (school, spells) in enumerate(_TYPES.values()):
        people = np.flatnonzero(kind == number)
        leaves = rng.beta(25 * school, 25 * (1 - school), len(people))
        shares = rng.dirichlet([12 * share for _, share in spells], len(people))
        starts = periods * (leaves[:, None] + (1 - leaves[:, None]) * (shares.cumsum(1) - shares))
        lives = grid[people]
        for (state, _), start in zip(spells, starts.T, strict=True):
            lives[np.arange(periods) >= np.rint(start)[:, None]] = _STATES.index(state)
        grid[people] = lives
    return grid


def _interrupt(grid: Array, turbulent: Array, n_states: int, rng: np.random.Generator) -> None:
    """Overlay short episodes after school: a few for most people, and many for the turbulent."""
    periods = grid.shape[1]
    n_episodes = rng.poisson(np.where(turbulent, 18, 1.35))
    usual = np.array([0, 2, 2, 1.5, 4, 0.5, 2, 3, 1, 0.2, *[0.3] * (n_states - len(_STATES))])
    for episode in range(n_episodes.max(initial=0)):
        people = np.flatnonzero(n_episodes > episode)
        is_turbulent = turbulent[people]
        lives = grid[people]
        state = rng.choice(n_states, len(people), p=usual / usual.sum())
        state = np.where(is_turbulent, rng.integers(1, n_states, len(people)), state)
        start = rng.integers(periods, size=len(people))
        length = np.ceil(rng.exponential(np.where(is_turbulent, 0.08, 0.045) * periods))
        during = within(start, start + length, periods)
        grid[people] = np.where(during & (lives != _SCHOOL), state[:, None], lives)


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
