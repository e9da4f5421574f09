"""Checks that new cases cover the same time as the people to whom they are compared."""

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Integers
from polars_seq.sequences.columns import time_axis
from polars_seq.sequences.encoding import has_data

NewAlign = Literal["periods", "position", "none"]
NEW_ALIGNMENTS = ("periods", "position", "none")


def check_new_lengths(new: pl.Series, known: Integers) -> None:
    """Refuse sequences that are shorter or longer than any of the `known` lengths."""
    lengths = _lengths(new)
    for unlike, word, remedy in [
        (lengths > known.max(), "longer", "If their periods are finer, use coarsen(); else cut"),
        (lengths < known.min(), "shorter", "If their periods are coarser, use coarsen() on the "
         "typology's sequences; else cut"),
    ]:  # fmt: skip
        if unlike.any():
            raise SeqError(
                f"{new.name!r} is {word} than the typology's sequences for "
                f"{counted(unlike.sum(), 'new case')}: {_between(lengths[unlike])} periods, "
                f"against {_between(known)}. That alone would choose their cluster. {remedy} both "
                "to their common periods with window(). To assign them as they are, pass "
                "align='none'."
            )


def check_new_periods(new: pl.DataFrame, name: str, fitted: pl.DataFrame, known: str) -> None:
    """Refuse sequences in other periods than the fitted ones."""
    axis = time_axis(new, name)
    own = time_axis(fitted, known)
    if not (axis.labels and own.labels):
        return
    own_starts = own.starts[has_data(fitted.get_column(known))]
    allowed = {own.labels[t]: t for t in range(own_starts.min(), own_starts.max() + 1)}
    starts = axis.starts[has_data(new.get_column(name))]
    lengths = _lengths(new.get_column(name))
    for row in distinct_tuples([starts, lengths])[1]:
        labels = axis.labels[starts[row] : starts[row] + lengths[row]]
        if not labels:
            continue
        first = allowed.get(labels[0], own_starts.min())
        expected = own.labels[first : first + len(labels)]
        if labels[: len(expected)] != expected:
            raise SeqError(
                f"The new cases in {name!r} cover other periods than the typology: "
                f"{_span(labels)}, against {_span(own.labels[first:])}. Bring them to the same "
                "periods with coarsen() or window(); or, if their positions correspond (a later "
                "cohort at the same ages), pass align='position'."
            )


def _lengths(column: pl.Series) -> Integers:
    return column.list.len().filter(pl.Series(has_data(column))).to_numpy().astype(np.int64)


def _between(lengths: Integers) -> str:
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (lengths.min(), lengths.max())))


def _span(labels: tuple[str, ...]) -> str:
    return f"{counted(len(labels), 'period')} from {labels[0]!r} to {labels[-1]!r}"
