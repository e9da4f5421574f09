"""People's events, collapsed into distinct histories, and the time limits of an occurrence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_seq.core.groups import group_sums
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.stats.cases import Cases


class Events(NamedTuple):
    """History i's events are those from ``offsets[i]`` to ``offsets[i + 1]``, by time and code."""

    codes: Array
    times: Floats
    owners: Array
    """The history that each event belongs to."""
    offsets: Integers


class Limits(NamedTuple):
    """What one occurrence must satisfy. All are inclusive, and infinite where there is none."""

    max_gap: float = np.inf
    window: float = np.inf
    min_start: float = -np.inf
    max_start: float = np.inf
    max_end: float = np.inf


@dataclass(frozen=True, eq=False)
class Histories:
    events: Events
    names: list[str]
    """The event that each code stands for."""
    limits: Limits
    cases: Cases
    """The people, whose units are the groups of ``by``."""
    of_row: Integers
    """The history of each row of the people's table."""

    def __len__(self) -> int:
        return len(self.events.offsets) - 1

    def total(self, cases: Cases, values: Floats) -> Floats:
        """Add up a value of each analysed row by history."""
        return group_sums(self.of_row[cases.rows], values, len(self))


@dataclass(frozen=True, eq=False)
class EventLog:
    """Each person's events, as they were read."""

    people: pl.DataFrame
    """A row for each person, with the groups and weights."""
    has_data: Array
    codes: Array
    times: Floats
    n_events: Integers
    """How many of the events, which are end to end, each person has."""
    names: list[str]


def distinct_histories(log: EventLog, *, timed: bool) -> tuple[Events, Integers]:
    """Return the distinct histories, in an order that ignores that of the rows, and each person's.

    Unless they are `timed`, only the order of events counts, which leaves far fewer histories.
    """
    offsets = np.concatenate([[0], np.cumsum(log.n_events)])
    times = log.times if timed else _moment_numbers(log.times, offsets)
    order = np.argsort(_digests(log.codes, times.view(np.uint64), offsets), kind="stable")
    is_new = _differ_from_previous(log.codes, times, offsets, order)
    history = np.empty(len(order), dtype=np.int64)
    history[order] = np.cumsum(is_new) - 1
    lengths = log.n_events[order[is_new]]
    kept = ranges(offsets[order[is_new]], lengths)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return Events(log.codes[kept], times[kept], owners, starts), history


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Return the positions in some ranges, end to end."""
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


@kernel
def _moment_numbers(times: Floats, offsets: Integers) -> Floats:
    numbers = np.zeros(len(times))
    for person in range(len(offsets) - 1):
        for at in range(offsets[person] + 1, offsets[person + 1]):
            numbers[at] = numbers[at - 1] + (times[at] != times[at - 1])
    return numbers


@kernel
def _digests(codes: Array, time_bits: Array, offsets: Integers) -> Array:
    """Hash each history, by multiplying and shifting. Equal digests only make neighbours."""
    digests = np.empty(len(offsets) - 1, dtype=np.uint64)
    for person in range(len(digests)):
        digest = np.uint64(1)
        for at in range(offsets[person], offsets[person + 1]):
            for word in (time_bits[at], np.uint64(codes[at] + 1)):
                digest = (digest ^ word) * np.uint64(0x9E3779B97F4A7C15)
                digest ^= digest >> np.uint64(32)
        digests[person] = digest
    return digests


@kernel
def _differ_from_previous(codes: Array, times: Floats, offsets: Integers, order: Integers) -> Array:
    differs = np.ones(len(order), dtype=np.bool_)
    for place in range(1, len(order)):
        own = offsets[order[place]]
        other = offsets[order[place - 1]]
        length = offsets[order[place] + 1] - own
        if length == offsets[order[place - 1] + 1] - other:
            differs[place] = False
            for i in range(length):
                if codes[own + i] != codes[other + i] or times[own + i] != times[other + i]:
                    differs[place] = True
    return differs
