"""Sequences whose structure is known. Each generator returns codes, as people by periods."""

import itertools

import numpy as np
import polars as pl

import polars_seq  # noqa: F401

STATES = "ABCDEFGH"
MISSING = -1


def independent(generator, n, periods=36, n_states=4):
    """Every state is drawn anew."""
    return generator.integers(n_states, size=(n, periods))


def chain(generator, n, periods=36, n_states=4, stay=0.97):
    """One Markov chain, which moves to any other state with equal chances."""
    steps = generator.integers(1, n_states, size=(n, periods)) * (
        generator.random((n, periods)) > stay
    )
    steps[:, 0] = generator.integers(n_states, size=n)
    return steps.cumsum(axis=1) % n_states


def one_change(times, periods=36):
    """State A until each person's time, and then B."""
    return (np.arange(periods) >= np.asarray(times)[:, None]).astype(np.int64)


def spells(generator, n, order, changes=(12, 24), sd=3.0, periods=36):
    """One type: spells in a fixed order, which change at normally distributed times."""
    times = np.sort(generator.normal(changes, sd, size=(n, len(changes))).round(), axis=1)
    return np.asarray(order)[(np.arange(periods)[:, None] >= times[:, None, :]).sum(axis=2)]


def type_orders(generator, k, n_states=4):
    """Draw k orders of three spells, any two of which differ in at least two spells."""
    orders = list(itertools.permutations(range(n_states), 3))
    while True:
        chosen = []
        for order in generator.permutation(orders):
            if all((order != other).sum() >= 2 for other in chosen):
                chosen.append(order)
        if len(chosen) >= k:
            return chosen[:k]


def types(generator, n, k, sd=3.0, periods=36, n_states=4, labels=None):
    """Return people of k types, and each one's type: drawn with equal chances, or `labels`."""
    labels = generator.integers(k, size=n) if labels is None else labels
    codes = np.empty((n, periods), dtype=np.int64)
    changes = (periods / 3, 2 * periods / 3)
    for label, order in enumerate(type_orders(generator, k, n_states)):
        members = labels == label
        codes[members] = spells(generator, members.sum(), order, changes, sd, periods)
    return codes, labels


def frame_of(**columns):
    """Return a frame with an id: a table of codes becomes a sequence, a vector a plain column."""
    n = len(next(iter(columns.values())))
    frame = pl.DataFrame({"id": np.arange(1, n + 1)})
    for name, values in columns.items():
        if np.ndim(values) == 1:
            frame = frame.with_columns(pl.Series(name, values))
            continue
        states = pl.Series(values.ravel()).replace(MISSING, None).cast(pl.UInt8)
        alphabet = pl.Enum(list(STATES[: values.max() + 1]))
        sequences = states.cat.to(alphabet).reshape(values.shape).arr.to_list()
        frame = frame.with_columns(sequences.alias(name)).seq.time_axis(name, start=1)
    return frame
