"""Sequences and costs of many shapes, as arrays for the naive versions and as frames for ours."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Shape:
    n: int
    periods: int
    n_states: int
    spell: float
    """The mean length of a spell."""
    kind: str = "even"
    """Or "ragged" lengths; "shared" beginnings and ends; "near" copies; "shifted" copies."""

    def __str__(self):
        return f"{self.n}x{self.periods}-{self.n_states}states-spell{self.spell}-{self.kind}"

    def draw(self, rng, lengths=None):
        if lengths is None:
            lengths = np.full(self.n, self.periods)
            if self.kind == "ragged":
                lengths[2:] = rng.integers(1, self.periods + 1, self.n - 2)
                lengths[1] = 1
        models = [self._life(rng) for _ in range(3)]
        return [self._person(rng, models)[:length] for length in lengths]

    def _life(self, rng):
        durations = rng.geometric(1 / self.spell, self.periods)
        return rng.integers(self.n_states, size=self.periods).repeat(durations)[: self.periods]

    def _person(self, rng, models):
        life = self._life(rng)
        first, second = (models[each] for each in rng.integers(3, size=2))
        if self.kind == "shared":
            start, end = np.sort(rng.integers(self.periods + 1, size=2))
            return np.concatenate([first[:start], life[start:end], second[end:]])
        if self.kind == "near":
            return np.where(rng.random(self.periods) < 2 / self.periods, life, first)
        if self.kind == "shifted":
            # The best alignment lies far from the diagonal.
            return np.roll(first, rng.integers(self.periods))
        return life


# What each kind draws for substitutions and for indels. Together they need integers of each width,
# and floats; some break the triangle inequality, or make one operation free or useless.
COSTS = {
    "constant": (lambda rng, size: np.full(size, 2.0), lambda rng, size: np.ones(size)),
    "rates": (lambda rng, size: rng.uniform(1.8, 2, size), lambda rng, size: np.ones(size)),
    "tenths": (
        lambda rng, size: rng.integers(0, 30, size) / 10,
        lambda rng, size: rng.integers(1, 30, size) / 10,
    ),
    "by state": (
        lambda rng, size: rng.uniform(0.5, 3, size),
        lambda rng, size: rng.uniform(0.3, 2, size),
    ),
    "cheap indels": (
        lambda rng, size: rng.uniform(1, 2, size),
        lambda rng, size: np.full(size, 0.05),
    ),
    "dear indels": (
        lambda rng, size: rng.uniform(1, 2, size),
        lambda rng, size: np.full(size, 7.0),
    ),
    "uneven": (
        lambda rng, size: 10 ** rng.uniform(-3, 2, size),
        lambda rng, size: 10 ** rng.uniform(-3, 2, size),
    ),
    "no indels": (lambda rng, size: rng.uniform(1, 2, size), lambda rng, size: np.full(size, 1e15)),
    "huge": (
        lambda rng, size: rng.uniform(1, 2, size) * 1e20,
        lambda rng, size: rng.uniform(0.5, 2, size) * 1e20,
    ),
    "tiny": (
        lambda rng, size: rng.uniform(1, 2, size) * 1e-20,
        lambda rng, size: rng.uniform(0.5, 2, size) * 1e-20,
    ),
    "far apart": (
        lambda rng, size: 10 ** rng.uniform(-12, 12, size),
        lambda rng, size: 10 ** rng.uniform(-12, 12, size),
    ),
}


def draw_costs(rng, kind, n_states):
    substitutions, indels = COSTS[kind]
    upper = np.triu(substitutions(rng, (n_states, n_states)), 1)
    upper[0, -1] = upper[0, -1] or 1.0  # Not every substitution may be free.
    return upper + upper.T, indels(rng, n_states)


def labels(n_states):
    return [f"s{state:03}" for state in range(n_states)]


def as_column(sequences, n_states, name="seq"):
    """A negative state is missing."""
    states = pl.Series(name, [*labels(n_states), None], dtype=pl.Enum(labels(n_states)))
    person = np.repeat(np.arange(len(sequences)), [len(each) for each in sequences])
    cells = pl.DataFrame({"person": person, name: states.gather(np.concatenate(sequences))})
    return cells.group_by("person", maintain_order=True).agg(name)[name]


def as_table(substitution):
    names = labels(len(substitution))
    return pl.from_numpy(substitution, schema=names).insert_column(0, pl.Series("label", names))


def as_mapping(indel):
    return dict(zip(labels(len(indel)), indel.tolist(), strict=True))
