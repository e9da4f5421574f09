"""The silhouettes of the data beside those of the replicates, allowing for the search over k."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_seq.clustering.judging.evidence import TIES_MATTER
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Floats, Integers
from polars_seq.stats.cluster_sums import ClusterSums
from polars_seq.stats.f_ratios import quotient

_FEWEST_BEFORE_STOPPING = 19
_HOPELESS = 0.1


def widths_of(partitions: Sequence[ClusterSums], floor: float) -> Floats:
    """Return the average silhouette width of each partition, and below it the untied width."""
    return np.array([[_width(sums), _width(_untied(sums, floor))] for sums in partitions]).T


def _untied(sums: ClusterSums, floor: float) -> ClusterSums:
    """Raise each person's mean distance to the others in their cluster to at least `floor`."""
    others = sums.sizes[sums.codes, None] - 1
    return replace(sums, own=np.maximum(sums.own, floor * others))


def _width(sums: ClusterSums) -> float:
    """Average the silhouettes. Like a lone member's, one that is undefined counts as 0."""
    widths = sums.silhouettes()
    return float(np.where(np.isnan(widths), 0, widths) @ sums.weight / sums.weight.sum())


def compared(observed: Floats, simulated: Floats) -> pl.DataFrame:
    """Set the data beside the replicates. Both have the plain widths, and then the untied."""
    plain = simulated[:, 0]
    mean = plain.mean(axis=0)
    sd = plain.std(axis=0, ddof=1)
    sd[sd <= SUM_TIE] = 0
    low, high = np.quantile(plain, [0.025, 0.975], axis=0)
    maxima = np.nan_to_num(quotient(plain - mean, sd)).max(axis=1)
    max_t_low, max_t_high = np.quantile(maxima, [0.025, 0.975])
    n = len(plain)
    p_plain = (1 + exceedances(observed[0], plain)) / (n + 1)
    p_untied = (1 + exceedances(observed[1], simulated[:, 1])) / (n + 1)
    has_ties = observed[0] - observed[1] >= TIES_MATTER
    columns = {
        "silhouette": observed[0],
        "null_mean": mean,
        "null_sd": sd,
        "z": quotient(observed[0] - mean, sd),
        "p_value": np.where(has_ties, np.maximum(p_plain, p_untied), p_plain),
        "null_low": low,
        "null_high": high,
        "max_t_low": np.full(len(mean), max_t_low),
        "max_t_high": np.full(len(mean), max_t_high),
        "silhouette_untied": observed[1],
        "p_plain": p_plain,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def exceedances(observed: Floats, simulated: Floats) -> Integers:
    """Count the replicates whose largest standardised width reaches each of the data's (max-T).

    The mean and SD include the data. Under the null the data are then one more replicate, and the
    test is exact. Left out, they alone would lie outside their own mean and SD, and win too often.
    """
    widths = np.vstack([observed, simulated])
    sd = widths.std(axis=0)
    standardised = (widths - widths.mean(axis=0)) / np.where(sd > SUM_TIE, sd, np.inf)
    maxima = standardised[1:].max(axis=1)
    return np.asarray((maxima[:, None] >= standardised[0] - SUM_TIE).sum(axis=0))


def is_hopeless(observed: Floats, simulated: Floats, n_replicates: int) -> bool:
    """Tell whether so many replicates reach the data that all of them would give p above 0.1.

    This is the rule of Besag and Clifford (1991). A p-value of 0.1 or less always rests on all the
    replicates, so stopping cannot add a false rejection.
    """
    if len(simulated) < _FEWEST_BEFORE_STOPPING:
        return False
    return bool(exceedances(observed, simulated).min() >= _HOPELESS * (n_replicates + 1))
