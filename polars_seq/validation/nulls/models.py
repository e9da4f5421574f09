"""Five ways to simulate sequences that resemble the data but have no types.

They are those of Studer (2021), Sociological Methodology 51(2), fitted with the people's weights.
Each simulated person has an observed person's length and gaps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.clustering.around_medoids.tie_order import label_ranks
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.distances.remeasuring import Padded
from polars_seq.sequences.spells import spells_of_rows

Generator = np.random.Generator
States = Sequence[str | None]
Draw = Callable[[Generator], Integers]
"""Returns a state for each person and period. Those of unobserved cells are not used."""


@dataclass(frozen=True, eq=False)
class _Data:
    """What a model is fitted to."""

    states: Integers
    """People by periods; `n_states` where nothing was observed."""
    n_states: int
    weight: Floats

    @property
    def observed(self) -> Array:
        return np.asarray(self.states < self.n_states)

    def weight_of(self, cells: Array) -> Floats:
        """Return the weight of each cell that a mask of people by periods marks."""
        return np.repeat(self.weight, cells.sum(axis=1))

    def spells(self) -> tuple[Integers, Integers, Floats]:
        """Return the state, duration and weight of each observed spell. A gap ends a spell."""
        n, width = self.states.shape
        spells = spells_of_rows(
            self.states.astype(np.min_scalar_type(self.n_states)), np.full(n, width)
        )
        real = spells.states < self.n_states
        return spells.states[real], spells.durations[real], self.weight[spells.owners[real]]


class Frequencies:
    """The weighted distribution of some values under each of several conditions, to draw from."""

    def __init__(self, values: Integers, weight: Floats, given: Integers | None = None) -> None:
        given = np.zeros_like(values) if given is None else given
        pair, example = distinct_tuples([given, values])
        self._values = values[example].astype(np.int64)
        self._ends = np.cumsum(np.bincount(pair, weight), dtype=np.float64)
        self._totals = np.bincount(given, weight).astype(np.float64)
        self._starts = np.cumsum(self._totals) - self._totals
        self._first = np.searchsorted(given[example], np.arange(len(self._totals) + 1))

    def draw(self, generator: Generator, given: Integers | int) -> Integers:
        """Draw a value for each of some conditions or, if there are none, so many values."""
        given = np.zeros(given, dtype=np.int64) if isinstance(given, int) else given
        return self.walk(generator, given, 1).ravel()

    def walk(self, generator: Generator, given: Integers, n_steps: int) -> Integers:
        """Draw a row of values for each step. Each is the condition of the one below it."""
        given = given.astype(np.int64)
        drawn = np.empty((n_steps, len(given)), dtype=np.int64)
        tables = (self._starts, self._totals, self._first, self._ends, self._values)
        _walk(*tables, given, generator.random(drawn.shape), drawn)
        return drawn


@kernel
def _walk(
    starts: Floats,
    totals: Floats,
    first: Integers,
    ends: Floats,
    values: Integers,
    given: Integers,
    uniform: Floats,
    drawn: Integers,
) -> None:
    for step in range(len(drawn)):
        for i in range(len(given)):
            condition = given[i]
            if condition >= len(totals):
                raise IndexError
            point = starts[condition] + uniform[step, i] * totals[condition]
            # Only among the condition's own values, whatever the rounding.
            low = first[condition]
            high = first[condition + 1] - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if point < ends[middle] else (middle + 1, high)
            given[i] = drawn[step, i] = values[high]


def _chained(
    first: Callable[[Generator, int], Integers],
    following: Callable[[Generator, Integers], Integers],
    duration: Callable[[Generator, Integers], Integers],
    shape: tuple[int, ...],
    generator: Generator,
) -> Integers:
    """Chain spells until each row is full. `following` and `duration` get the current states."""
    n, width = shape
    changes = np.zeros(shape, dtype=np.int64)
    changes[:, 0] = state = first(generator, n)
    people = np.arange(n)
    end = duration(generator, state)
    while (goes_on := end < width).any():
        people = people[goes_on]
        previous = state[goes_on]
        start = end[goes_on]
        state = following(generator, previous)
        changes[people, start] = state - previous
        end = start + duration(generator, state)
    return changes.cumsum(axis=1)


def _markov(data: _Data) -> Draw:
    """One chain with the pooled transition rates, from the first observed period's states."""
    observed = data.observed
    width = observed.shape[1]
    opening = observed.any(axis=0).argmax()
    present = observed[:, opening]
    first = Frequencies(data.states[present, opening], data.weight[present])
    pairs = observed[:, :-1] & observed[:, 1:]
    origin = data.states[:, :-1][pairs]
    target = data.states[:, 1:][pairs]
    weight = data.weight_of(pairs)
    moves = origin != target
    exits = np.bincount(origin[moves], weight[moves], data.n_states)
    leaving = exits / np.maximum(np.bincount(origin, weight, data.n_states), np.finfo(float).tiny)
    targets = Frequencies(target[moves], weight[moves], origin[moves])

    def duration(generator: Generator, state: Integers) -> Integers:
        # The time that a chain stays in a state is geometric. One that nobody left lasts for ever.
        rate = leaving[state]
        stays = generator.geometric(np.clip(rate, 1e-12, 1))
        return np.where(rate > 0, stays, width)

    return partial(_chained, first.draw, targets.draw, duration, observed.shape)


def _combined(data: _Data) -> Draw:
    """States by their share of the spells, never twice running; durations from all the spells."""
    states, durations, weight = data.spells()
    shares = np.bincount(states, weight)
    if np.count_nonzero(shares) == 1:
        return lambda generator: np.full(data.states.shape, states[0])
    ends = np.cumsum(shares)
    all_durations = Frequencies(durations, weight)

    def following(generator: Generator, state: Integers) -> Integers:
        own = shares[state]
        points = generator.random(len(state)) * (ends[-1] - own)
        points += own * (points >= ends[state] - own)  # Step over the current state's share.
        return np.asarray(np.searchsorted(ends[:-1], points, side="right"))

    def duration(generator: Generator, state: Integers) -> Integers:
        return all_durations.draw(generator, len(state))

    first = Frequencies(states, weight)
    return partial(_chained, first.draw, following, duration, data.states.shape)


def _sequencing(data: _Data) -> Draw:
    """Observed spells, each a state with its duration, drawn with replacement."""
    states, durations, weight = data.spells()
    any_state = Frequencies(states, weight)
    own_durations = Frequencies(durations, weight, states)

    def following(generator: Generator, state: Integers) -> Integers:
        return any_state.draw(generator, len(state))

    return partial(_chained, any_state.draw, following, own_durations.draw, data.states.shape)


def _duration(data: _Data) -> Draw:
    """Each person's own order of states, with the observed time shared out at random."""
    observed = data.observed
    cells = data.states[observed].astype(np.min_scalar_type(data.n_states))
    spells = spells_of_rows(cells, observed.sum(axis=1))
    owners = spells.owners
    n = len(observed)
    spare = spells.lengths - np.diff(spells.offsets)  # Each spell keeps one period.
    place = np.arange(len(owners)) - spells.offsets[owners]

    def draw(generator: Generator) -> Integers:
        uniform = 1 - generator.random(len(owners))
        quota = spare[owners] * uniform / np.bincount(owners, uniform, n)[owners]
        whole = quota.astype(np.int64)
        left_over = spare - np.bincount(owners, whole, n)
        by_remainder = np.lexsort((whole - quota, owners))
        whole[by_remainder] += place < left_over[owners]
        states = np.zeros(observed.shape, dtype=np.int64)
        states[observed] = np.repeat(spells.states, 1 + whole)
        return states

    return draw


def _state_independent(data: _Data) -> Draw:
    """Each period's state drawn by itself, from that period's distribution."""
    observed = data.observed
    periods = np.nonzero(observed)[1]
    by_period = Frequencies(data.states[observed], data.weight_of(observed), periods)
    wanted = np.broadcast_to(observed.any(axis=0), observed.shape)
    wanted_periods = np.nonzero(wanted)[1]

    def draw(generator: Generator) -> Integers:
        states = np.zeros(observed.shape, dtype=np.int64)
        states[wanted] = by_period.draw(generator, wanted_periods)
        return states

    return draw


NULL_MODELS: dict[str, Callable[[_Data], Draw]] = {
    "markov": _markov,
    "combined": _combined,
    "sequencing": _sequencing,
    "duration": _duration,
    "stateindep": _state_independent,
}


class Simulator:
    """A null model, fitted to the sequences of one or several domains.

    Domains that are observed together are simulated together, as one sequence of combined states:
    that they go together is no sign of types. States are numbered by their labels, so the order of
    an alphabet changes no draw.
    """

    def __init__(
        self, model: str, domains: Sequence[Padded], alphabets: Sequence[States], weight: Floats
    ) -> None:
        self._domains = [(codes[:, : lengths.max()], lengths) for codes, lengths in domains]
        self._observed = [
            (np.arange(codes.shape[1]) < lengths[:, None]) & (codes < len(set(states) - {None}))
            for (codes, lengths), states in zip(self._domains, alphabets, strict=True)
        ]
        self._parts: list[tuple[Draw, dict[int, Array]]] = []
        for group in self._groups():
            observed = np.logical_and.reduce([self._observed[each] for each in group])
            if not observed.any():
                continue
            cells = {each: self._domains[each][0][observed] for each in group}
            ranked = [label_ranks(alphabets[each])[cells[each]] for each in group]
            number, example = distinct_tuples(ranked)
            states = np.full(observed.shape, len(example))
            states[observed] = number
            draw = NULL_MODELS[model](_Data(states, len(example), weight))
            self._parts.append((draw, {each: cells[each][example] for each in group}))
        # The model of durations rearranges a person's own cells, and so fills no others.
        if model == "duration":
            for _, group_codes in self._parts:
                shared = np.logical_and.reduce([self._observed[each] for each in group_codes])
                for each in group_codes:
                    self._observed[each] = shared

    def _groups(self) -> list[list[int]]:
        """Group the domains that have equal lengths, and share most of their observed cells."""
        groups: list[list[int]] = []
        for domain, (_, lengths) in enumerate(self._domains):
            for group in groups:
                masks = [self._observed[each] for each in (*group, domain)]
                is_aligned = np.array_equal(lengths, self._domains[group[0]][1])
                if is_aligned and 2 * np.logical_and.reduce(masks).sum() > max(map(np.sum, masks)):
                    group.append(domain)
                    break
            else:
                groups.append([domain])
        return groups

    def __call__(self, generator: Generator) -> list[Padded]:
        """Return simulated sequences, laid out like the observed ones."""
        simulated = list(self._domains)
        for draw, codes_by_domain in self._parts:
            states = draw(generator)
            for domain, codes in codes_by_domain.items():
                own, lengths = self._domains[domain]
                simulated[domain] = np.where(self._observed[domain], codes[states], own), lengths
        return simulated
