"""The definitions, written plainly and sharing no code with the package."""

import numpy as np
import polars as pl


def edit_distance(x, y, substitution, indel):
    row = np.cumsum([0.0, *map(indel, y)]).tolist()
    for a in x:
        above, row = row, [row[0] + indel(a)]
        for j, b in enumerate(y):
            row.append(
                min(above[j] + substitution(a, b), above[j + 1] + indel(a), row[j] + indel(b))
            )
    return row[-1]


def multichannel(domains, tables, indels, weights):
    """Each domain is a list of sequences of numbered states."""
    people = [list(zip(*own, strict=True)) for own in zip(*domains, strict=True)]

    def substitution(a, b):
        return sum(v * t[s][u] for v, t, s, u in zip(weights, tables, a, b, strict=True))

    def indel(a):
        return sum(v * c[s] for v, c, s in zip(weights, indels, a, strict=True))

    square = np.zeros((len(people), len(people)))
    for i, j in zip(*np.triu_indices(len(people), 1), strict=True):
        square[i, j] = square[j, i] = edit_distance(people[i], people[j], substitution, indel)
    return square


def correlations(squares, weights=None, method="pearson"):
    i, j = np.triu_indices(len(squares[0]), 1)
    pair_weight = np.ones(len(i)) if weights is None else weights[i] * weights[j]
    values = [square[i, j] for square in squares]
    if method == "spearman":
        values = [((v < v[:, None]) + (v == v[:, None]) / 2) @ pair_weight for v in values]
    covariance = np.cov(values, aweights=pair_weight)
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def r_squared(square, labels):
    def spread(members):
        return (square[np.ix_(members, members)] ** 2).sum() / (2 * members.sum())

    return 1 - sum(spread(labels == g) for g in set(labels)) / spread(labels == labels)


def random_domains(rng, n, n_states, lengths):
    """Sequences with spells of any length, for each size of alphabet in `n_states`."""
    lengths = rng.choice(lengths, n)

    def sequence(size, length):
        return np.repeat(rng.integers(size, size=length), rng.choice([1, 2, 15], length))[:length]

    return [[sequence(size, length).tolist() for length in lengths] for size in n_states]


def as_frame(domains, n_states):
    frame = pl.DataFrame(
        pl.Series(
            f"d{p}",
            [[str(state) for state in sequence] for sequence in sequences],
            dtype=pl.List(pl.Enum([str(state) for state in range(size)])),
        )
        for p, (sequences, size) in enumerate(zip(domains, n_states, strict=True))
    )
    return frame.seq.time_axis(start=1)


def random_lives(seed, n=30, n_states=(3, 2, 4), lengths=(6,)):
    """Independent domains d0, d1... with their OM columns."""
    domains = random_domains(np.random.default_rng(seed), n, n_states, lengths)
    frame = as_frame(domains, n_states)
    return frame.seq.om([f"d{p}" for p in range(len(n_states))])
