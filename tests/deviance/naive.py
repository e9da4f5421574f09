"""The paper's criteria on a full matrix, a row at a time."""

import numpy as np


def naive_flags(d, labels, weight=None, neighbors=5, quantile=0.95, threshold=1.5):
    n, labels = len(d), np.asarray(labels)
    weight = np.ones(n) if weight is None else np.asarray(weight, dtype=float)
    a, m, nn = np.full((3, n), np.nan)
    for i in range(n):
        own = [j for j in range(n) if labels[j] == labels[i]]
        others = [j for j in own if j != i]
        if weight[others].sum() > 0:
            a[i] = np.average(d[i, others], weights=weight[others])
        if candidates := [j for j in own if weight[j] > 0]:
            m[i] = d[i, min(candidates, key=lambda j: round(d[j, own] @ weight[own], 7))]
        if len(others) >= neighbors:
            nn[i] = sorted(d[i, others])[neighbors - 1]

    def far(values):
        known = ~np.isnan(values)
        if not weight[known].sum():
            return np.zeros(n, dtype=bool)
        return values > threshold * np.average(values[known], weights=weight[known]) + 1e-9

    radius = np.nan if np.isnan(nn).all() else np.nanquantile(nn, quantile) + 1e-9
    core = nn <= radius
    reached = ((d <= radius) & (labels[:, None] == labels) & core).any(axis=1)
    return {
        "mean_distance": a,
        "medoid_distance": m,
        "neighbor_distance": nn,
        "density": np.where(core, "core", np.where(reached, "border", "noise")),
        "far_from_cluster": far(a),
        "far_from_medoid": far(m),
        "noise": ~reached,
        "deviant": far(a) | far(m) | ~reached,
    }
