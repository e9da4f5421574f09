"""The kinds of model, which one an outcome calls for, and the logit's probabilities."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.typing import Array, Floats
from polars_seq.regressions.formula import Factor

Family = Literal["multinomial", "binomial", "gaussian"]
_MOST_GUESSED_CATEGORIES = 30


def choose_family(
    family: Family | None, outcome: Factor, column: pl.Series, *, on_cluster: bool
) -> Family:
    """Check the family that was asked for, or else choose one for an outcome of numbers."""
    if family is not None:
        check_choice("family", family, get_args(Family))
        if family == "gaussian" and not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise SeqError(
                f"family='gaussian' needs numbers, but {column.name!r} has type {column.dtype}. "
                "Cast it, or use family='multinomial'."
            )
        if family != "gaussian" and outcome.is_transformed:
            raise SeqError(f"The outcome {outcome.label} is a number. Use family='gaussian'.")
        return family
    if outcome.is_transformed:
        return "gaussian"
    values = column.cast(pl.Float64).drop_nans().drop_nulls().unique().sort()
    if values.head(3).to_list() == [0.0, 1.0]:
        return "binomial"
    if on_cluster or not column.dtype.is_integer():
        return "gaussian"
    if len(values) > _MOST_GUESSED_CATEGORIES:
        raise SeqError(
            f"The outcome {column.name!r} has {len(values):,} whole numbers, which may be "
            "amounts or categories. Pass family='gaussian' or family='multinomial'."
        )
    return "multinomial"


def log_probabilities(
    coefficients: Floats, matrix: Floats, possible: Array | None = None
) -> Floats:
    """Return log p_j = x·b_j - log Σ_k exp(x·b_k), as outcomes by patterns, with b_0 = 0.

    Cells that are not `possible` get probability 0.
    """
    linear = np.zeros((len(coefficients) + 1, matrix.shape[1]))
    np.matmul(coefficients, matrix, out=linear[1:])
    if possible is not None:
        linear[~possible] = -1e300  # Finite, so that a share of 0 times it is 0.
    linear -= linear.max(axis=0)
    linear -= np.log(np.exp(linear).sum(axis=0))
    return linear
