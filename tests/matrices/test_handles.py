"""Handles follow their rows, and nothing goes stale in silence."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.matrices.handles import lookup
from tests.support import lives


@pytest.fixture
def careers():
    return ps.datasets.careers(60, periods=20, seed=3).seq.om()


def test_handles_follow_rows_through_resampling_joins_and_parquet(careers, tmp_path):
    full = careers.seq.matrix()
    careers.sample(90, with_replacement=True, seed=1).write_parquet(tmp_path / "sample.parquet")
    sample = pl.read_parquet(tmp_path / "sample.parquet")
    rows = sample["id"].to_numpy() - 1
    np.testing.assert_array_equal(sample.seq.matrix(), full[np.ix_(rows, rows)])
    joined = pl.DataFrame({"id": [5, 999, 2]}).join(
        careers, on="id", how="left", maintain_order="left"
    )
    assert joined.seq.matrix()[0, 2] == full[4, 1]
    assert joined.seq.pam(2)["cluster"].is_null().to_list() == [False, True, False]


def test_the_same_values_give_the_same_matrix(careers):
    again = careers.drop("work_om").reverse().seq.om(costs=careers.seq.costs())
    assert lookup(again["work_om"])[0].matrix is lookup(careers["work_om"])[0].matrix
    same_call = careers.drop("work_om").reverse().seq.om()
    assert same_call["work_om"].reverse().equals(careers["work_om"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (pl.col("work").list.reverse(), "stale"),
        (pl.col("work").list.head(19), "stale"),
        (pl.col("work").reverse(), "stale"),
        (pl.col("work_om").str.replace(r"-\w+#", "-0123456789abcdef#"), "process that has ended"),
        (pl.col("work_om") + "000", "edited"),
        (pl.col("work_om").shift(-1, fill_value="17"), "mixes"),
        (pl.col("work_om").str.to_uppercase(), "not a distance column"),
    ],
)
def test_stale_handles_are_refused(careers, edit, message):
    with pytest.raises(ps.SeqError, match=message):
        careers.with_columns(edit).seq.pam(2, distance="work_om")


def test_renaming_or_dropping_the_sequences_keeps_handles_valid(careers):
    expected = careers.seq.matrix()
    for frame in (careers.rename({"work": "job"}), careers.drop("work")):
        np.testing.assert_array_equal(frame.seq.matrix(), expected)


def test_mixed_matrices_are_refused(careers):
    with pytest.raises(ps.SeqError, match="mixes handles"):
        pl.concat([careers, careers.seq.om(costs=2, overwrite=True)]).seq.pam(2)


def test_a_weighted_matrix_needs_its_weights(careers):
    weighted = careers.drop("work_om").seq.weighted("id")
    with pytest.raises(ps.SeqError, match="weight column is gone"):
        weighted.seq.om().seq.weighted(None).seq.pam(2)
    assert weighted.seq.om(costs=2).seq.weighted(None).seq.pam(2).height == 60


def test_overwriting_drops_what_was_derived(careers):
    flagged = careers.seq.pam(3).seq.flag_deviant()
    with pytest.raises(ps.SeqError, match="overwrite=True"):
        flagged.seq.pam(2)
    assert flagged.seq.pam(2, overwrite=True).columns == [*careers.columns, "cluster"]
    assert flagged.seq.om(costs=2, overwrite=True).columns == careers.columns
    assert flagged.lazy().seq.om(costs=2, overwrite=True).collect().columns == careers.columns


def test_several_columns_must_be_told_apart(careers):
    with pytest.raises(ps.SeqError, match="'work_om', 'other'"):
        careers.seq.om(costs=2, name="other").seq.pam(2)
    with pytest.raises(ps.SeqError, match="no distance column"):
        careers.drop("work_om").seq.pam(2)
    with pytest.raises(ps.SeqError, match="Did you mean 'work'"):
        careers.seq.om("wrok")
    with pytest.raises(ps.SeqError, match=r"List\(Enum\)"):
        careers.seq.om("id")


def test_om_takes_several_columns_with_costs_for_each():
    frame = lives("AA", "AB", name="a").hstack(lives("xy", "yx", name="b"))
    for costs in ([1, 0.25], {"b": 0.25, "a": 1}):
        both = frame.seq.om(["a", "b"], costs=costs)
        assert (both.seq.matrix("a_om")[0, 1], both.seq.matrix("b_om")[0, 1]) == (1, 0.5)
    for bad in ({"costs": [1]}, {"costs": {"a": 1}}, {"name": "d"}):
        with pytest.raises(ps.SeqError, match="'a', 'b'"):
            frame.seq.om(["a", "b"], **bad)


def test_a_lazy_query_that_changes_its_order_stays_aligned(careers):
    lazy = (
        careers.drop("work_om")
        .lazy()
        .map_batches(lambda rows: rows.sample(fraction=1, shuffle=True))
    )
    found = lazy.seq.om().seq.pam(3).collect().sort("id")
    assert found.equals(careers.seq.pam(3))


def test_a_lazy_query_that_changes_its_rows_is_refused(careers):
    runs = iter(range(60))
    lazy = careers.drop("work_om").lazy().map_batches(lambda rows: rows.slice(next(runs), 10))
    with pytest.raises(ps.SeqError, match="now gives other rows"):
        lazy.seq.om().collect()


def test_a_lazy_frame_reads_only_the_columns_it_needs(careers):
    failing = pl.col("id").map_batches(lambda ids: 1 / 0, return_dtype=pl.Int64)
    lazy = careers.drop("work_om").lazy().with_columns(unread=failing).seq.om().seq.pam(3)
    assert lazy.select("cluster").collect().to_series().equals(careers.seq.pam(3)["cluster"])


def test_a_given_matrix_comes_back_exactly():
    values = np.random.default_rng(0).random((5, 5))
    values = (values + values.T) * (1 - np.eye(5))
    frame = pl.LazyFrame({"id": range(5)}).seq.with_matrix(values)
    np.testing.assert_array_equal(frame.reverse().seq.matrix(), values[::-1, ::-1])
    with ps.Config(memory_limit=100), pytest.raises(ps.SeqError, match="memory limit"):
        frame.seq.matrix()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, -1], [-1, 0]], "not negative"),
        ([[0, np.nan], [np.nan, 0]], "finite"),
        ([[1, 1], [1, 0]], "diagonal"),
        ([1.0], "squareform"),
        ([[0, 1], [1]], "square array"),
    ],
)
def test_bad_matrices(values, message):
    with pytest.raises(ps.SeqError, match=message):
        pl.DataFrame({"id": [1, 2]}).seq.with_matrix(values)
