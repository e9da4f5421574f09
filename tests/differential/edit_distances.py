"""The edit distances as textbook loops in float64, compiled so that long sequences are affordable.

Sequences are arrays of state numbers, `s` is the table of substitution costs, and `cell[i, j]` is
the distance between the first i and the first j positions.
"""

import numpy as np
from numba import njit


@njit
def om(x, y, s, indel):
    cell = np.zeros((len(x) + 1, len(y) + 1))
    cell[1:, 0] = np.cumsum(indel[x])
    cell[0, 1:] = np.cumsum(indel[y])
    for i in range(len(x)):
        for j in range(len(y)):
            cell[i + 1, j + 1] = min(
                cell[i, j] + s[x[i], y[j]],
                cell[i, j + 1] + indel[x[i]],
                cell[i + 1, j] + indel[y[j]],
            )
    return cell[-1, -1]


@njit
def from_tables(substitution, deletion, insertion):
    """The costs are given for each pair of positions, each position of x and each one of y."""
    cell = np.zeros((len(deletion) + 1, len(insertion) + 1))
    cell[1:, 0] = np.cumsum(deletion)
    cell[0, 1:] = np.cumsum(insertion)
    for i in range(len(deletion)):
        for j in range(len(insertion)):
            cell[i + 1, j + 1] = min(
                cell[i, j] + substitution[i, j],
                cell[i, j + 1] + deletion[i],
                cell[i + 1, j] + insertion[j],
            )
    return cell[-1, -1]


@njit
def omloc(x, y, s, expcost, context):
    constant = expcost * min(s.max(), 2 * (expcost * s.max() + context))
    cell = np.zeros((len(x) + 1, len(y) + 1))
    for i in range(len(x) + 1):
        for j in range(len(y) + 1):
            best = np.inf if i or j else 0.0
            if i:
                around = s[x[i - 1], y[max(j - 2, 0)]] + s[x[i - 1], y[max(j - 1, 0)]]
                best = min(best, cell[i - 1, j] + constant + context * around / 2)
            if j:
                around = s[y[j - 1], x[max(i - 2, 0)]] + s[y[j - 1], x[max(i - 1, 0)]]
                best = min(best, cell[i, j - 1] + constant + context * around / 2)
            if i and j:
                best = min(best, cell[i - 1, j - 1] + s[x[i - 1], y[j - 1]])
            cell[i, j] = best
    return cell[-1, -1]


def spells(x):
    starts = np.flatnonzero(np.diff(x, prepend=-1))
    return x[starts], np.diff(starts, append=len(x))


def multichannel(xs, ys, tables, indels, weights):
    """Each argument has an entry for each domain."""
    domains = list(zip(xs, ys, tables, indels, weights, strict=True))
    return from_tables(
        sum(weight * s[x][:, y] for x, y, s, _, weight in domains),
        sum(weight * indel[x] for x, _, _, indel, weight in domains),
        sum(weight * indel[y] for _, y, _, indel, weight in domains),
    )


def omslen(x, y, s, indel, h, link):
    u, v = (np.repeat(times ** -float(h), times) for _, times in (spells(x), spells(y)))
    shrinking = np.add.outer(u, v) / 2 if link == "mean" else np.outer(u**0.5, v**0.5)
    return from_tables(s[x][:, y] * shrinking, indel[x] * u, indel[y] * v)


def omspell(x, y, s, indel, expcost, tpow):
    (a, u), (b, v) = (
        (states, times ** float(tpow) - 1) for states, times in (spells(x), spells(y))
    )
    stretching = expcost * abs(np.subtract.outer(u, v))
    replacing = s[a][:, b] + expcost * np.add.outer(u, v)
    substitution = np.where(np.equal.outer(a, b), stretching, replacing)
    return from_tables(substitution, indel[a] + expcost * u, indel[b] + expcost * v)


def twed(x, y, s, nu, h):
    pairs = s[x][:, y]
    apart = abs(np.subtract.outer(np.arange(len(x) - 1), np.arange(len(y) - 1)))
    substitution = pairs[1:, 1:] + pairs[:-1, :-1] + 2 * nu * apart
    deletion, insertion = (s[z[1:], z[:-1]] + nu + h for z in (x, y))
    return pairs[0, 0] + from_tables(substitution, deletion, insertion)
