"""When groups differ: a discrepancy analysis of a window that moves along the time axis."""

import numbers
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import one_column, read_columns
from polars_seq.core.typing import AnyFrame, Array, Columns, Integers
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import progress_bar
from polars_seq.matrices.view import View
from polars_seq.measures.catalogue import find_measure
from polars_seq.regressions.formulas.design import variable_of
from polars_seq.sequences.columns import (
    resolve_sequence,
    time_axis,
    with_time_axis,
    with_time_title,
)
from polars_seq.sequences.encoding import Sequences, distinct_rows, encode
from polars_seq.sequences.weights import read_weights, weight_columns
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.f_ratios import dispersion_statistics, finite

_STATISTICS = ("overall_discrepancy", "pseudo_f", "pseudo_fbf", "pseudo_r2", "levene", "bartlett")


def discrepancy_over_time(
    frame: AnyFrame,
    by: Columns,
    *,
    sequence: str | None = None,
    window: tuple[int, int] = (0, 1),
    measure: str = "lcs",
    missing: Literal["skip", "state"] = "skip",
    **parameters: Any,
) -> pl.DataFrame:
    """Compare groups on a short window around each period, to see when they differ.

    Returns a row for each ``period`` whose window fits and each ``group``, with the group's people
    ``n``, their ``weight`` and ``discrepancy``; then the period's ``overall_discrepancy, pseudo_f,
    pseudo_fbf, pseudo_r2, levene, bartlett``. A person counts in the windows that their sequence
    covers. Rows with a null in `by` are left out.

    Parameters
    ----------
    by
        The column of groups.
    window
        Its first and last period, counted from the one reported: ``(-2, 2)`` is centred.
    measure, **parameters
        As in `distance`. Costs from a method are estimated in each window.
    missing
        ``"skip"`` leaves a person out of the windows that hold a missing state of theirs;
        ``"state"`` makes missing one more state.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24)
    >>> table = careers.seq.discrepancy_over_time("education", window=(0, 3))
    >>> table["period"].n_unique(), table.height
    (21, 42)
    """
    check_choice("missing", missing, ("skip", "state"))
    prepare = find_measure(
        measure.lower() if isinstance(measure, str) else measure, parameters
    ).prepare
    by = one_column(frame, "by", by)
    sequence = resolve_sequence(frame, sequence)
    table = read_columns(frame, [*with_time_axis(frame, sequence), by, *weight_columns(frame)])
    whole = encode(table, sequence, "state")
    axis = time_axis(table, sequence)
    labels = list(axis.labels)
    cases, row, start = _load(table, by, whole, axis.starts)
    groups = cases.groups[by]
    variable_of(groups.levels, categorical=True)
    before, after = _checked_window(window, len(labels))
    width = after - before + 1
    periods = np.arange(max(0, -before), len(labels) - max(0, after))
    n, weights = np.zeros((2, len(periods), len(groups)))
    discrepancies = np.full(n.shape, np.nan)
    by_period = np.full((len(periods), len(_STATISTICS)), np.nan)
    with progress_bar("Windows", len(periods)) as advance:
        for place, period in enumerate(periods):
            offset = period + before - start
            units, cells, alphabet = _window(whole, row, offset, width, missing)
            if len(units):
                group = groups.codes[units]
                n[place] = np.bincount(group, cases.people[units], len(groups))
                # Sampling weights get a mean of 1 in each window; other weights stay as they are.
                weight = cases.weight[units] * (n[place].sum() / cases.weight[units].sum())
                rows, codes, lengths = distinct_rows(cells.ravel(), np.full(len(units), width))
                totals = np.bincount(rows, weight).astype(np.float64)
                sequences = Sequences(whole.name, alphabet, codes, lengths, totals, rows)
                matrix = Matrix(prepare(sequences, **parameters).recipe)
                view, position, example = View(matrix, rows).distinct(group)
                (sums,) = cluster_sums(view, np.bincount(position, weight), [group[example]])
                weights[place, : len(sums.sizes)] = sums.sizes
                discrepancies[place, : len(sums.sizes)] = sums.discrepancies(squared=False)
                by_period[place] = (
                    sums.total(squared=False) / sums.sizes.sum(),
                    *sums.between(squared=False),
                    *dispersion_statistics(sums.to_center(squared=False), sums.weight, sums.codes),
                )
            advance(1)
    at, group = np.indices(n.shape).reshape(2, -1)
    columns = {
        "period": pl.Series(labels, dtype=pl.Enum(labels)).gather(periods[at]),
        "group": groups.levels.gather(group),
        "n": n.ravel(),
        "weight": weights.ravel(),
        "discrepancy": discrepancies.ravel(),
    }
    result = finite(pl.DataFrame(columns | dict(zip(_STATISTICS, by_period[at].T, strict=True))))
    return with_time_title(result, frame, sequence)


def _checked_window(window: Any, n_periods: int) -> tuple[int, int]:
    is_pair = isinstance(window, tuple | list) and len(window) == 2
    if not (is_pair and all(isinstance(end, numbers.Integral) for end in window)) or (
        window[0] > window[1]
    ):
        raise SeqError(f"window is a first and a last period, such as (-2, 2), not {window!r}.")
    if max(window[1], 0) - min(window[0], 0) >= n_periods:
        raise SeqError(f"window={window!r} does not fit in {n_periods} periods. Use a shorter one.")
    return int(window[0]), int(window[1])


def _load(
    table: pl.DataFrame, by: str, sequences: Sequences, starts: Integers
) -> tuple[Cases, Integers, Integers]:
    """Return cases whose units share a group, and each one's distinct sequence and first period."""
    keys = {f"{by} sequence": sequences.rows, f"{by} start": starts}  # Named so as not to be `by`.
    has_data = (sequences.rows >= 0) & (read_weights(table).values > 0)
    cases = load_aligned(table.with_columns(**keys), [], groups=[*keys, by], among=has_data)
    if not len(cases):
        raise SeqError(
            f"No weighted row has both a sequence in {sequences.name!r} and a value in {by!r}."
        )
    row, start = cases.labels(list(keys), cases.origin)
    return cases, row.to_numpy(), start.to_numpy()


def _window(
    whole: Sequences, row: Integers, offset: Integers, width: int, missing: str
) -> tuple[Integers, Array, tuple[str | None, ...]]:
    """Return the units that cover a window from their `offset`, their states, and the alphabet."""
    units = np.flatnonzero((offset >= 0) & (offset + width <= whole.lengths[row]))
    cells = whole.codes[row[units, None], offset[units, None] + np.arange(width)]
    states = tuple(state for state in whole.states if state is not None)
    has_gap = (cells == len(states)).any(axis=1)
    if missing == "state" and has_gap.any():
        return units, cells, (*states, None)
    return units[~has_gap], cells[~has_gap], states
