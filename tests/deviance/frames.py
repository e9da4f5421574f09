"""Frames whose deviant cases are known."""

import functools
import json

import numpy as np
import polars as pl

import polars_seq as ps
from tests.support import FIXTURES, lives


def on_a_line(points, **columns):
    x = np.array(points, dtype=float)
    return pl.DataFrame({"x": x, **columns}).seq.with_matrix(abs(x[:, None] - x))


def recorded():
    """R's results on invented sequences, and those sequences."""
    record = json.loads((FIXTURES / "deviance.json").read_text("utf-8"))
    columns = {"cluster": record["labels"], "w": record["weight"], "key": record["key"]}
    return record, lives(*record["sequences"], **columns).seq.om()


@functools.cache
def planted():
    """Careers of four common types, with three rare types and turbulent outliers among them."""
    return ps.datasets.careers(1200, periods=96, seed=11).seq.om().seq.pam(4).seq.flag_deviant()


def counted_and_repeated(frame):
    """The frame with frequency weights, 0 among them, and with its rows repeated and shuffled."""
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, frame.height)
    counted = frame.with_columns(count=counts).seq.weighted("count", kind="frequency")
    return counted, frame[rng.permutation(np.repeat(np.arange(frame.height), counts))]
