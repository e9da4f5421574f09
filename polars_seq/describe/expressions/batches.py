"""From a formula on a batch of sequences to an expression."""

from collections.abc import Callable

import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.typing import Array
from polars_seq.describe.profile import Profile
from polars_seq.describe.timelines import MISSING_CHOICES


def indicator(
    sequence: pl.Expr,
    formula: Callable[[Profile], Array | pl.Series],
    missing: str,
    dtype: pl.DataType | type[pl.DataType] = pl.Float64,
    *,
    by_row: bool = True,
) -> pl.Expr:
    """Apply a formula to batches of rows or, unless it works `by_row`, to the whole column."""
    check_arguments(sequence, missing)

    def compute(column: pl.Series) -> pl.Series:
        profile = Profile(column, missing)
        return profile.result(formula(profile))

    return sequence.map_batches(compute, dtype, is_elementwise=by_row)


def check_arguments(sequence: pl.Expr, missing: str) -> None:
    """Refuse what can be refused before any data are seen."""
    check_choice("missing", missing, MISSING_CHOICES)
    if not isinstance(sequence, pl.Expr):
        raise SeqError(
            f"Expected an expression such as pl.col('work'), not {type(sequence).__name__}."
        )
