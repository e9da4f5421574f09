"""Running an analysis on each imputation of a stack, and combining the results."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.columns.stacks import each_imputation, n_imputations
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import Floats

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# A permutation test can give p = 1, whose normal score is infinite.
_P_VALUES = (1e-300, 0.9995)


def pooled_by(
    combine: Callable[[list[Any], Mapping[str, Any]], Any],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a method run on each imputation; `combine` gets the results and the call's arguments."""

    def decorate(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(method)
        def pooled(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            call = inspect.signature(method).bind(*arguments, **options)
            frame = call.arguments["frame"]
            schema_of(frame)
            if n_imputations(frame) == 1:
                return method(*arguments, **options)
            call.apply_defaults()
            results = []
            for completed in each_imputation(frame):
                call.arguments["frame"] = completed
                results.append(method(*call.args, **call.kwargs))
            combined: Result = combine(results, call.arguments)
            return combined

        return pooled

    return decorate


def rubins_rules(within: Floats, between: Floats, freedom: Floats, m: int) -> tuple[Floats, Floats]:
    """Return the error of a mean of m estimates, and its degrees of freedom.

    `within` is their mean squared error, `between` their variance, and `freedom` that of complete
    data. With γ the share of the variance that is due to the gaps, Barnard and Rubin's rule is
    1/df = γ²/(m - 1) + (ν + 3)/((ν + 1) ν (1 - γ)).
    """
    total = within + (1 + 1 / m) * between
    with np.errstate(all="ignore"):
        missing = np.where(total > 0, 1 - within / total, 0.0)
        of_sample = (1 + 2 / (freedom + 1)) / (freedom * (1 - missing))
        return np.sqrt(total), 1 / (missing**2 / (m - 1) + of_sample)


def pooled_p_values(p_values: Floats) -> Floats:
    """Combine imputations (rows) by Rubin's rules on normal scores, as Licht and Rubin propose."""
    if len(p_values) == 1:
        return np.asarray(p_values[0])
    scores = -special.ndtri(p_values.clip(*_P_VALUES))
    ones = np.ones(scores.shape[1])
    error, freedom = rubins_rules(ones, scores.var(axis=0, ddof=1), ones * np.inf, len(scores))
    pooled = special.stdtr(freedom, -scores.mean(axis=0) / error)
    return np.asarray(np.where((p_values == p_values[0]).all(axis=0), p_values[0], pooled))


def pooled_tests(tables: list[pl.DataFrame], _: Mapping[str, Any]) -> pl.DataFrame:
    """Average each imputation's statistics, and combine its p-values."""
    labels = [table.select(~pl.selectors.numeric() - pl.selectors.boolean()) for table in tables]
    if any(not each.equals(labels[0]) for each in labels):
        raise SeqError(
            "The imputations have different groups or terms, so their tests cannot be pooled. "
            "Merge the categories that some of them lack."
        )
    pooled = tables[0]
    for name in pooled.select(pl.selectors.numeric()).columns:
        if all(table[name].equals(pooled[name]) for table in tables):
            continue
        values = np.array([table[name].cast(pl.Float64).to_numpy() for table in tables])
        column = pooled_p_values(values) if "p_value" in name else values.mean(axis=0)
        pooled = pooled.with_columns(pl.Series(name, column, nan_to_null=True))
    return pooled
