"""The people that the contract is tried on, and the awkward samples made from them."""

import numpy as np
import polars as pl

STATES = ["edu", "job", "out"]
PERIODS = [f"t{period}" for period in range(1, 9)]
DOMAINS = ["a", "b", "c"]
N = 48


def ordinary():
    """Three related domains, covariates, and two partitions. Some sequences occur twice."""
    rng = np.random.default_rng(5)
    types = np.arange(N) % 3
    frame = pl.DataFrame(
        {
            "id": np.arange(N),
            "person": np.arange(N),
            "cluster": types + 1,
            "other": rng.integers(1, 3, N),
            "g": rng.choice(["north", "south"], N),
            "x": rng.normal(size=N).round(3),
            "y": rng.normal(size=N).round(3),
            "copies": rng.integers(1, 4, N),
        }
    )
    for domain in DOMAINS:
        noisy = rng.random((N, len(PERIODS))) < rng.uniform(0.1, 0.6, (N, 1))
        codes = np.where(noisy, rng.integers(3, size=noisy.shape), types[:, None])
        frame = _with_domain(frame, domain, np.array(STATES)[codes].tolist(), STATES)
    return frame


def _with_domain(frame, name, rows, states):
    return frame.with_columns(
        pl.Series(name, rows, dtype=pl.List(pl.Enum(states))),
        pl.Series(f"{name}_start", [PERIODS[0]] * len(rows), dtype=pl.Enum(PERIODS)),
    )


def one_state():
    frame = ordinary()
    for domain in DOMAINS:
        frame = _with_domain(frame, domain, [["job"] * len(PERIODS)] * N, ["job"])
    return frame


def identical():
    return ordinary().with_columns(pl.col(DOMAINS).first())


def _blanked(frame):
    """People without data have covariates, but no sequence and no cluster."""
    gone = [*DOMAINS, *(f"{domain}_start" for domain in DOMAINS), "cluster", "other"]
    return frame.with_columns(pl.lit(None, frame.schema[name]).alias(name) for name in gone)


def all_null():
    return _blanked(ordinary())


def with_nulls():
    extra = _blanked(ordinary().head(4)).with_columns(pl.col("id", "person") + N)
    return pl.concat([extra.head(2), ordinary().head(9), extra.tail(2), ordinary().slice(9)])


def shuffled():
    return ordinary().sample(fraction=1, shuffle=True, seed=2)


def counted():
    return ordinary().seq.weighted("copies", kind="frequency")


def repeated():
    """Each person as many times as `counted` says, the copies with ids of their own."""
    frame = ordinary()
    rows = np.repeat(np.arange(N), frame["copies"].to_numpy())
    return frame[rows].with_columns(id=pl.int_range(pl.len()))


def zero_weights():
    """The third cluster has no weight at all, nor have some members of the others."""
    weight = pl.col("copies") * (pl.col("cluster") != 3) * (pl.col("person") % 5 != 0)
    return ordinary().with_columns(w=weight).seq.weighted("w")
