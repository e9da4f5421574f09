"""Spells and summaries of ragged sequences with gaps, against plain Python on each row."""

from itertools import groupby

import numpy as np
import polars as pl
import pytest

import polars_seq as ps

STATES = ["a", "b", "c"]
SEQ = pl.col("seq").seq


@pytest.fixture(scope="module")
def lives():
    """Lengths on both sides of the 64 cells that are scanned at once, and many repeats."""
    rng = np.random.default_rng(5)
    rows = [
        [*np.repeat(rng.choice([*STATES, None], 130), rng.integers(1, 30, 130))[: n - 1], "a"]
        for n in [1, 2, 63, 64, 65, 128, 129, *rng.integers(1, 130, 20)]
    ]
    periods = [f"m{month}" for month in range(140)]
    frame = pl.DataFrame(
        {
            "seq": pl.Series([*rows, None], dtype=pl.List(pl.Enum(STATES))),
            "seq_start": pl.Series(rng.choice(periods[:9], len(rows) + 1), dtype=pl.Enum(periods)),
        }
    )[rng.integers(0, len(rows) + 1, 150)]
    return frame.with_columns(w=rng.integers(0, 4, 150), g=rng.integers(0, 2, 150))


def runs(row):
    cells = [(position, state) for position, state in enumerate(row, 1) if state is not None]
    groups = [list(group) for _, group in groupby(cells, key=lambda cell: cell[1])]
    return [{"state": g[0][1], "start": g[0][0], "duration": len(g)} for g in groups]


def states(row):
    return [spell["state"] for spell in runs(row)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (SEQ.spells(), runs),
        (SEQ.spell_states(), states),
        (SEQ.longest_spell(), lambda row: max(spell["duration"] for spell in runs(row))),
        (
            SEQ.longest_spell("b"),
            lambda row: max([0, *(s["duration"] for s in runs(row) if s["state"] == "b")]),
        ),
        (SEQ.contains(["b", "c", "a"]), lambda row: "bca" in "".join(states(row))),
        (SEQ.starts_with(["b", ["a", "c"]]), lambda row: states(row)[0] == "b"),
        (SEQ.ends_with(["c", "a"]), lambda row: states(row)[-2:] == ["c", "a"]),
        (SEQ.last_occurrence("a"), len),
    ],
)
def test_expressions(lives, expression, expected):
    wanted = [None if row is None else expected(row) for row in lives["seq"].to_list()]
    assert lives.select(expression).to_series().to_list() == wanted


def test_an_occurrence_as_a_period(lives):
    found = lives.select(SEQ.first_occurrence("b", start="seq_start")).to_series()
    assert found.to_list() == [
        f"m{int(start[1:]) + row.index('b')}" if row and "b" in row else None
        for row, start in lives.select("seq", "seq_start").rows()
    ]
    with pytest.raises(ps.SeqError, match="time axis"):
        lives.select(SEQ.first_occurrence("b", start="w"))


@pytest.mark.parametrize("kind", ["sampling", "frequency"])
def test_mean_time(lives, kind):
    found = lives.seq.weighted("w", kind=kind).seq.mean_time(by="g")
    for g, state, mean, sd, error, share, n, weight in found.rows():
        own = lives.drop_nulls("seq").filter(pl.col("w") > 0, g=g)
        rows, w = own["seq"].to_list(), own["w"].to_numpy()
        times = np.array([row.count(state) for row in rows])
        observed = np.array([len(row) - row.count(None) for row in rows])
        assert mean == pytest.approx(np.average(times, weights=w))
        assert share == pytest.approx(np.average(times / observed, weights=w))
        scale = 1 if kind == "frequency" else lives.drop_nulls("seq")["w"].mean()
        assert weight == pytest.approx(w.sum() / scale)
        if kind == "frequency":
            repeated = np.repeat(times, w)
            spread = repeated.std(ddof=1)
            assert (sd, error, n) == pytest.approx((spread, spread / w.sum() ** 0.5, w.sum()))
        else:
            sandwich = np.linalg.norm(w * (times - mean)) / w.sum() * (n / (n - 1)) ** 0.5
            expected = np.cov(times, aweights=w) ** 0.5, sandwich, len(rows)
            assert (sd, error, n) == pytest.approx(expected)


def test_frequent_sequences(lives):
    found = lives.seq.weighted("w", kind="frequency").seq.frequent_sequences(by="g", top=None)
    keys = ["g", "seq", "seq_start"]
    totals = lives.drop_nulls("seq").group_by(keys).agg(pl.sum("w")).filter(pl.col("w") > 0)
    assert sorted(map(repr, found.select(*keys, pl.col("count").cast(int)).rows())) == sorted(
        map(repr, totals.rows())
    )
