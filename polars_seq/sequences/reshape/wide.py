"""Sequences from a column for each period, and back."""

from typing import Any

import polars as pl

from polars_seq.core.columns.adding import make_room, with_computed
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import column_names, schema_of, without
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Columns, Frame
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    start_column,
    with_time_axis,
)
from polars_seq.sequences.reshape.grids import Ends, Layout, grid_of, labelled
from polars_seq.sequences.states import Coding, States, find_states
from polars_seq.sequences.time.period_names import in_time_order, labels_of, period_range, shape_of


def from_wide(
    frame: Frame,
    columns: Columns,
    *,
    name: str = "seq",
    states: States = None,
    null_values: Any = (),
    leading: Ends = "keep",
    trailing: Ends = "keep",
    overwrite: bool = False,
) -> Frame:
    """Replace a column for each period by one sequence column and its time axis.

    A row with no observed state gets a null sequence. A LazyFrame is read once, for its states,
    and stays lazy.

    Parameters
    ----------
    columns
        The period columns. A list is used in the order given. Those of a selector, or of a range
        such as ``"Sep.93:Jun.99"``, are put in time order: ``t2`` before ``t10``, ``Jul.93``
        before ``Jan.94``. Hours that pass midnight, and months that pass New Year, keep their
        order. A text prefix that they all share is not part of the periods' labels.
    name
        The sequence column. Its time axis is ``{name}_start``.
    states
        The states in order, or a mapping from code to label. By default, those found, sorted;
        labelled (Enum) columns keep their order.
    null_values
        Values that mean missing, besides nulls and blanks. A code also matches a label that
        shows it, as -7 does ``"-7 Incomplete data"``; give other labelled codes to `read`.
    leading, trailing
        ``"drop"`` starts or ends each sequence at its first or last observed state.
    overwrite
        Replace a column called `name`, and drop what was derived from it.

    Examples
    --------
    >>> wide = pl.DataFrame({"t10": [2, -9], "t8": [1, 1], "t9": [1, 2]})
    >>> lives = wide.seq.from_wide(
    ...     cs.starts_with("t"), states={1: "school", 2: "work"}, null_values=-9, trailing="drop"
    ... )
    >>> lives.rows()
    [(['school', 'school', 'work'], '8'), (['school', 'work'], '8')]
    """
    if isinstance(columns, str) and ":" in columns and columns not in schema_of(frame):
        columns = period_range(frame, columns)
    periods = column_names(frame, columns)
    check_grid(0, len(periods), "the selected columns")
    if isinstance(columns, pl.Expr):
        if not columns.meta.is_column_selection():
            raise SeqError(
                f"columns must only select columns, but {columns} computes something. Apply it "
                "with with_columns() first."
            )
        periods = in_time_order(periods)
    names = [name, start_column(name)]
    frame = make_room(frame, [each for each in names if each not in periods], overwrite=overwrite)
    coding = find_states(frame, periods, states, null_values)
    if states is None:
        _refuse_covariate(periods, coding)
    layout = Layout(name, coding.dtype, labels_of(periods), leading, trailing)
    rows = pl.concat_arr([coding.states_of(period) for period in periods]).alias("states")

    def sequences(table: pl.DataFrame) -> pl.DataFrame:
        check_grid(table.height, len(periods), "the selected columns")
        cells = table.select(rows).to_series().reshape((-1,)) if table.height else pl.Series()
        return layout.from_cells(cells, table.height)

    made = with_computed(frame, periods, sequences, layout.schema)
    return without(made, [period for period in periods if period not in names])


def _refuse_covariate(periods: list[str], coding: Coding) -> None:
    """Refuse a first or last column that is like the others in neither its name nor its values."""
    for edge, *others in (periods, periods[::-1]):
        shapes = set(map(shape_of, others))
        if len(others) < 2 or len(shapes) > 1 or shape_of(edge) in shapes:
            continue
        own = set(filter(None, coding.labels[edge]))
        if own and all(own.isdisjoint(coding.labels[name]) for name in others):
            raise SeqError(
                f"Column {edge!r} holds {listing(sorted(own), 3)}, which no period such as "
                f"{others[0]!r} has, so it looks like a covariate. Leave it out (positions count "
                "from 0) or, if it is a period, list all the states in states=."
            )


def to_wide(frame: Frame, sequence: str | None = None, *, prefix: str = "") -> Frame:
    """Replace a sequence column and its time axis by a column for each period.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    prefix
        Put before each period's label, to make its column's name.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-B", "B"]}).seq.from_text("text")
    >>> lives.seq.to_wide(prefix="t").rows(named=True)
    [{'t1': 'A', 't2': 'A', 't3': 'B'}, {'t1': 'B', 't2': None, 't3': None}]
    """
    sequence = resolve_sequence(frame, sequence)
    inputs = with_time_axis(frame, sequence)
    names = [f"{prefix}{label}" for label in period_labels(frame, sequence)]
    if taken := sorted(set(names).intersection(schema_of(frame)).difference(inputs)):
        raise SeqError(
            f"The frame already has the columns {listing(taken)}. Pass a prefix for the periods, "
            f"such as prefix='{sequence}_'."
        )
    states = pl.Enum(alphabet(schema_of(frame)[sequence]))

    def periods(table: pl.DataFrame) -> pl.DataFrame:
        grid, _, _ = grid_of(table, sequence, len(names))
        cells = labelled(grid.T.ravel(), states)
        n = table.height
        return pl.DataFrame({name: cells.slice(i * n, n) for i, name in enumerate(names)})

    if names:
        frame = with_computed(frame, inputs, periods, pl.Schema(dict.fromkeys(names, states)))
    return without(frame, [name for name in inputs if name not in names])
