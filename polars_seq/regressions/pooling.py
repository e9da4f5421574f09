"""Tables of estimates from each imputation, pooled by Rubin's rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from polars_seq.regressions.estimates import Estimates, Scale
from polars_seq.stats.pooling import rubins_rules

_SIZES = ("n", "weight", "n_missing")
# Estimates are of one quantity only if they are set against the same levels.
_COMPARED_WITH = ("base", "reference")
_RATIOS = ("odds_ratio", "rate_ratio", "hazard_ratio")


def pooled_estimates(
    tables: list[pl.DataFrame], arguments: Mapping[str, Any], scale: Scale = "linear"
) -> pl.DataFrame:
    """Return the same table for all the imputations. What one cannot estimate is not estimable."""
    columns = tables[0].columns
    keys = [*columns[: columns.index("estimate")], *(c for c in _COMPARED_WITH if c in columns)]
    m = len(tables)
    each = pl.concat(tables, how="diagonal_relaxed").with_columns(pl.col("df").fill_null(np.inf))
    found = each.group_by(pl.selectors.by_name(keys), maintain_order=True).agg(
        pl.col("estimate", "df", *_SIZES).mean(),
        pl.col("estimable").sum() == m,
        # Two columns that `Estimates.table` writes anew hold the variances meanwhile.
        conf_low=pl.col("std_error").fill_null(np.nan).pow(2).mean(),
        conf_high=pl.col("estimate").var(),
    )
    estimate, within, between, freedom = (
        found[name].to_numpy() for name in ("estimate", "conf_low", "conf_high", "df")
    )
    error, freedom = rubins_rules(within, between, freedom, m)
    named = found.select(pl.selectors.by_name(keys))
    pooled = Estimates(named, estimate, error, freedom, found["estimable"].to_numpy(), 0, 0, 0)
    table = pooled.table(arguments["confidence"], scale).with_columns(found.select(_SIZES))
    for name in set(_RATIOS) & set(columns[len(keys) :]):
        table = table.with_columns(**ratios(name))
    return table.select(pl.selectors.by_name(columns))


def pooled_curves(curves: list[pl.DataFrame], arguments: Mapping[str, Any]) -> pl.DataFrame:
    """Pool Kaplan–Meier curves at each time at which anyone leaves a group in any imputation."""
    group = pl.selectors.by_name(curves[0].columns[0])
    keys = [curves[0].columns[0], "time"]
    steps = pl.concat(curves).select(group, "time").unique().sort(group, "time")
    counts = ["at_risk", "events", "censored"]
    is_step = pl.col("estimate").is_not_null()
    aligned = [
        steps.join(curve, on=keys, how="left", maintain_order="left").with_columns(
            pl.col("events", "censored").fill_null(0),
            pl.col("at_risk").backward_fill().over(group).fill_null(0),
            pl.col("estimate").forward_fill().over(group).fill_null(1),
            pl.when(is_step)
            .then(pl.col("std_error").fill_null(np.nan))
            .forward_fill()
            .over(group)
            .fill_null(0),
            pl.col("df", *_SIZES).max().over(group),
            estimable=pl.col("n").max().over(group).is_not_null(),
        )
        for curve in curves
    ]
    pooled = pooled_estimates([each.drop(counts) for each in aligned], arguments, "log")
    means = {name: np.mean([each[name].to_numpy() for each in aligned], axis=0) for name in counts}
    pooled = pooled.with_columns(pl.col("conf_high").clip(upper_bound=1.0), **means)
    return pooled.select(pl.selectors.by_name(curves[0].columns))


def ratios(name: str) -> dict[str, pl.Expr]:
    """Return the columns of a ratio and its interval, from estimates of its logarithm."""
    columns = {name: "estimate", f"{name}_low": "conf_low", f"{name}_high": "conf_high"}
    return {ratio: pl.col(column).exp() for ratio, column in columns.items()}
