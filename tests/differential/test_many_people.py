"""Files, layouts, descriptions and models past the real sizes of their batches and samples."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm

import polars_seq as ps
from tests.against_r.people import assert_close, assert_columns
from tests.differential.problems import as_column, labels

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")]

STATES = labels(4)


@functools.cache
def cells_of(n, periods):
    rng = np.random.default_rng(n)
    steps = rng.integers(1, 4, (n, periods), dtype=np.uint8) * (rng.random((n, periods)) < 0.2)
    steps[:, 0] = rng.integers(4, size=n)
    return steps.cumsum(axis=1, dtype=np.uint8) % 4


def frame_of(cells):
    states = pl.Series("seq", STATES, dtype=pl.Enum(STATES)).gather(cells.ravel())
    frame = states.reshape(cells.shape).arr.to_list().to_frame().with_row_index("id")
    return frame.seq.time_axis(start=1)


def assert_holds(frame, cells):
    assert frame["id"].cast(pl.Int64).equals(pl.int_range(len(cells), eager=True))
    assert frame["seq"].cast(pl.List(pl.Enum(STATES))).equals(frame_of(cells)["seq"])


def wide(cells):
    columns = {
        f"t{t + 1}": pd.Categorical.from_codes(each, STATES) for t, each in enumerate(cells.T)
    }
    return pd.DataFrame({"id": np.arange(len(cells)), **columns})


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_text_file_whose_last_row_differs_from_its_first_megabytes(tmp_path, encoding):
    cells = cells_of(70_000, 64)
    table = pl.from_pandas(wide(cells)).with_columns(
        town=pl.lit("Bern"), code=pl.lit("7"), w=pl.lit("1")
    )
    table[-1, "town"], table[-1, "code"], table[-1, "w"] = "Zürich", "007", "1.5"
    path = tmp_path / "a.csv"
    path.write_bytes(table.write_csv().encode(encoding))
    assert path.stat().st_size > 20_000_000
    options = {}
    if encoding != "utf-8":
        with pytest.raises(ps.SeqError, match=r"encoding=.*invalid utf-8"):
            ps.read(path)
        options = {"encoding": encoding}
    for read in (ps.read, ps.scan):
        found = read(path, **options).seq.from_wide("t1:t64").lazy().collect()
        assert_holds(found, cells)
        assert found.select("town", "code", "w")[-2:].rows() == [
            ("Bern", "7", 1),
            ("Zürich", "007", 1.5),
        ]


def test_a_stata_file_of_several_batches(tmp_path):
    cells = cells_of(130_000, 64)
    wide(cells).to_stata(tmp_path / "a.dta", write_index=False)
    assert_holds(ps.read(tmp_path / "a.dta").seq.from_wide("t1:t64"), cells)


@pytest.mark.parametrize("order", ["by person", "by period", "shuffled"])
def test_long_and_spell_tables_of_several_batches(rng, tmp_path, order):
    cells = cells_of(70_000, 64)
    person, time = np.indices(cells.shape).reshape(2, -1)
    states = pl.Series(STATES).gather(cells.ravel())
    long = pl.DataFrame({"id": person, "time": time, "state": states, "sex": person % 2})
    is_first = (np.diff(cells, prepend=9) != 0).ravel()
    spells = long.filter(is_first).with_columns(end=time[np.roll(is_first, -1)])
    assert spells.height > 500_000
    for table in (long.head(64 * 20_000), spells):
        if order == "by period":
            table = table.sort("time")
        if order == "shuffled":
            table = table[rng.permutation(table.height)]
        table.write_parquet(tmp_path / "a.parquet")
        source = ps.scan(tmp_path / "a.parquet").seq
        found = (
            source.from_spells("state", start="time")
            if "end" in table
            else source.from_long("state")
        )
        found = found.collect()
        assert_holds(found, cells[: table["id"].n_unique()])
        assert found["sex"].equals(found["id"] % 2)


def test_descriptions_of_millions_of_cells(rng):
    cells = cells_of(270_000, 64)
    weight = rng.integers(1, 5, len(cells))
    frame = frame_of(cells).with_columns(w=weight).seq.weighted("w", kind="frequency")
    shares = np.array([np.bincount(period, weight) for period in cells.T]) / weight.sum()
    assert_close(frame.seq.state_distribution()["share"], shares.ravel(), 1e-9)
    moves = sum(np.bincount(4 * a + b, weight) for a, b in itertools.pairwise(cells.T)).reshape(
        4, 4
    )
    rates = moves / moves.sum(axis=1, keepdims=True)
    assert_close(frame.seq.transition_rates()["rate"], rates.ravel(), 1e-9)
    times = np.array([(cells == state).sum(axis=1) for state in range(4)]) / 64
    expected = {
        "n_spells": 1 + (cells[:, 1:] != cells[:, :-1]).sum(axis=1),
        "entropy": -(times * np.log(np.maximum(times, 1e-300))).sum(axis=0) / np.log(4),
    }
    assert_columns(frame.seq.indicators(names=list(expected)), expected, 1e-9)


def test_spells_that_end_around_a_vectors_edge(rng):
    sequences = [rng.integers(4, size=200).repeat(n % 67 + 1)[:n] for n in range(1, 200)]
    found = as_column(sequences, 4).to_frame().select(pl.col("seq").seq.durations())
    expected = [[len(list(run)) for _, run in itertools.groupby(each)] for each in sequences]
    assert found["seq"].to_list() == expected


@pytest.mark.parametrize("n_spells", [50, 600, 1500])
def test_turbulence_where_the_count_of_subsequences_is_past_any_float(rng, n_spells):
    states = rng.integers(1, 4, n_spells).cumsum() % 4
    count = 1
    before = {}
    for state in states:
        count, before[state] = 2 * count - before.get(state, 0), count
    found = as_column([states], 4).to_frame().select(pl.col("seq").seq.turbulence()).item()
    assert found == pytest.approx(math.log2(count))


@pytest.mark.parametrize(("n", "permutations"), [(1500, 999), (52_000, 0)])
def test_patterns_and_typical_states(n, permutations):
    cells = cells_of(n, 12)
    group = (cells[:, 3] + np.arange(n)) % 3 == 0
    frame = frame_of(cells).with_columns(group=group)
    support = {}
    for a, b in itertools.product(range(4), repeat=2):
        enters = (np.diff(cells, prepend=9) != 0)[..., None] & (cells[..., None] == [a, b])
        support[a,] = enters[..., 0].any(axis=1).mean()
        support[a, b] = (enters[:, :-1, 0].cumsum(axis=1) * enters[:, 1:, 1]).any(axis=1).mean()
    expected = {key: share for key, share in support.items() if share >= 0.2}
    found = frame.seq.discriminant_patterns("group", events="state", max_events=2, min_support=0.2)
    keys = [tuple(STATES.index(each) for (each,) in row) for row in found["pattern"].to_list()]
    assert dict(zip(keys, found["support"], strict=True)) == pytest.approx(expected)
    assert found["permutations"][0] == permutations

    is_in = cells[..., None] == np.arange(4)
    overall = is_in.mean(axis=0)
    usual = group.sum() * (1 - overall)
    index = ((~is_in[group]).sum(axis=0) + 0.5 - usual) / np.sqrt(
        usual * overall * (1 - group.mean())
    )
    typical = frame.seq.typical_states("group").filter("group")
    assert_columns(typical, {"implication": index.ravel(), "permutations": permutations})


def test_a_hidden_model_of_several_tasks(rng):
    cells = cells_of(14_000, 40)
    start = {
        "initial": rng.dirichlet([5] * 3),
        "transition": rng.dirichlet([5] * 3, 3),
        "emission": rng.dirichlet([2] * 4, 3),
    }
    forward = start["initial"] * start["emission"].T[cells[:, 0]]
    for period in cells.T[1:]:
        forward = forward @ start["transition"] * start["emission"].T[period]
    found = frame_of(cells).seq.hmm(3, start=[start], max_steps=0)
    assert_close(found.frame["log_likelihood"], np.log(forward.sum(axis=1)), 1e-9)


def test_a_search_on_a_sample_does_as_well_as_the_true_mixture(rng):
    n = 9000
    transitions = rng.dirichlet([2] * 4, (2, 4))
    cells = rng.integers(4, size=(n, 15))
    for t in range(1, 15):
        steps = transitions[np.arange(n) % 2, cells[:, t - 1]].cumsum(axis=1)
        cells[:, t] = (rng.random((n, 1)) > steps).sum(axis=1)
    likelihoods = transitions[:, cells[:, :-1], cells[:, 1:]].prod(axis=2) / 4
    truth = np.log(likelihoods.mean(axis=0)).sum()
    # A fit gains about half of its 31 parameters.
    assert truth < frame_of(cells).seq.markov_mixture(2).log_likelihood < truth + 40


@pytest.mark.parametrize("n", [2047, 2049, 30_000])
def test_regressions_equal_statsmodels(rng, n):
    x = sm.add_constant(rng.normal(size=(n, 2)))
    y = x.sum(axis=1) + rng.normal(size=n) * (1 + abs(x[:, 1]))
    cluster = (x[:, 1:2] * [0, 1, -1] + rng.gumbel(size=(n, 3))).argmax(axis=1)
    home = rng.integers(n // 2, size=n)
    frame = pl.DataFrame({"a": x[:, 1], "b": x[:, 2], "y": y, "cluster": cluster, "home": home})

    logit = sm.MNLogit(cluster, x).fit(disp=False)
    found = frame.seq.multinomial("cluster ~ a + b", reference={"cluster": 0}, errors="plain")
    assert_columns(found, {"estimate": logit.params.T.ravel(), "std_error": logit.bse.T.ravel()})

    linear = sm.OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": home})
    found = frame.seq.regression("y ~ a + b", errors_by="home", errors="plain")
    assert_columns(found, {"estimate": linear.params})
    assert_columns(found, {"std_error": linear.bse})

    # With many people, those of little leverage are no longer left out one by one.
    jackknife = sm.OLS(y, x).fit(cov_type="HC3").bse * np.sqrt(1 - 1 / n)
    found = frame.with_row_index("id").seq.regression("y ~ a + b", errors_by="id")
    np.testing.assert_allclose(found["std_error"], jackknife, 1e-3)
