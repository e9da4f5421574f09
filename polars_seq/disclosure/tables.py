"""Tables without small cells: covariates by group, and survival curves."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.groups import members_of
from polars_seq.describe.summary_tables import summary_table
from polars_seq.disclosure.cells import HIDDEN, is_small, min_cell
from polars_seq.disclosure.masking import group_numbers, hide_small_values
from polars_seq.sequences.weights import read_weights

_MOST_CODES = 8
_MOST_STEPS = 25
_DIGITS = 3
_ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high")


def is_category(column: pl.Series) -> bool:
    """Tell whether a column has cells. So do numbers with few values: their mean is a count."""
    return not column.dtype.is_numeric() or column.drop_nulls().n_unique() <= _MOST_CODES


def safe_summary(
    table: pl.DataFrame, columns: Sequence[str], by: str | None, codes: Collection[str] = ()
) -> pl.DataFrame:
    """Return the `summary_table` of `people_shown`, with a null for each hidden value."""
    return pl.concat(
        _of_category(table, name, by)
        if name in codes or is_category(table[name])
        else _of_number(table, name, by)
        for name in columns
    )


def _of_category(table: pl.DataFrame, name: str, by: str | None) -> pl.DataFrame:
    masked = table.with_columns(hide_small_values(table, name, [by] if by else []))
    summary = summary_table(masked, name, by=by, categorical=name)
    value = pl.col("value")
    is_pool = pl.col("level").eq_missing(HIDDEN)
    has_hidden = (is_pool & (value > 0)).any().over("group")
    # The first group is everyone. Its cells would lack the people who are hidden in a group.
    is_total = (pl.col("group") == summary["group"][0]).fill_null(False) & (by is not None)
    return summary.with_columns(
        value=pl.when(~(has_hidden & ((value == 0) | is_total))).then(value)
    )


def _of_number(table: pl.DataFrame, name: str, by: str | None) -> pl.DataFrame:
    values = table[name].cast(pl.Float64).to_numpy()
    people = read_weights(table).people
    group = group_numbers(table, [by] if by else [])
    is_hidden = []
    for rows in members_of(group, int(group.max()) + 1):
        known = rows[~np.isnan(values[rows])]
        by_value = np.bincount(np.unique(values[known], return_inverse=True)[1], people[known])
        n_known = people[known].sum()
        # Where nearly all have one value, such as 0, the mean is the total of the few others.
        parts = [n_known, people[rows].sum() - n_known, n_known - by_value.max(initial=0)]
        is_hidden.append(bool(is_small(np.array(parts)).any()))
    summary = summary_table(table, name, by=by)
    is_hidden = [any(is_hidden)] * (by is not None) + is_hidden
    value = pl.col("value")
    is_count = pl.col("statistic").is_in(["n", "missing"])
    rounded = pl.when(is_count).then(value).otherwise(value.round_sig_figs(_DIGITS + 1))
    is_shown = ~pl.Series(is_hidden * (summary.height // len(is_hidden)))
    return summary.with_columns(value=pl.when(is_shown).then(rounded))


def coarse_curves(curves: pl.DataFrame) -> pl.DataFrame:
    """Return `Survival.curves` at round times, in steps that no small number of people make.

    A row has those at risk when its step begins, the events and the censored during it, and the
    estimate at its end. A curve stops before few would remain.
    """
    group = curves.columns[0]
    end = float(curves["time"].to_numpy().max(initial=0))
    if "censored" not in curves.columns or "events" not in curves.columns or end <= 0:
        raise SeqError("Under min_cell=, give the whole of Survival.curves, with all its columns.")
    unit = 10 ** np.floor(np.log10(end / _MOST_STEPS))
    step = next(unit * size for size in (1, 2, 5, 10) if end / (unit * size) <= _MOST_STEPS)
    rows = []
    for curve in curves.sort("time").partition_by(group):
        on_grid = curve.with_columns(time=(pl.col("time") / step).round(9).ceil() * step)
        exits = pl.col("events", "censored")
        steps = on_grid.group_by("time", maintain_order=True).agg(
            pl.col("at_risk").first(), exits.sum(), pl.col(group, *_ESTIMATES).last()
        )
        events = censored = 0.0
        for row in steps.iter_rows(named=True):
            events += row["events"]
            censored += row["censored"]
            remaining = row["at_risk"] - row["events"] - row["censored"]
            if not is_small(np.array([events, censored, remaining])).any():
                at_risk = remaining + events + censored
                rows.append(row | {"at_risk": at_risk, "events": events, "censored": censored})
                events = censored = 0.0
    if not rows:
        raise SeqError(
            f"No curve has a step of min_cell={min_cell()} people, so none can be shown. Merge "
            "groups."
        )
    names = [group, "time", "at_risk", "events", "censored", *_ESTIMATES]
    table = pl.DataFrame(rows, curves.select(names).schema)
    return table.sort(group, "time").with_columns(pl.col(_ESTIMATES).round(_DIGITS))
