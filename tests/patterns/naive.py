"""Patterns by their definition: every choice of events from every person."""

import itertools
import math
from collections import Counter


def occurrences(
    events, max_events, max_gap=None, window=None, min_start=None, max_start=None, max_end=None
):
    """Count each pattern's occurrences among one person's (time, event) pairs."""
    found = Counter()
    for size in range(1, max_events + 1):
        for chosen in itertools.combinations(sorted(set(events)), size):
            times = sorted({time for time, _ in chosen})
            gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
            checks = [
                (max(gaps, default=0), max_gap),
                (times[-1] - times[0], window),
                (times[0], max_start),
                (times[-1], max_end),
                (-math.inf if min_start is None else min_start, times[0]),
            ]
            if all(limit is None or value <= limit for value, limit in checks):
                found[tuple(frozenset(e for t, e in chosen if t == time) for time in times)] += 1
    return found


def is_part(pattern, whole):
    return any(
        all(own <= other for own, other in zip(pattern, chosen, strict=True))
        for chosen in itertools.combinations(whole, len(pattern))
    )


def key(pattern):
    return tuple(map(frozenset, pattern))


def by_pattern(table, *columns):
    return {key(row[0]): row[1:] for row in table.select("pattern", *columns).rows()}
