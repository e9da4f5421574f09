"""Flagging the cases that deviate from their cluster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import get_args

import polars as pl

from polars_seq.clustering.judging.missingness import warn_if_following_missingness
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import one_column, schema_of
from polars_seq.core.typing import AnyFrame, Array, Frame
from polars_seq.deviance.baselines import Baseline
from polars_seq.deviance.criteria import (
    DENSITIES,
    NOISE,
    Criteria,
    Density,
    Threshold,
    split_by_weight,
)
from polars_seq.stats.cases import Cases, load_cases

MEASURES = ("mean_distance", "medoid_distance", "neighbor_distance", "density")
FLAGS = ("far_from_cluster", "far_from_medoid", "noise", "deviant")


@dataclass(frozen=True)
class Rule:
    """The checked settings of the three criteria."""

    mean: Threshold
    medoid: Threshold
    neighbors: int
    quantile: float
    baseline: Baseline

    @classmethod
    def of(
        cls,
        mean: float | str,
        medoid: float | str,
        neighbors: int,
        quantile: float,
        baseline: Baseline = "auto",
    ) -> Rule:
        check_choice("baseline", baseline, get_args(Baseline))
        return cls(
            Threshold.of("mean_threshold", mean),
            Threshold.of("medoid_threshold", medoid),
            whole_number("neighbors", neighbors),
            real_number("quantile", quantile, maximum=1),
            baseline,
        )

    def apply(self, criteria: Criteria) -> tuple[list[Array], Density]:
        """Return the units' `FLAGS`, and their density."""
        from_cluster, _ = criteria.far(criteria.mean_distance, self.mean, self.baseline)
        from_medoid, _ = criteria.far(criteria.medoid_distance, self.medoid, self.baseline)
        density = criteria.density(self.neighbors, self.quantile, self.baseline)
        noise = density.codes == NOISE
        return [from_cluster, from_medoid, noise, from_cluster | from_medoid | noise], density


def flag_deviant(
    frame: Frame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
    baseline: Baseline = "auto",
    prefix: str = "",
    overwrite: bool = False,
) -> Frame:
    """Flag the cases that are unlike their cluster, by Piccarreta and Struffolino's criteria.

    Adds ``mean_distance`` (to the cluster's other members), ``medoid_distance``,
    ``neighbor_distance``, ``density`` (core, border or noise), and the Booleans
    ``far_from_cluster``, ``far_from_medoid``, ``noise`` and ``deviant`` (any of the three).

    Parameters
    ----------
    cluster
        Any column that partitions the rows.
    mean_threshold, medoid_threshold
        A case is far if its distance is above this multiple of the mean over all cases, or above
        a percentile of all the cases' distances, written as ``"p95"``.
    neighbors, quantile
        The radius is this quantile of everyone's distance to the `neighbors`-th nearest other
        member. A case is core if its own is at most the radius, border if it is within the radius
        of a core case of its cluster, and otherwise noise.
    baseline
        Whom the means, percentiles and radius come from. ``"all"`` is the paper's rule, and
        ``"cluster"`` takes each cluster's own members. ``"auto"`` is ``"all"``, unless over a
        quarter of the weight is exact copies of medoids, which pull the cut-offs towards 0. Then
        the copies in other clusters count for less, and from a half for nothing; and copies never
        count for more than the other cases together.
    prefix
        Starts the name of each new column, to keep several sets of flags.

    Notes
    -----
    Sampling weights enter the means and the medoid, while neighbours and percentiles count rows.
    In a cluster of at most `neighbors` people, ``neighbor_distance`` is null and all are noise.
    In a stack from `impute`, cases are judged within their own imputation.

    Examples
    --------
    >>> people = pl.DataFrame({"x": [0, 1, 1, 2, 2, 3, 20], "cluster": 1})
    >>> gaps = abs(people["x"].to_numpy()[:, None] - people["x"].to_numpy())
    >>> people.seq.with_matrix(gaps).seq.flag_deviant().filter("deviant")["x"].to_list()
    [20]
    """
    rule = Rule.of(mean_threshold, medoid_threshold, neighbors, quantile, baseline)
    names = prefixed(prefix, [*MEASURES, *FLAGS])
    check_free(frame, names, overwrite=overwrite, naming="prefix=")
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, groups=[cluster])
    if needed := [name for name in names if name in cases.inputs]:
        raise SeqError(f"The flags would replace their own input {listing(needed)}. Set a prefix.")
    columns = cases.in_each_imputation(partial(_judged, rule, cluster, names))
    return add_columns(frame, columns, inputs=cases.inputs, overwrite=overwrite)


def _judged(rule: Rule, cluster: str, names: list[str], cases: Cases) -> list[pl.Series]:
    cases = split_by_weight(cases)
    criteria = Criteria(cases, cluster, rule.neighbors)
    flags, density = rule.apply(criteria)
    warn_if_following_missingness(cases, flags[-1].astype(int), "The flags of deviant cases")
    labels = pl.Series(density.codes).cat.to(pl.Enum(DENSITIES))
    distances = [criteria.mean_distance, criteria.medoid_distance, density.neighbor_distance]
    results = chain(map(pl.Series, distances), [labels], map(pl.Series, flags))
    return list(map(cases.per_unit, names, results))


def prefixed(prefix: str, names: Iterable[str]) -> list[str]:
    """Return the names of result columns under a prefix."""
    if not isinstance(prefix, str):
        raise SeqError(f"prefix must be text, such as 'strict_', not {prefix!r}.")
    return [prefix + name for name in names]


def flag_columns(frame: AnyFrame, prefix: str, names: Sequence[str] = FLAGS) -> list[str]:
    """Return the prefixed names of columns from `flag_deviant`, which the frame must have."""
    schema = schema_of(frame)
    columns = prefixed(prefix, names)
    if absent := [column for column in columns if column not in schema]:
        raise SeqError(
            f"The frame has no column {listing(absent)}. Call flag_deviant() first, and pass the "
            "same prefix= here."
        )
    for name, column in zip(names, columns, strict=True):
        if name in FLAGS and schema[column] != pl.Boolean:
            raise SeqError(
                f"Column {column!r} has type {schema[column]}, but a flag is Boolean. Cast it, or "
                "call flag_deviant() again."
            )
    return columns
