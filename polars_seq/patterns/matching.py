"""Kernels that find where patterns occur, by extending the matches of their prefixes.

A *match* is a pair of positions: where an occurrence ends, and where it starts. Of the occurrences
that end at one event, that with the latest start satisfies every limit that another does, so it
alone is kept. The starts then never fall as the ends rise. So the nearest match before an event is
the best to extend, for the gap and for the window alike, and one pass finds every extension.

A *step* adds an event to a pattern: 2 × its code if it follows the last set, or 1 more to join it.
"""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.patterns.histories import Events, Limits


@kernel
def extensions(
    events: Events, limits: Limits, matches: Array, weights: Floats, least: float, n_steps: int
) -> tuple[Integers, Integers, Array]:
    """Return the steps whose histories weigh at least `least`, and their offsets and matches.

    Without `matches`, these are the first steps.
    """
    found = _later(events, limits, matches) if len(matches) else _first(events, limits, weights)
    support = np.zeros(n_steps)
    n_matches = np.zeros(n_steps, dtype=np.int64)
    last_owner = np.full(n_steps, -1, dtype=np.int32)
    for i in range(len(found)):
        step = found[i, 2]
        owner = events.owners[found[i, 0]]
        n_matches[step] += 1
        if last_owner[step] != owner:
            last_owner[step] = owner
            support[step] += weights[owner]
    steps = np.empty(n_steps, dtype=np.int64)
    offsets = np.zeros(n_steps + 1, dtype=np.int64)
    place = np.full(n_steps, -1, dtype=np.int64)
    n_kept = 0
    for step in range(n_steps):
        if n_matches[step] and support[step] >= least:
            steps[n_kept] = step
            place[step] = offsets[n_kept]
            offsets[n_kept + 1] = offsets[n_kept] + n_matches[step]
            n_kept += 1
    kept = np.empty((offsets[n_kept], 2), dtype=np.int32)
    for i in range(len(found)):
        step = found[i, 2]
        if place[step] >= 0:
            kept[place[step], 0] = found[i, 0]
            kept[place[step], 1] = found[i, 1]
            place[step] += 1
    return steps[:n_kept], offsets[: n_kept + 1], kept


@kernel
def _first(events: Events, limits: Limits, weights: Floats) -> Array:
    """Return the end, start and step of each event that may begin an occurrence."""
    found = np.empty((len(events.codes), 3), dtype=np.int32)
    latest = min(limits.max_start, limits.max_end)
    n = 0
    for at in range(len(found)):
        if weights[events.owners[at]] > 0 and limits.min_start <= events.times[at] <= latest:
            n = _note(found, n, at, at, 2 * events.codes[at])
    return found[:n]


@kernel
def _later(events: Events, limits: Limits, matches: Array) -> Array:
    """Return the end, start and step of each extension of some matches, which are in order."""
    codes, times, owners, offsets = events
    room = 0
    for i in range(len(matches)):
        if i == 0 or owners[matches[i, 0]] != owners[matches[i - 1, 0]]:
            room += 2 * (offsets[owners[matches[i, 0]] + 1] - matches[i, 0] - 1)
    found = np.empty((room, 3), dtype=np.int32)
    n = 0
    for i in range(len(matches)):
        end = matches[i, 0]
        start = matches[i, 1]
        stop = offsets[owners[end] + 1]
        latest = min(times[end] + limits.max_gap, times[start] + limits.window, limits.max_end)
        if i + 1 < len(matches) and matches[i + 1, 0] < stop:
            latest = min(latest, times[matches[i + 1, 0]])  # The next match serves those after it.
        for at in range(end + 1, stop):
            if times[at] > latest:
                break
            n = _note(found, n, at, start, 2 * codes[at] + (times[at] == times[end]))
    return found[:n]


@kernel
def _note(found: Array, n: int, end: int, start: int, step: int) -> int:
    found[n, 0] = end
    found[n, 1] = start
    found[n, 2] = step
    return n + 1


@kernel
def holders_of(owners: Array, matches: Array) -> Array:
    """Return the histories that have any of the matches, in order."""
    holders = np.empty(len(matches), dtype=np.int32)
    n = 0
    for i in range(len(matches)):
        if n == 0 or holders[n - 1] != owners[matches[i, 0]]:
            holders[n] = owners[matches[i, 0]]
            n += 1
    return holders[:n]


@kernel
def occurrences(events: Events, limits: Limits, steps: Integers, holders: Array) -> Floats:
    """Count the ways in which a pattern occurs in each of some histories, overlapping ones too."""
    codes, times, _, offsets = events
    counts = np.zeros(len(holders))
    for i in range(len(holders)):
        stop = offsets[holders[i] + 1]
        for start in range(offsets[holders[i]], stop):
            is_in_time = limits.min_start <= times[start] <= min(limits.max_start, limits.max_end)
            if 2 * codes[start] != steps[0] or not is_in_time:
                continue
            latest = min(times[start] + limits.window, limits.max_end)
            # The occurrences from this start, of each prefix, that end at each later event.
            ways = np.zeros((len(steps), stop - start))
            ways[0, 0] = 1
            for k in range(1, len(steps)):
                for at in range(start + 1, stop):
                    if codes[at] != steps[k] // 2 or times[at] > latest:
                        continue
                    for before in range(start, at):
                        gap = times[at] - times[before]
                        if gap == 0 if steps[k] % 2 else 0 < gap <= limits.max_gap:
                            ways[k, at - start] += ways[k - 1, before - start]
            for at in range(stop - start):
                counts[i] += ways[len(steps) - 1, at]
    return counts
