"""A simulated register: tables of people, spells and events, with the faults of real ones."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import whole_number
from polars_seq.core.interface.chains import SeqDataFrame
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import labelled

_OPENS = dt.date(2019, 1, 1)
_DAYS = (dt.date(2024, 1, 1) - _OPENS).days
_FIRST_ID = 7_000_001
_COURSES = ("healthy", "short absence", "long sickness", "disability", "unemployment")
# Log-odds of each course: a constant, then for women, tertiary education, and ten years of age.
_LOG_ODDS = np.array(
    [
        [0.0, 0.0, 0.0, 0.0],
        [-1.1, 0.3, -0.1, 0.0],
        [-1.8, 0.4, -0.6, 0.3],
        [-2.2, 0.1, -0.9, 0.6],
        [-1.8, -0.2, -0.7, -0.3],
    ]
)
# A course's spells, one after another from the diagnosis: the state, and its mean length in days.
_SPELLS = {
    "short absence": [("sick", 70)],
    "long sickness": [("sick", 480)],
    "disability": [("sick", 330), ("pension", 10 * _DAYS)],
    "unemployment": [("sick", 45), ("unemployed", 600)],
}
# Other spells, at any time: how many each course has on average, and their mean length in days.
_INTERRUPTIONS = {
    "sick": ([0.15, 0.7, 1.0, 0.3, 0.4], 25),
    "unemployed": ([0.04, 0.1, 0.3, 0.1, 0.8], 110),
    "hospital": ([0.03, 0.3, 0.9, 1.2, 0.2], 8),
}


@dataclass(frozen=True)
class Register:
    """The tables of a register that runs from 2019 to 2023. All dates are inclusive."""

    people: SeqDataFrame
    """``id, sex, education, region, born, diagnosed, died, last_seen``, and the planted ``course``.
    ``died`` is mostly null, and ``last_seen`` is the day of emigration or the register's last."""
    spells: SeqDataFrame
    """``id, state, start, end``, for the states sick, unemployed, hospital and pension."""
    prescriptions: SeqDataFrame
    """``id, drug, date, days``, where ``days`` is the supply."""
    visits: SeqDataFrame
    """``id, date``."""


def register(n: int = 2000, *, seed: int = 0) -> Register:
    """Simulate the administrative records of people who got a diagnosis in 2020 to 2022.

    Work leaves no record, so many people have no spell. Rows are in no order, and some stand
    twice. Spells overlap, run on after a death or an emigration, and have a null end if they
    outlast the register.

    Examples
    --------
    >>> ps.datasets.register(100).spells.columns
    ['id', 'state', 'start', 'end']
    """
    n = whole_number("n", n)
    rng = random_generator(seed)
    is_woman = rng.integers(2, size=n)
    is_graduate = (rng.random(n) < 0.35).astype(np.int64)
    age = rng.uniform(25, 58, n)
    traits = np.column_stack([np.ones(n), is_woman, is_graduate, (age - 42) / 10])
    # The largest of the log-odds plus Gumbel noise is a draw from the multinomial logit.
    course = (traits @ _LOG_ODDS.T + rng.gumbel(size=(n, len(_COURSES)))).argmax(axis=1)
    diagnosed = rng.integers(365, _DAYS - 365, n)
    years_to_live = np.array([250, 150, 40, 15, 100])[course]
    died = diagnosed + 30 + rng.exponential(365 * years_to_live).astype(np.int64)
    emigrated = diagnosed + 30 + rng.exponential(365 * 100, n).astype(np.int64)
    last_seen = np.where(emigrated < died, np.minimum(emigrated, _DAYS - 1), _DAYS - 1)
    people = SeqDataFrame(
        {
            "id": _FIRST_ID + np.arange(n),
            "sex": labelled(is_woman, pl.Enum(["man", "woman"])),
            "education": labelled(is_graduate, pl.Enum(["secondary", "tertiary"])),
            "region": labelled(rng.integers(3, size=n), pl.Enum(["north", "centre", "south"])),
            "born": _dates(-(365.25 * age).astype(np.int64)),
            "diagnosed": _dates(diagnosed),
            "died": _dates(died, known=died <= last_seen),
            "last_seen": _dates(last_seen),
            "course": labelled(course, pl.Enum(_COURSES)),
        }
    )
    visitor = _repeated(np.array([1, 4, 12, 15, 3])[course], rng)
    visited = diagnosed[visitor] + rng.normal(150, 250, len(visitor)).astype(np.int64)
    visits = pl.DataFrame({"id": _FIRST_ID + visitor, "date": _dates(visited)})
    return Register(
        people,
        _shuffled(_spells(course, diagnosed, rng), "start", rng, repeats=0.02),
        _shuffled(_prescriptions(course, diagnosed, rng), "date", rng),
        _shuffled(visits, "date", rng),
    )


def _spells(course: Integers, diagnosed: Integers, rng: np.random.Generator) -> pl.DataFrame:
    tables = []

    def add(person: Integers, state: str, start: Integers, mean_days: int) -> Integers:
        end = start + rng.gamma(4, mean_days / 4, len(person)).astype(np.int64)
        dates = {"start": _dates(start), "end": _dates(end, known=end < _DAYS)}
        table = pl.DataFrame({"id": _FIRST_ID + person, **dates})
        tables.append(table.select("id", pl.lit(state).alias("state"), *dates))
        return end

    for name, spells in _SPELLS.items():
        person = np.flatnonzero(course == _COURSES.index(name))
        start = diagnosed[person]
        for state, mean_days in spells:
            start = add(person, state, start, mean_days) + 1
    for state, (means, mean_days) in _INTERRUPTIONS.items():
        person = _repeated(np.array(means)[course], rng)
        add(person, state, rng.integers(_DAYS, size=len(person)), mean_days)
    return pl.concat(tables)


def _prescriptions(course: Integers, diagnosed: Integers, rng: np.random.Generator) -> pl.DataFrame:
    """Simulate refills from the diagnosis on, each a little early or late."""
    person = _repeated(np.array([0.1, 1, 6, 10, 1])[course], rng)
    refill = np.arange(len(person)) - np.searchsorted(person, person)
    days = rng.choice([30, 90], len(course))[person]
    date = diagnosed[person] + refill * days + rng.integers(20, size=len(person))
    switches_at = rng.integers(12, size=len(course))[person]
    drug = pl.Series(["painkiller", "antidepressant"]).gather((refill >= switches_at).astype(int))
    return pl.DataFrame(
        {"id": _FIRST_ID + person, "drug": drug, "date": _dates(date), "days": days}
    )


def _repeated(means: Array, rng: np.random.Generator) -> Integers:
    """Return each person's number a Poisson number of times."""
    return np.repeat(np.arange(len(means)), rng.poisson(means))


def _dates(days: Integers, known: Array | None = None) -> pl.Series:
    dates = np.datetime64(_OPENS) + days
    return pl.Series(dates if known is None else np.where(known, dates, np.datetime64("NaT", "D")))


def _shuffled(
    table: pl.DataFrame, date: str, rng: np.random.Generator, repeats: float = 0.0
) -> SeqDataFrame:
    """Keep the rows that are dated within the register's years, some of them twice."""
    table = table.filter(pl.col(date).is_between(_OPENS, _OPENS + dt.timedelta(_DAYS - 1)))
    rows = np.repeat(np.arange(table.height), 1 + (rng.random(table.height) < repeats))
    return SeqDataFrame(table[rng.permutation(rows)].to_dict())
