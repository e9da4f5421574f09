"""Which conclusions change when the deviant cases are left out."""

from __future__ import annotations

import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame

_KEYS = ["sample", "outcome", "term"]


def read_estimates(frame: AnyFrame, columns: list[str]) -> pl.DataFrame:
    """Read the keys and some columns of a regression's table, refusing any other frame."""
    if absent := [name for name in [*_KEYS, *columns] if name not in schema_of(frame)]:
        raise SeqError(
            f"The frame has no {listing(absent)}. Use the table that multinomial(), "
            "regression_sensitivity() or marginal_effects() returns."
        )
    table = read_columns(frame, [*_KEYS, *columns])
    if table.is_empty():
        raise SeqError("The table of estimates has no row. Keep at least one term.")
    if table.select(_KEYS).is_duplicated().any():
        raise SeqError(
            "The table has a term twice for one sample and outcome. To compare several models, "
            "give each its own name in the column 'sample'."
        )
    return table


def coefficient_changes(frame: AnyFrame, *, alpha: float = 0.05) -> pl.DataFrame:
    """Set each estimate of `regression_sensitivity` beside that from all cases.

    Returns ``sample, outcome, term, estimate_all, estimate, shift``; ``shift_in_errors``, in
    standard errors of the full sample; ``p_value_all, p_value``; the Booleans ``changes_sign``
    and ``changes_significance``; and ``change`` in words, which is null if nothing changes.
    A table of `marginal_effects` works too.

    Parameters
    ----------
    alpha
        The level of significance.

    Examples
    --------
    >>> keys = {"sample": ["all", "without_noise"], "outcome": 2, "term": "sex=m"}
    >>> numbers = {"estimate": [0.1, 0.5], "std_error": 0.2, "p_value": [0.62, 0.01]}
    >>> table = pl.DataFrame(keys | numbers)
    >>> table.seq.coefficient_changes()["change"].to_list()
    ['becomes significant']
    """
    alpha = real_number("alpha", alpha, maximum=1.0, positive=True)
    table = read_estimates(frame, ["estimate", "std_error", "p_value"])
    is_all = pl.col("sample") == "all"
    full = table.filter(is_all).drop("sample")
    reduced = table.filter(~is_all)
    if full.is_empty() or reduced.is_empty():
        raise SeqError(
            "There is nothing to compare: the table needs the sample 'all' and another. "
            "Use regression_sensitivity(), or marginal_effects(sensitivity=True)."
        )
    before = pl.col("estimate_all")
    after = pl.col("estimate")
    was_significant = pl.col("p_value_all") < alpha
    is_significant = pl.col("p_value") < alpha
    flips = (before * after < 0).fill_null(False)
    in_words = pl.concat_list(
        pl.when(flips).then(pl.lit("changes sign")),
        pl.when(is_significant & ~was_significant).then(pl.lit("becomes significant")),
        pl.when(was_significant & ~is_significant).then(pl.lit("is no longer significant")),
        pl.when(before.is_not_null() & after.is_null()).then(pl.lit("is no longer estimable")),
    )
    paired = reduced.join(full, on=["outcome", "term"], suffix="_all", maintain_order="left")
    return paired.select(
        *_KEYS,
        before,
        after,
        (after - before).alias("shift"),
        ((after - before) / pl.col("std_error_all")).fill_nan(None).alias("shift_in_errors"),
        "p_value_all",
        "p_value",
        changes_sign=flips,
        changes_significance=(was_significant != is_significant).fill_null(False),
        change=in_words.list.join(" and ").replace("", None),
    )
