"""How sharp and how compact soft clusters are."""

import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.fuzzy_clara import mean_cost
from polars_seq.clustering.soft.shares import check_exponent, check_noise, with_noise
from polars_seq.core.errors import SeqError
from polars_seq.core.ties import first_greatest
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.stats.cases import load_cases


def soft_quality(
    frame: AnyFrame,
    membership: str = "membership",
    *,
    m: float = 1.5,
    noise: float | None = None,
    distance: str | None = None,
) -> pl.DataFrame:
    """Return one row of criteria of soft clusters, to compare numbers of clusters.

    Returns ``k, n, weight``; Dunn's coefficient ``dunn`` and ``dunn_normalised``, which is 0 if
    all memberships are equal and 1 for a partition; and, with each cluster's highest member as
    its medoid, ``mean_distance`` (the objective of `fuzzy_clara`), ``xie_beni`` (that over the
    least distance between medoids) and ``medoid_silhouette``.

    Parameters
    ----------
    membership
        The start of the names of the membership columns.
    m, noise
        Those that the clusters were made with.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.fuzzy_clara(3)
    >>> careers.seq.soft_quality()["dunn_normalised"].is_between(0, 1).item()
    True
    """
    m = check_exponent(m)
    noise = check_noise(noise)
    columns = membership_columns(frame, membership)
    if columns.has_noise != (noise is not None):
        raise SeqError(
            f"Give noise=, the noise cluster's distance, if and only if the frame has "
            f"'{membership}_noise'."
        )
    if columns.k < 2:
        raise SeqError("The criteria compare clusters, but there is only one. Choose a larger k.")
    cases = load_cases(frame, distance, groups=columns.names).counted()
    shares = np.empty((len(columns.names), len(cases)))
    shares[:, cases.unit] = columns.read(cases.table)[:, cases.rows]
    real = shares[: columns.k]
    medoids = np.array([first_greatest(each) for each in real])
    distances = with_noise(cases.view.block(medoids), noise)
    objective = mean_cost(shares, distances, cases.weight, m)
    separation = distances[:, medoids][np.triu_indices(columns.k, 1)].min()
    dunn = float(np.average((shares**2).sum(axis=0), weights=cases.weight))
    criteria = {
        "n": cases.n,
        "weight": float(cases.weight.sum()),
        "dunn": dunn,
        "dunn_normalised": (len(shares) * dunn - 1) / (len(shares) - 1),
        "mean_distance": objective,
        "xie_beni": objective / separation if separation else None,
        "medoid_silhouette": _medoid_silhouette(real, distances[: columns.k], cases.weight),
    }
    schema = {"k": pl.Int64} | dict.fromkeys(criteria, pl.Float64)
    return pl.DataFrame([{"k": columns.k} | criteria], schema)


def highest_and_margin(shares: Floats) -> tuple[Floats, Floats]:
    """Return each person's highest membership, and its lead over their second."""
    ordered = np.sort(shares, axis=0)
    return ordered[-1], ordered[-1] - (ordered[-2] if len(shares) > 1 else 0)


def _medoid_silhouette(shares: Floats, distances: Floats, weight: Floats) -> float | None:
    """Average 1 - nearest / second nearest medoid, weighting people by their margin too."""
    nearest, second = np.sort(distances, axis=0)[:2]
    ratios = np.divide(nearest, second, out=np.ones(len(second)), where=second > 0)
    counts = weight * highest_and_margin(shares)[1]
    return float(np.average(1 - ratios, weights=counts)) if counts.any() else None
