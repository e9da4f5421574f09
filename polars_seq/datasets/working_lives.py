"""Simulated careers, with planted types and covariates."""

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import whole_number
from polars_seq.core.interface.chains import SeqDataFrame
from polars_seq.core.limits import check_grid, check_states
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import Layout, labelled, within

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
    has = traits.T.astype(np.uint8)
    return SeqDataFrame(
        {
            "id": np.arange(1, n + 1),
            "education": labelled(has[1], pl.Enum(["secondary", "tertiary"])),
            "cohort": labelled(has[2], pl.Enum(["early", "late"])),
            "region": labelled(has[3], pl.Enum(["north", "south"])),
            "siblings": rng.poisson(1.6, n),
            "career_type": labelled(kind, pl.Enum(list(_TYPES))),
            **layout.from_grid(grid.astype(np.uint16)).to_dict(),
        }
    )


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
