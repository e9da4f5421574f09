"""The F ratios of an analysis of variance. What is undefined is NaN, until `finite` nulls it."""

import numpy as np
import polars as pl

from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers


def quotient(numerator: Array | float, denominator: Array | float) -> Floats:
    """Divide, giving NaN where the denominator is not above 0."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))


def f_ratio(
    explained: Array, df: Array | float, residual: Array, residual_df: Array | float
) -> Floats:
    """Return a ratio of mean squares, which is infinite if the residual is mere rounding."""
    noise = SUM_TIE * np.abs(explained + residual)
    is_perfect = (np.abs(residual) <= noise) & (explained > noise) & (residual_df > 0)
    ratio = quotient(quotient(explained, df), quotient(residual, residual_df))
    return np.where(is_perfect, np.inf, ratio)


def between_statistics(within: Floats, sizes: Floats, total: Floats | float) -> Floats:
    """Return pseudo F, Brown and Forsythe's F, and R², stacked on the last axis.

    That axis of the arguments holds each group's sum of squares SSᵢ and weight Wᵢ. With B the
    total less Σ SSᵢ, F is (B / (k - 1)) / (Σ SSᵢ / (W - k)), and Brown and Forsythe's is
    B / Σ (1 - Wᵢ / W) SSᵢ / Wᵢ (Studer et al. 2011).
    """
    k = np.count_nonzero(sizes, axis=-1)
    weight = sizes.sum(axis=-1)
    residual = within.sum(axis=-1)
    residual_df = np.where(weight > k * (1 + SUM_TIE), weight - k, 0)
    between = np.where(k > 1, total - residual, np.nan)
    spread = np.nansum((1 - sizes / weight[..., None]) * quotient(within, sizes), axis=-1)
    pseudo_f = f_ratio(between, k - 1, residual, residual_df)
    brown_forsythe = f_ratio(between, 1, spread, residual_df > 0)
    return np.stack([pseudo_f, brown_forsythe, quotient(between, total)], axis=-1)


def dispersion_statistics(to_center: Floats, weight: Floats, codes: Integers) -> Floats:
    """Return Levene's and Bartlett's statistics, from the distances to the groups' centres.

    Levene's is the F of those distances. Their mean in a group is its discrepancy, which takes the
    place of the variance in Bartlett's (Studer et al. 2011).
    """
    sizes = np.bincount(codes, weight)
    means = quotient(np.bincount(codes, weight * to_center), sizes)
    residual = np.asarray(weight @ (to_center - means[codes]) ** 2)
    means = means[sizes > 0]
    sizes = sizes[sizes > 0]
    k = len(sizes)
    residual_df = sizes.sum() - k
    between = np.asarray(sizes @ (means - sizes @ means / sizes.sum()) ** 2)
    varies = between + residual > SUM_TIE * (weight @ to_center**2)
    levene = f_ratio(between, k - 1, residual, residual_df) if varies and k > 1 else np.nan
    if k < 2 or (means <= 0).any() or (sizes <= 1).any():
        return np.array([levene, np.nan])
    df = sizes - 1
    log_ratio = residual_df * np.log(df @ means / residual_df) - df @ np.log(means)
    correction = 1 + ((1 / df).sum() - 1 / residual_df) / (3 * (k - 1))
    return np.array([levene, log_ratio / correction])


def finite(table: pl.DataFrame) -> pl.DataFrame:
    """Make what is undefined or infinite null."""
    floats = pl.selectors.float().as_expr()
    return table.with_columns(pl.when(floats.is_finite()).then(floats))
