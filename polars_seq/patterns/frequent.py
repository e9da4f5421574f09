"""The patterns of events that many people have, and who has a given one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import optional_columns
from polars_seq.core.ties import sort_key
from polars_seq.core.typing import AnyFrame, Array, Columns, Frame
from polars_seq.patterns.histories import Histories
from polars_seq.patterns.loading import Moment, Source, Span, TimeLimits, load_histories
from polars_seq.patterns.matching import occurrences
from polars_seq.patterns.search import Search, Steps, holders_of_pattern, pattern_columns
from polars_seq.patterns.spelling import read_pattern
from polars_seq.patterns.state_events import Missing, Scheme
from polars_seq.stats.cases import Cases

_RESULTS = ("pattern", "label", "n_events", "support", "count", "n")


def frequent_patterns(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    min_support: float = 0.05,
    events: Scheme = "transition",
    max_events: int | None = None,
    max_gap: Span = None,
    window: Span = None,
    min_start: Moment = None,
    max_start: Moment = None,
    max_end: Moment = None,
    closed: bool = False,
    count: Literal["people", "occurrences"] = "people",
    by: Columns | None = None,
    missing: Missing = "skip",
    event: str | None = None,
    time: str | None = None,
    id: str | None = None,
    max_patterns: int = 50_000,
) -> pl.DataFrame:
    """Find every pattern of events that a given share of the people have, the commonest first.

    A pattern is a list of sets of events. It occurs if each set happens at one time, each later
    than the last; other events may come between. Returns the `by` columns, ``pattern``, its
    ``label`` and ``n_events``, then ``support``, the weighted share of the people who have it,
    their weight as ``count``, and their number ``n``.

    Parameters
    ----------
    min_support
        The least support, as a share.
    events
        The first state is an event of its own name. A change from a to b is ``a>b`` with
        ``"transition"``, ``b`` with ``"state"``, and both ``enda`` and ``b`` with ``"period"``. A
        dict gives the events of each change ``(a, b)`` and first state ``a``; others have none.
    max_events
        The most events in a pattern.
    max_gap, window
        The longest time between two successive sets, and from the first set to the last: in
        periods, in the unit of `time`, or for dates as a ``timedelta``.
    min_start, max_start, max_end
        The earliest and latest time of the first set, and the latest of the last: a period's label
        or its position from 0, or a value like those of `time`.
    closed
        Leave out each pattern that is part of a longer one with the same people.
    count
        ``"occurrences"`` makes ``count`` the weighted number of occurrences, overlapping ones too.
    by
        Columns, whose groups are searched apart.
    missing
        ``"skip"`` dates a change across a gap to when the new state is first seen. ``"state"``
        makes a gap the state ``*``.
    event, time, id
        In place of a sequence, the columns of a table with a row for each dated event. A row
        whose event is null keeps a person who has none.
    max_patterns
        A search that finds more is refused, closed or not.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["a-b-c", "a-b-b", "a-a-c"]}).seq.from_text("text")
    >>> lives.seq.frequent_patterns(min_support=0.5).select("pattern", "count").rows()
    [([['a']], 3.0), ([['a>b']], 2.0), ([['a'], ['a>b']], 2.0)]
    """
    search = Search(min_support, max_events, closed, max_patterns)
    check_choice("count", count, ("people", "occurrences"))
    columns = optional_columns(frame, by)
    if clashes := [name for name in columns if name in _RESULTS]:
        raise SeqError(f"The result has its own column {listing(clashes)}. Rename yours.")
    source = Source(sequence, events, missing, event, time, id)
    limits = TimeLimits(max_gap, window, min_start, max_start, max_end)
    histories = load_histories(frame, source, limits, columns)[0]
    tables = []
    for group in histories.cases.split(columns):
        table = _frequent(histories, group, search, count)
        labels = group.labels(columns, np.zeros(table.height, dtype=np.int64))
        tables.append(pl.DataFrame([*labels, *table]))
    return pl.concat(tables)


def _frequent(histories: Histories, group: Cases, search: Search, count: str) -> pl.DataFrame:
    weight = histories.total(group, group.row_weights.values)
    people = histories.total(group, group.row_weights.people * (group.row_weights.values > 0))

    def measure(steps: Steps, holders: Array) -> tuple[float, float, float]:
        own = weight[holders]
        total = counted = own.sum()
        if count == "occurrences":
            times = occurrences(histories.events, histories.limits, np.array(steps), holders)
            counted = (own * times).sum()
        return total, counted, people[holders].sum()

    found = search.run(histories, weight, measure)
    totals, counts, n = np.reshape(list(found.values()), (-1, 3)).T
    table = pattern_columns(list(found), histories.names)
    table = table.with_columns(support=np.minimum(totals / weight.sum(), 1), count=counts, n=n)
    return ranked(table, totals)


def ranked(table: pl.DataFrame, values: Array) -> pl.DataFrame:
    """Sort patterns by falling values, and those that tie from the shortest."""
    if table.is_empty():
        return table
    return table.sort(pl.Series(-sort_key(values)), "n_events", "label", maintain_order=True)


def has_pattern(
    frame: Frame,
    pattern: str | Sequence[str | Sequence[str]] | pl.Series,
    *,
    sequence: str | None = None,
    events: Scheme = "transition",
    max_gap: Span = None,
    window: Span = None,
    min_start: Moment = None,
    max_start: Moment = None,
    max_end: Moment = None,
    missing: Missing = "skip",
    event: str | None = None,
    time: str | None = None,
    id: str | None = None,
    name: str = "has_pattern",
    overwrite: bool = False,
) -> Frame:
    """Add a Boolean column that says who has a pattern, to model it or to filter by it.

    It is null for a person without data. With dated events, all of a person's rows get the answer.
    The other parameters are those of `frequent_patterns`; repeat the ones that found the pattern.

    Parameters
    ----------
    pattern
        A value of the column ``pattern``, or a list such as ``["school", "school>job"]``.

    Examples
    --------
    >>> lives = pl.DataFrame({"id": [1, 2], "text": ["a-b-c", "a-a-c"]}).seq.from_text("text")
    >>> lives.seq.has_pattern(["a>b", "b>c"]).filter("has_pattern")["id"].to_list()
    [1]
    """
    check_free(frame, [name], overwrite=overwrite)
    sets = read_pattern(pattern)
    source = Source(sequence, events, missing, event, time, id)
    limits = TimeLimits(max_gap, window, min_start, max_start, max_end)
    histories, table, person = load_histories(frame, source, limits)
    unseen = {each for names in sets for each in names}.difference(histories.names)
    if unknown := sorted(each for each in unseen if not source.could_give(frame, each)):
        raise SeqError(
            f"There is no event {listing(unknown)}. Check its spelling, and events=. The data have "
            f"{listing(histories.names, 12)}."
        )
    holds = np.zeros(len(histories), dtype=np.bool_)
    holds[holders_of_pattern(histories, sets)] = True
    cases = histories.cases
    column = cases.per_row(name, holds[histories.of_row[cases.rows]]).gather(person)
    return add_columns(frame, [column], inputs=table[source.columns(frame)], overwrite=overwrite)
