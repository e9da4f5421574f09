"""Tables with a row for each chosen sequence of each group."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import id_column, read_columns
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.columns import sequence_columns, with_time_axis
from polars_seq.stats.cases import Cases, load_cases


def load_shown(
    frame: AnyFrame, distance: str | None, by: Sequence[str], groups: Sequence[str] = ()
) -> Cases:
    """Like `load_cases`, with the columns that show a case, and any ``id``."""
    person = id_column(frame)
    columns = _shown(frame) if person is None else [*_shown(frame), person]
    return load_cases(frame, distance, groups=groups, by=by, columns=columns)


def summary_frame(cases: Cases, by: Sequence[str], results: pl.DataFrame) -> pl.DataFrame:
    """Replace the first column of results, ``unit``, by the groups and sequences of those units."""
    units = results["unit"].to_numpy()
    results = results.drop("unit").fill_nan(None)
    shown = [name for name in [*_shown(cases.table), *cases.views] if name not in by]
    if taken := [name for name in [*by, *shown] if name in results]:
        raise SeqError(f"The result has its own column {listing(taken)}. Rename the frame's.")
    eligible = np.isin(cases.unit, units) & (cases.row_weights.values > 0)
    rows = read_columns(cases.table, [*by, *shown])[cases.rows[eligible]]
    # People with one handle can differ in another domain or their start; row order must not choose.
    order = rows.to_struct().arg_sort().to_numpy()
    present, first = np.unique(cases.unit[eligible][order], return_index=True)
    rows = rows[order[first[np.searchsorted(present, units)]]]
    columns = rows.get_columns()
    number, *statistics = results.get_columns()
    return pl.DataFrame([*columns[: len(by)], number, *columns[len(by) :], *statistics])


def _shown(frame: AnyFrame) -> list[str]:
    return [name for each in sequence_columns(frame) for name in with_time_axis(frame, each)]
