"""Edits of a sequence column that keep its time axis true, and leave nothing stale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.columns.adding import check_free, with_computed
from polars_seq.core.columns.lineage import derived_from
from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn, whole_number
from polars_seq.core.frames import col, schema_of, without
from polars_seq.core.typing import AnyFrame, Floats, Frame, Integers
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    periods_or_positions,
    resolve_sequence,
    start_column,
    with_time_axis,
)
from polars_seq.sequences.encoding import code_type
from polars_seq.sequences.reshape.grids import Ends, Layout, grid_of, runs_of, within
from polars_seq.sequences.reshape.painting import RULES, Rule, Ties, paint
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.axis import Window, make_axis
from polars_seq.sequences.time.steps import given_step
from polars_seq.sequences.time.times import Times, read_texts


def window(
    frame: Frame,
    sequence: str | None = None,
    *,
    first: Any = None,
    last: Any = None,
    name: str | None = None,
    leading: Ends = "keep",
    trailing: Ends = "keep",
    overwrite: bool = False,
) -> Frame:
    """Keep the periods from `first` to `last`. A person with no state in them gets a null.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    first, last
        Labels of periods, both included. By default, the ends of the time axis.
    name
        A new column for the result. By default, the sequence column is edited.
    leading, trailing
        As in `from_wide`.
    overwrite
        Allow an edit that drops the distances, clusters and so on made from the old sequences.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-B-C"]}).seq.from_text("text")
    >>> lives.seq.window(first=2, last=3).rows()
    [(['A', 'B'], '2')]
    """
    sequence = resolve_sequence(frame, sequence)
    labels = period_labels(frame, sequence)
    begin = 0 if first is None else _place(first, labels, "first", "periods")
    end = len(labels) if last is None else _place(last, labels, "last", "periods") + 1
    if labels and begin >= end:
        raise SeqError(f"first={first!r} comes after last={last!r}. Swap them.")
    states = _states(frame, sequence)
    layout = Layout(name or sequence, states, labels[begin:end], leading, trailing)

    def cut(table: pl.DataFrame) -> pl.DataFrame:
        grid, starts, stops = grid_of(table, sequence, len(labels))
        span = starts.clip(begin, end) - begin, stops.clip(begin, end) - begin
        return layout.from_grid(grid[:, begin:end], span)

    return _edited(frame, sequence, layout, cut, overwrite)


def recode(
    frame: Frame,
    mapping: Mapping[Any, Any],
    *,
    sequence: str | None = None,
    states: Sequence[Any] | None = None,
    name: str | None = None,
    overwrite: bool = False,
) -> Frame:
    """Rename or merge states.

    Parameters
    ----------
    mapping
        From old state to new; others stay as they are. None, on either side, is the missing state.
        A person without data keeps a null sequence, with a warning if missing states are filled.
    states
        The new alphabet in order. By default, it follows the old order.
    sequence, name, overwrite
        As in `window`.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["FE-HE-job"]}).seq.from_text("text")
    >>> lives.seq.recode({"FE": "study", "HE": "study"})["seq"].to_list()
    [['study', 'study', 'job']]
    """
    sequence = resolve_sequence(frame, sequence)
    if not isinstance(mapping, Mapping):
        raise SeqError(f"recode() needs a mapping from old state to new, not {mapping!r}.")
    old: list[str] = list(alphabet(schema_of(frame)[sequence]))
    new: list[str | None] = [*old, None]
    for state, label in mapping.items():
        new[-1 if state is None else _place(state, old, "mapping", "states")] = spelling(label)
    if new[-1] is not None:
        _report_unfilled(frame, sequence, new[-1])
    found = [label for label in dict.fromkeys(new) if label is not None]
    order = found if states is None else [spelling(state) or "" for state in as_list(states)]
    if not set(found) <= set(order) or len(set(order)) < len(order) or "" in order:
        raise SeqError(f"states= must list each of {listing(found, 20)} once.")
    codes = [len(order) if label is None else order.index(label) for label in new]
    lookup = np.array(codes, dtype=code_type(len(order)))
    layout = Layout(name or sequence, pl.Enum(order), periods_or_positions(frame, sequence))

    def recoded(table: pl.DataFrame) -> pl.DataFrame:
        grid, starts, stops = grid_of(table, sequence, len(layout.periods))
        grid = lookup[grid]
        if new[-1] is not None:  # Periods outside a sequence are not missing states to fill.
            grid[~within(starts, stops, grid.shape[1])] = layout.missing
        return layout.from_grid(grid, (starts, stops))

    edited = _edited(frame, sequence, layout, recoded, overwrite)
    has_axis = len(with_time_axis(frame, sequence)) > 1
    return edited if has_axis else without(edited, [start_column(layout.name)])


def _report_unfilled(frame: AnyFrame, sequence: str, state: str) -> None:
    if n_empty := frame.lazy().select(col(sequence).null_count()).collect().item():
        warn(
            f"{sequence!r} stays null for {counted(n_empty, 'person', 'people')} without data, "
            f"whom analyses leave out. If they were in {state!r} throughout, pass fill={state!r} "
            "to from_spells(), or fill the nulls of the source.",
            public="People without data were not filled, and are left out.",
        )


def coarsen(
    frame: Frame,
    every: int | str,
    *,
    sequence: str | None = None,
    rule: Rule = "longest",
    ties: Ties = "earliest",
    name: str | None = None,
    overwrite: bool = False,
) -> Frame:
    """Merge periods into longer ones, such as months into years.

    Parameters
    ----------
    every
        How many periods make one, counted from the first, which also gives it its label. For
        periods labelled by dates, also a calendar step such as ``"1y"`` or ``"1q"``.
    rule
        The state of a merged period: the ``"longest"`` observed in it, or that of its
        ``"first"`` or ``"last"`` period.
    ties
        Which of two states that last equally long wins: the ``"earliest"`` to occur, or the first
        in the ``"alphabet"``, as in R's ``seqgranularity(method="mostfreq")``.
    sequence, name, overwrite
        As in `window`.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-B-B-C-C-A"]}).seq.from_text("text")
    >>> lives.seq.coarsen(3)["seq"].to_list()
    [['B', 'C']]
    """
    sequence = resolve_sequence(frame, sequence)
    check_choice("rule", rule, RULES)
    check_choice("ties", ties, ("earliest", "alphabet"))
    if ties != "earliest" and rule != "longest":
        raise SeqError(f"rule={rule!r} has no ties to break. Leave out ties=.")
    merging, labels = _merging(period_labels(frame, sequence), every, sequence)
    layout = Layout(name or sequence, _states(frame, sequence), labels)

    def merged(table: pl.DataFrame) -> pl.DataFrame:
        runs = runs_of(table, sequence)
        grid = layout.empty_grid(table.height)
        paint(grid, layout.missing, runs[runs.code != layout.missing], merging, rule, ties)
        starts = np.full(table.height, len(labels))
        stops = np.zeros(table.height, np.int64)
        np.minimum.at(starts, runs.person, merging.group[runs.start])
        np.maximum.at(stops, runs.person, merging.group[runs.stop - 1] + 1)
        return layout.from_grid(grid, (starts, stops))

    return _edited(frame, sequence, layout, merged, overwrite)


@dataclass(frozen=True)
class _Merging:
    """Long periods laid over short ones: `group` is the long period of each short one."""

    group: Integers

    def locate(self, instants: Floats, person: Integers) -> Integers:
        return self.group[instants.astype(np.int64)]

    def edge(self, periods: Integers, person: Integers) -> Floats:
        edges = np.searchsorted(self.group, np.arange(self.group[-1] + 2))
        return edges.astype(np.float64)[periods]


def _merging(labels: list[str], every: int | str, sequence: str) -> tuple[_Merging, list[str]]:
    if not isinstance(every, str):
        size = whole_number("every", every)
        return _Merging(np.arange(len(labels)) // size), labels[::size]
    source = f"the periods of {sequence!r}"
    scale, found = read_texts(labels, source)
    instants = np.array(found)
    if not len(instants) or (np.diff(instants) <= 0).any():
        raise SeqError(f"The labels of {source} are not in time order. Give every= as a number.")
    times = Times(scale, instants, source, {})
    axis = make_axis(times, given_step(every, times), Window(None, None), (instants, instants))
    used, group = np.unique(axis.locate(instants, np.zeros(1, np.int64)), return_inverse=True)
    return _Merging(group), [axis.labels[period] for period in used]


def _states(frame: AnyFrame, sequence: str) -> pl.Enum:
    return pl.Enum(alphabet(schema_of(frame)[sequence]))


def _place(value: Any, labels: list[str], parameter: str, kind: str) -> int:
    for text in (value, spelling(value)):
        if text in labels:
            return labels.index(text)
    raise SeqError(
        f"{parameter} names {value!r}, which is not among the {kind}: {listing(labels, 12)}"
        + (f" {labels[-1]!r}." if len(labels) > 12 else ".")
    )


def _edited(
    frame: Frame,
    sequence: str,
    layout: Layout,
    edit: Callable[[pl.DataFrame], pl.DataFrame],
    overwrite: bool,
) -> Frame:
    """Put an edit's result in place of the sequence column, or beside it under its own name."""
    inputs = with_time_axis(frame, sequence)
    outputs = layout.schema.names()
    check_free(frame, [name for name in outputs if name not in inputs], overwrite=overwrite)
    stale = sorted(derived_from(frame, outputs).difference(outputs))
    if stale and not overwrite:
        raise SeqError(
            f"{listing(stale)} came from {sequence!r}, and would no longer fit it. Pass "
            "overwrite=True to drop them, or name= to put the result in a new column."
        )
    return without(with_computed(frame, inputs, edit, layout.schema), stale)
