"""The measures, written straight from their definitions. Sequences are text; `s` maps pairs."""

import itertools
import math
from fractions import Fraction


def edit(m, n, deletion, insertion, substitution):
    """The costs are functions of a cell (i, j), counted from 1."""
    cells = {(0, 0): 0}
    for i, j in itertools.product(range(m + 1), range(n + 1)):
        ways = [cells[i - 1, j] + deletion(i, j)] if i else []
        ways += [cells[i, j - 1] + insertion(i, j)] if j else []
        ways += [cells[i - 1, j - 1] + substitution(i, j)] if i and j else []
        cells[i, j] = min(ways, default=0)
    return cells[m, n]


def om(x, y, substitution, indel):
    return edit(
        len(x),
        len(y),
        lambda i, j: indel(x[i - 1]),
        lambda i, j: indel(y[j - 1]),
        lambda i, j: substitution(x[i - 1], y[j - 1]),
    )


def spells(x):
    return [(state, len(list(run))) for state, run in itertools.groupby(x)]


def lcs(x, y):
    return om(x, y, lambda a, b: 2 * (a != b), lambda a: 1)


def lcp(x, y):
    return len(x) + len(y) - 2 * max(k for k in range(len(x) + 1) if y.startswith(x[:k]))


def rlcp(x, y):
    return lcp(x[::-1], y[::-1])


def ham(x, y, s):
    return sum(s[pair] for pair in zip(x, y, strict=True))


def omspell(x, y, s, indel, expcost, tpow):
    def substitution(a, b):
        return (
            expcost * abs(a[1] - b[1]) if a[0] == b[0] else s[a[0], b[0]] + expcost * (a[1] + b[1])
        )

    x, y = ([(state, time**tpow - 1) for state, time in spells(z)] for z in (x, y))
    return om(x, y, substitution, lambda a: indel[a[0]] + expcost * a[1])


def omslen(x, y, s, indel, h, link):
    def substitution(a, b):
        return s[a[0], b[0]] * ((a[1] + b[1]) / 2 if link == "mean" else math.sqrt(a[1] * b[1]))

    x, y = ([(a, time**-h) for a, time in spells(z) for _ in range(time)] for z in (x, y))
    return om(x, y, substitution, lambda a: indel[a[0]] * a[1])


def omloc(x, y, s, expcost, context):
    dearest = max(s.values())
    constant = expcost * min(dearest, 2 * (expcost * dearest + context))

    def gap(state, other, k):
        around = [other[max(index, 1) - 1] for index in (k - 1, k)] if other else []
        return constant + context * sum(s[state, each] for each in around) / 2

    return edit(
        len(x),
        len(y),
        lambda i, j: gap(x[i - 1], y, j),
        lambda i, j: gap(y[j - 1], x, i),
        lambda i, j: s[x[i - 1], y[j - 1]],
    )


def twed(x, y, s, nu, h):
    return s[x[0], y[0]] + edit(
        len(x) - 1,
        len(y) - 1,
        lambda i, j: s[x[i], x[i - 1]] + nu + h,
        lambda i, j: s[y[j], y[j - 1]] + nu + h,
        lambda i, j: s[x[i], y[j]] + s[x[i - 1], y[j - 1]] + 2 * nu * abs(i - j),
    )


def omstran(x, y, s, indel, otto, transindel, previous, add_column):
    dearest = max(s.values())

    def tokens(z):
        padded = z[:1] + z + z[-1:]
        found = [padded[t + (not previous) : t + 3] for t in range(len(z))]
        return found if add_column else found[previous:-1]

    def step(token):
        pairs = list(itertools.pairwise(token))
        prices = [a != b if transindel == "constant" else s[a, b] / dearest for a, b in pairs]
        return (1 - otto) * max(indel.values()) / dearest * sum(prices) / len(prices)

    return om(
        tokens(x),
        tokens(y),
        lambda a, b: 0 if a == b else otto * s[a[-2], b[-2]] / dearest + step(a) + step(b),
        lambda a: otto * indel[a[-2]] / dearest + step(a),
    )


def shares(x, y, everyone, windows, chi2):
    square = 0
    for window in windows:
        cells = "".join(z[window] for z in everyone)
        for state in set(cells):
            one, other = (z[window].count(state) / (len(z[window]) or 1) for z in (x, y))
            square += (one - other) ** 2 / (cells.count(state) / len(cells) if chi2 else 1)
    return math.sqrt(square)


def subsequences(x, y, measure, kweights=None, tpow=1, prox=None):
    """List every pair of subsequences, and add them up as exact fractions."""

    def items(z):
        runs = [(state, 1) for state in z] if measure == "nms" else spells(z)
        return [(state, Fraction(time**tpow)) for state, time in runs]

    def value(a, b):
        pairs = list(zip(a, b, strict=True))
        match = math.prod(Fraction(prox[p, q]) if prox else p == q for (p, _), (q, _) in pairs)
        if not match or measure == "nms":
            return match
        if measure == "nmsmst":
            return sum(min(u, v) for (_, u), (_, v) in pairs)
        return match * sum(u for _, u in a) * sum(v for _, v in b)

    def product(a, b):
        return sum(
            Fraction(weight) * sum(value(*pair) for pair in itertools.product(*chosen))
            for length, weight in enumerate(kweights or [1] * len(a), start=1)
            for chosen in [[itertools.combinations(items(z), length) for z in (a, b)]]
        )

    return math.sqrt(product(x, x) + product(y, y) - 2 * product(x, y))
