"""Checks that domains describe the same periods, person by person."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted, listing
from polars_seq.core.frames import id_column
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array
from polars_seq.sequences.columns import TimeAxis, time_axis

Align = Literal["periods", "position"]
ALIGNMENTS = ("periods", "position")


def name_people(table: pl.DataFrame, marked: Array) -> str:
    """Spell out the first marked rows of a table, by id where it has one."""
    first = np.flatnonzero(marked)[:6]
    person = id_column(table)
    names = table.get_column(person).gather(first).to_list() if person else first.tolist()
    return f"{'id' if person else 'row'} {listing(names, 5)}"


def check_aligned(
    table: pl.DataFrame, sequences: Sequence[str], analysed: Array, align: Align
) -> None:
    """Refuse sequence columns whose cells do not pair up, in each of the analysed rows."""
    axes = {name: time_axis(table, name) for name in sequences}
    lengths = {name: _lengths(table, name) for name in sequences}
    first, *others = sequences
    for other in others:
        uneven = analysed & (lengths[first] != lengths[other])
        shifted = np.zeros_like(uneven)
        if align == "periods":
            shifted = analysed & _other_periods(axes[first], axes[other], lengths[first])
        if not (unpaired := uneven | shifted).any():
            continue
        row = int(np.argmax(unpaired))
        spans = [_span(axes[name], row, lengths[name][row]) for name in (first, other)]
        remedy = (
            "Cut both to their common periods with window(), or keep unobserved periods as "
            "missing states (leading='keep', trailing='keep', then missing='state')."
            if uneven.any()
            else "Cut both to their common periods with window(); or, if their positions "
            "correspond (the same ages of parents and children), pass align='position'."
        )
        raise SeqError(
            f"{first!r} and {other!r} cover different periods for "
            f"{counted(unpaired.sum(), 'person', 'people')} ({name_people(table, unpaired)}), so "
            f"they cannot be aligned: the first has {spans[0]} in {first!r} and {spans[1]} in "
            f"{other!r}. {remedy}"
        )


def check_same_gaps(
    table: pl.DataFrame, sequences: Sequence[str], dropped: Sequence[bool], analysed: Array
) -> None:
    """Refuse domains whose states moved by different steps when missing cells were dropped."""
    if not any(dropped):
        return
    where = pl.element().is_null().arg_true()
    gaps = [
        table.get_column(name).list.eval(where if drops else where.head(0))
        for name, drops in zip(sequences, dropped, strict=True)
    ]
    for other, own in zip(sequences[1:], gaps[1:], strict=True):
        unpaired = analysed & gaps[0].ne_missing(own).to_numpy()
        if unpaired.any():
            raise SeqError(
                f"missing='drop' closed different gaps in {sequences[0]!r} and {other!r} for "
                f"{counted(unpaired.sum(), 'person', 'people')} ({name_people(table, unpaired)}), "
                "so their positions no longer correspond. Compute the domains' distances with "
                "missing='state', or use how='distances'."
            )


def check_same_axis(
    table: pl.DataFrame, sequences: Sequence[str], analysed: Array, align: Align
) -> None:
    """Refuse to add up distances over different time axes, where the longer would dominate."""
    whole = {}
    used = {}
    for name in sequences:
        axis = time_axis(table, name)
        starts = axis.starts[analysed]
        whole[name] = axis.labels if align == "periods" else axis.periods
        used[name] = whole[name][starts.min() : (starts + _lengths(table, name)[analysed]).max()]
    # Either the axes agree, or the parts of them that these people cover do.
    for spans in (whole, used):
        if len({span if align == "periods" else len(span) for span in spans.values()}) <= 1:
            return
    found = [f"{name!r} has {_describe(labels)}" for name, labels in used.items()]
    raise SeqError(
        f"The domains have different time axes ({'; '.join(found)}), so their distances are on "
        "different scales: a monthly domain would outweigh a yearly one twelvefold. Say how much "
        "each should count with domain_weights=, such as 1 over its number of periods."
    )


def _lengths(table: pl.DataFrame, sequence: str) -> Array:
    return table.get_column(sequence).list.len().fill_null(0).cast(pl.Int64).to_numpy()


def _other_periods(first: TimeAxis, other: TimeAxis, lengths: Array) -> Array:
    """Mark the rows whose periods, over `lengths`, have other labels on the two axes."""
    if first.labels == other.labels:
        return np.asarray((first.starts != other.starts) & (lengths > 0))
    number, example = distinct_tuples([first.starts, other.starts, lengths])
    spans = zip(first.starts[example], other.starts[example], lengths[example], strict=True)
    differs = [first.labels[a : a + n] != other.labels[b : b + n] for a, b, n in spans]
    return np.array(differs, dtype=np.bool_)[number]


def _span(axis: TimeAxis, row: int, length: int) -> str:
    return _describe(axis.periods[axis.starts[row] : axis.starts[row] + length])


def _describe(labels: Sequence[str]) -> str:
    ends = f" from {labels[0]!r} to {labels[-1]!r}" if labels else ""
    return counted(len(labels), "period") + ends
