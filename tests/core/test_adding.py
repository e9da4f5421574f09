"""What overwriting drops, and results that find their rows in a LazyFrame."""

import polars as pl
import pytest

import polars_seq as ps


@pytest.fixture
def careers():
    return ps.datasets.careers(40, periods=10, seed=11)


def test_overwriting_drops_what_was_derived_and_nothing_else(careers):
    measured = careers.seq.om()
    analysed = measured.seq.pam(3).seq.name_clusters().seq.flag_deviant().with_columns(mine=1)
    assert analysed.seq.pam(2, overwrite=True).columns == [*measured.columns, "cluster", "mine"]
    assert analysed.seq.om(costs=2, overwrite=True).columns == [*measured.columns, "mine"]


def test_a_users_column_stays_though_another_frames_result_has_its_name(careers):
    careers.seq.om().seq.pam(3).seq.flag_deviant()
    own = careers.with_columns(cluster=pl.col("id") % 7, noise=pl.col("id") / 2)
    again = own.seq.om().seq.om(costs=2, overwrite=True)
    assert again.drop("work_om").equals(own)


def test_a_second_column_of_one_matrix_hides_no_lineage(careers):
    twice = careers.seq.om().seq.pam(3).seq.flag_deviant().seq.om(name="again")
    assert "deviant" not in twice.seq.pam(2, distance="work_om", overwrite=True).columns


def test_names_are_free_and_are_text(careers):
    with pytest.raises(ps.SeqError, match="already has 'region'"):
        careers.seq.om(name="region")
    with pytest.raises(ps.SeqError, match="non-empty text"):
        careers.seq.om(name="")


def test_results_follow_their_rows_when_a_lazy_query_changes_its_order(careers):
    source = [careers.seq.om()]
    expected = source[0].seq.pam(3)
    lazy = pl.defer(lambda: source[0], schema=source[0].schema).seq.pam(3)
    source[0] = source[0].reverse()
    assert lazy.collect().equals(expected.reverse())
    assert lazy.filter(pl.col("id") > 30).sort("id").collect().equals(expected.tail(10))
    source[0] = pl.concat([source[0]] * 2)
    with pytest.raises(ps.SeqError, match="now gives other rows"):
        lazy.collect()
