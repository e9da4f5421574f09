"""Clusters and statistics by their definitions, on a whole matrix in float64."""

import numpy as np
from scipy.stats import rankdata


def objective(d, weight, medoids):
    return weight @ d[medoids].min(axis=0)


def after_adding(d, weight, medoids):
    """The objective with each candidate beside these medoids."""
    return np.minimum(d, d[medoids].min(axis=0, initial=np.inf)) @ weight


def best_swap(d, weight, medoids):
    totals = np.array([after_adding(d, weight, np.delete(medoids, i)) for i in range(len(medoids))])
    leaving, entering = np.unravel_index(totals.argmin(), totals.shape)
    return totals.min(), [*np.delete(medoids, leaving), entering]


def pam(d, weight, k):
    medoids = []
    for _ in range(k):
        medoids.append(after_adding(d, weight, medoids).argmin())
    while True:
        total, swapped = best_swap(d, weight, medoids)
        if total >= objective(d, weight, medoids) * (1 - 1e-9):
            return medoids
        medoids = swapped


def pseudo_r2(d, weight, labels):
    members = (labels == np.unique(labels)[:, None]) * weight
    within = ((members @ d) * members).sum(axis=1) / members.sum(axis=1)
    return 1 - within.sum() / (weight @ d @ weight / weight.sum())


def silhouettes(d, weight, labels):
    is_member = labels == np.unique(labels)[:, None]
    totals = (is_member * weight) @ d
    sizes = (is_member @ weight)[:, None]
    a = (is_member * totals / (sizes - 1)).sum(axis=0)
    b = np.where(is_member, np.inf, totals / sizes).min(axis=0)
    return (b - a) / np.maximum(a, b)


def criteria(d, weight, partitions):
    """Yield each partition's criteria, from the weight of its pairs at each distinct distance."""
    values, position = np.unique(d.ravel(), return_inverse=True)
    pair_weight = np.outer(weight, weight).ravel()
    everyone = np.bincount(position, pair_weight)
    mean = everyone @ values / everyone.sum()
    variance = everyone @ (values - mean) ** 2 / everyone.sum()
    for labels in partitions:
        within = np.bincount(position, pair_weight * (labels[:, None] == labels).ravel())
        between = everyone - within
        concordant = between @ (within.cumsum() - within)
        discordant = within @ (between.cumsum() - between)
        tied = within @ between
        least, greatest = (
            np.diff(np.minimum(everyone[::step].cumsum(), within.sum()), prepend=0) @ values[::step]
            for step in (1, -1)
        )
        share = between.sum() / everyone.sum()
        gap = between @ values / between.sum() - within @ values / within.sum()
        yield {
            "point_biserial": gap * np.sqrt(share * (1 - share) / variance),
            "hubert_gamma": (concordant - discordant) / (concordant + discordant),
            "hubert_somers": (concordant - discordant) / (concordant + discordant + tied / 2),
            "hubert_c": (within @ values - least) / (greatest - least),
            "silhouette": np.average(silhouettes(d, weight, labels), weights=weight),
            "pseudo_r2": pseudo_r2(d, weight, labels),
            "pseudo_r2_sq": pseudo_r2(d**2, weight, labels),
        }


def flags(d, labels, neighbors=5):
    to_cluster, to_medoid, to_neighbor = np.empty((3, len(d)))
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for members in clusters:
        own = d[np.ix_(members, members)]
        to_cluster[members] = own.sum(axis=1) / (len(members) - 1)
        to_medoid[members] = own[own.sum(axis=1).argmin()]
        to_neighbor[members] = np.partition(own, neighbors)[:, neighbors]
    radius = np.quantile(to_neighbor, 0.95) * (1 + 1e-7)
    is_reached = ((d <= radius) & (labels[:, None] == labels) & (to_neighbor <= radius)).any(axis=1)
    return {
        "mean_distance": to_cluster,
        "medoid_distance": to_medoid,
        "neighbor_distance": to_neighbor,
        "far_from_cluster": to_cluster > 1.5 * to_cluster.mean(),
        "far_from_medoid": to_medoid > 1.5 * to_medoid.mean(),
        "noise": ~is_reached,
    }


def mantel(first, second, method):
    is_pair = np.triu(np.ones(first.shape, dtype=bool), 1)
    pairs = [first[is_pair], second[is_pair]]
    return np.corrcoef(rankdata(pairs, axis=1) if method == "spearman" else pairs)[0, 1]
