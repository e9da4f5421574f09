"""The indicators' formulas: a number for each row of a batch, computed from its spells."""

import difflib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.groups import group_sums
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.rates import row_shares
from polars_seq.sequences.columns import resolve_sequence
from polars_seq.sequences.encoding import cells_of
from polars_seq.sequences.spells import Spells, spells_of
from polars_seq.stats.f_ratios import quotient

State: TypeAlias = str | int | None
States: TypeAlias = State | Sequence[State]
_STEP = 512
_LARGE = 2.0**_STEP


class Profile:
    """A batch of sequences, which keeps what several indicators share.

    A fraction is NaN for a row without spells.
    """

    def __init__(self, column: pl.Series, missing: str) -> None:
        resolve_sequence(column.to_frame(), column.name)
        cells = cells_of(column)
        self.column = column
        self.alphabet = cells.states
        self.keeps_missing = missing == "state"
        self.spells = spells_of(cells, close_gaps=not self.keeps_missing)
        self.n_states = len(self.alphabet) + self.keeps_missing
        self.length = self.spells.lengths if self.keeps_missing else self.spells.observed
        self.n_spells: Integers = np.diff(self.spells.offsets)
        # By `unvisited`.
        self._variances: dict[bool, Floats] = {}
        self._turbulences: dict[bool, Floats] = {}

    def result(self, values: Array | pl.Series) -> pl.Series:
        """Return a value for each row as a column, with nulls for people without data."""
        if isinstance(values, np.ndarray):
            values = pl.Series(values, nan_to_null=True)
        if self.spells.observed.all():
            return values.alias(self.column.name)
        empty = (self.column.list.len() == 0).fill_null(False)
        known = pl.Series(self.spells.observed > 0) | empty
        return pl.select(pl.when(known).then(values)).to_series().alias(self.column.name)

    def codes(self, states: States) -> list[int]:
        """Return the codes of one state or several, refusing any that is not in the alphabet."""
        given = as_list(states)
        if not given:
            raise SeqError(f"No state was given. Name some of {listing(self.alphabet, 20)}.")
        return [self._code(state) for state in given]

    def _code(self, state: object) -> int:
        alphabet = self.alphabet
        if state is None and not self.keeps_missing:
            raise SeqError("None names the missing state, so it needs missing='state'.")
        if state is None:
            return len(alphabet)
        if str(state) not in alphabet:
            nearest = difflib.get_close_matches(str(state), alphabet, n=1)
            raise SeqError(
                f"{state!r} is not a state of {self.column.name!r}. "
                + (f"Did you mean {nearest[0]!r}? " if nearest else "")
                + f"Its states are {listing(alphabet, 20)}."
            )
        return alphabet.index(str(state))

    def chosen(self, states: States) -> Array:
        """Mark the given states among all the codes."""
        return np.bincount(self.codes(states), minlength=self.n_states) > 0

    def among(self, states: States) -> Array:
        """Mark the spells that are in one of the states."""
        return np.asarray(self.chosen(states).take(self.spells.states))

    def total(self, values: Array) -> Floats:
        """Add up a value for each spell, by row."""
        totals = np.zeros(len(self.column))
        totals[self.n_spells > 0] = np.add.reduceat(values.astype(np.float64), self._first_spells)
        return totals

    @property
    def longest(self) -> int:
        """The length of the longest sequence."""
        return int(self.length.max(initial=0))

    # Spells and states

    @cached_property
    def n_transitions(self) -> Integers:
        return np.maximum(self.n_spells - 1, 0)

    @cached_property
    def transition_share(self) -> Floats:
        return self._per_step(self.n_transitions)

    def _per_step(self, changes: Array) -> Floats:
        return quotient(changes, np.where(self.length == 1, 1, self.length - 1))

    @cached_property
    def _visits(self) -> tuple[Integers, Floats]:
        visited = np.zeros(len(self.column), dtype=np.int64)
        sums = np.zeros(len(self.column))
        logs = np.log(np.maximum(np.arange(self.longest + 1), 1))
        times = np.zeros(self.n_states, dtype=np.int64)
        _count_visits(self.spells, self.length, logs, times, visited, sums)
        return visited, quotient(sums, self.length)

    @property
    def n_visited(self) -> Integers:
        return self._visits[0]

    @property
    def visited_share(self) -> Floats:
        return self.n_visited / max(self.n_states, 1)

    @property
    def recurrence(self) -> Floats:
        return quotient(self.n_spells, self.n_visited)

    def entropy(self, *, normalize: bool = True) -> Floats:
        nats = self._visits[1]
        return np.minimum(nats / math.log(max(self.n_states, 2)), 1) if normalize else nats

    @cached_property
    def complexity(self) -> Floats:
        return np.sqrt(self.transition_share * self.entropy())

    @property
    def volatility(self) -> Floats:
        return ((self.n_visited - 1) / max(self.n_states - 1, 1) + self.transition_share) / 2

    # Durations and turbulence

    def _n_durations(self, unvisited: bool) -> Integers:
        return self.n_spells + self.n_states - self.n_visited if unvisited else self.n_spells

    def mean_duration(self, *, unvisited: bool = False) -> Floats:
        return quotient(self.length, self._n_durations(unvisited))

    @cached_property
    def _squared_durations(self) -> Floats:
        return self.total(np.square(self.spells.durations, dtype=np.float64))

    def duration_variance(self, *, unvisited: bool = False) -> Floats:
        if unvisited not in self._variances:
            n = self._n_durations(unvisited)
            self._variances[unvisited] = _variance(n, self.length, self._squared_durations)
        return self._variances[unvisited]

    @cached_property
    def _subsequences(self) -> tuple[Floats, Integers]:
        """The count as a factor and a power of 2: past a thousand spells it overflows a float."""
        factors = np.zeros(len(self.column))
        powers = np.zeros(len(self.column), dtype=np.int64)
        _count_subsequences(self.spells, np.zeros(self.n_states), factors, powers)
        return factors, powers

    @property
    def n_subsequences(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(*self._subsequences))

    def turbulence(self, *, unvisited: bool = False) -> Floats:
        """Return log2(φ (v_max + 1) / (v + 1)), for φ subsequences and the durations' variance v.

        It is largest, v_max, when all spells but one last one period.
        """
        if unvisited in self._turbulences:
            return self._turbulences[unvisited]
        zeros = self.n_states - np.minimum(self.n_spells, 2) if unvisited else 0
        most_uneven = self.n_transitions + (self.length - self.n_transitions) ** 2
        largest = _variance(self.n_spells + zeros, self.length, most_uneven)
        evenness = (largest + 1) / (self.duration_variance(unvisited=unvisited) + 1)
        factors, powers = self._subsequences
        return self._turbulences.setdefault(unvisited, np.log2(factors * evenness) + powers)

    def normalized_turbulence(self, periods: int, *, unvisited: bool = False) -> Floats:
        """Scale by the turbulence of cycling through the alphabet for so many periods."""
        if self.longest > periods:
            raise SeqError(
                f"periods={periods} is shorter than a sequence of {self.column.name!r}, which has "
                f"{self.longest}. Give the length of the longest."
            )
        names = [str(code) for code in range(max(self.n_states, 1))]
        cycle = pl.Series(names, dtype=pl.Enum(names)).gather(np.arange(periods) % len(names))
        ceiling = Profile(cycle.implode(), "skip").turbulence(unvisited=unvisited)[0] - 1
        above_least = np.maximum(self.turbulence(unvisited=unvisited) - 1, 0)
        return above_least / ceiling if ceiling > 0 else above_least * 0

    # Chosen states

    def time_in(self, states: States) -> Integers:
        return self.total(self.among(states) * self.spells.durations).astype(np.int64)

    def share_in(self, states: States) -> Floats:
        return quotient(self.time_in(states), self.length)

    def spell_share(self, states: States) -> Floats:
        return quotient(self.total(self.among(states)), self.n_spells)

    def volatility_between(self, states: States) -> Floats:
        """The volatility of being in one of the states or not."""
        changes = self.total(self._steps(self.among(states).astype(np.int8)) != 0)
        return (np.minimum(changes, 1) + self._per_step(changes)) / 2

    def late_mean(self, values: Array) -> Floats:
        """Average a value for each spell over the positions, each weighted by its number."""
        all_positions = self.length * (self.length + 1) / 2
        return quotient(self.total(values * self._position_sums), all_positions)

    @cached_property
    def _position_sums(self) -> Floats:
        """The sum of each spell's positions: d (2e - d + 1) / 2, for the d up to position e."""
        durations = self.spells.durations
        row_starts = np.cumsum(self.length) - self.length
        ends = np.cumsum(durations, dtype=np.int64) - row_starts.take(self.spells.owners)
        return np.asarray(durations * (2 * ends - durations + 1) / 2)

    @cached_property
    def _first_spells(self) -> Integers:
        return np.asarray(self.spells.offsets[:-1][self.n_spells > 0])

    def _steps(self, values: Array) -> Array:
        """Return each spell's value less the previous spell's; 0 for a row's first."""
        steps = np.diff(values, prepend=values[:1])
        steps[self._first_spells] = 0
        return steps

    def _first(self, values: Array) -> Floats:
        first = np.full(len(self.column), np.nan)
        first[self.n_spells > 0] = values[self._first_spells]
        return first

    # Ranked states

    def undesirability(self, order: Sequence[State]) -> Floats:
        """Return each spell's place in `order`, from 0 for the best state to 1 for the worst."""
        codes = self.codes(order)
        if sorted(codes) != list(range(self.n_states)):
            states = (*self.alphabet, None)[: self.n_states]
            wrong = [state for code, state in enumerate(states) if codes.count(code) != 1]
            raise SeqError(
                f"order lacks or repeats {listing(wrong)}. List each state of "
                f"{self.column.name!r} once, from the best to the worst."
            )
        return np.asarray((np.argsort(codes) / max(self.n_states - 1, 1)).take(self.spells.states))

    def badness(self, order: Sequence[State]) -> Floats:
        return self.late_mean(self.undesirability(order))

    def degradation(self, order: Sequence[State]) -> Floats:
        return self.late_mean(self._steps(self.undesirability(order)))

    def insecurity(self, order: Sequence[State]) -> Floats:
        start = self._first(self.undesirability(order) * self.spells.durations)
        return quotient(start, self.length) + self.complexity + self.degradation(order)

    def precarity(self, order: Sequence[State], weights: Floats | None) -> Floats:
        """Return 0.2 start + 0.8 complexity (1 + decline)^1.2, with TraMineR's default constants.

        The decline is the share of moves down less that of moves up. Rare moves count most, so
        this depends on all the rows of the batch.
        """
        levels = self.undesirability(order)
        size = self.n_states
        direction = np.sign(self._steps(levels))
        changes = np.abs(direction)
        pairs = np.roll(self.spells.states, 1).astype(np.int64) * size + self.spells.states
        if weights is None:
            counts = np.bincount(pairs, changes, size**2).astype(np.float64)
        else:
            counts = group_sums(pairs, changes * weights.take(self.spells.owners), size**2)
        rates = row_shares(counts.reshape(size, size))
        # Shrinking the rates keeps a move that always happens from counting for nothing.
        rarity = (1 - rates * (0.9 if rates.max(initial=0) > 0.99 else 1)).take(pairs)
        net_down = self.total(direction * rarity)
        decline = np.nan_to_num(quotient(net_down, self.total(changes * rarity)))
        return np.asarray(0.2 * self._first(levels) + 0.8 * self.complexity * (1 + decline) ** 1.2)


def _variance(n: Array, total: Array, squares: Array) -> Floats:
    """The variance with divisor n. The sums are whole numbers, so the difference is exact."""
    return quotient(n * squares - total**2, n**2)


@kernel
def _count_visits(
    spells: Spells,
    lengths: Integers,
    logs: Floats,
    times: Integers,
    visited: Integers,
    sums: Floats,
) -> None:
    """Count each row's states, and sum t ln(length / t) over its times t in them."""
    for row in range(len(lengths)):
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            times[spells.states[spell]] += spells.durations[spell]
        total = 0.0
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            time = times[spells.states[spell]]
            times[spells.states[spell]] = 0
            visited[row] += time > 0
            total += time * (logs[lengths[row]] - logs[time])
        sums[row] = total


@kernel
def _count_subsequences(
    spells: Spells, before_last: Floats, factors: Floats, powers: Integers
) -> None:
    """Count distinct subsequences: a spell doubles them, less those that its state had made."""
    for row in range(len(factors)):
        count = 1.0
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            repeated = before_last[spells.states[spell]]
            before_last[spells.states[spell]] = count
            count = 2 * count - repeated
            if count > _LARGE:
                count /= _LARGE
                powers[row] += _STEP
                for state in range(len(before_last)):
                    before_last[state] /= _LARGE
        factors[row] = count
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            before_last[spells.states[spell]] = 0
