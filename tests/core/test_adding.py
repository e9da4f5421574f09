"""What overwriting drops, and results that find their rows in a LazyFrame."""

import gc

import numpy as np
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


RESULT_NAMES = ["density", "order", "noise", "deviant", "mean_distance", "length", "mds_1"]


def discard_an_analysis(careers):
    careers.seq.om().seq.pam(4).seq.flag_deviant().seq.seriate().seq.mds().seq.indicators()


@pytest.mark.parametrize("name", RESULT_NAMES)
@pytest.mark.parametrize("value", [pl.col("id") % 3, pl.col("id") / 7, pl.lit(False), pl.lit(10)])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_column_added_later_is_the_users_whatever_its_name(careers, name, value, lazy, tmp_path):
    discard_an_analysis(careers)
    own = careers.seq.om().with_columns(value.alias(name)).seq.pam(4)
    study = ps.Study(tmp_path)
    study.save("own", own)
    for frame in (own, study.table("own")):
        frame = frame.lazy() if lazy else frame
        recoded = frame.seq.pam(3, overwrite=True).seq.window(last=5, overwrite=True)
        assert recoded.lazy().collect()[name].equals(own[name])
        assert not {"cluster", "work_om"} & set(recoded.collect_schema())


def test_a_result_that_the_user_edited_is_theirs(careers):
    flagged = careers.seq.om().seq.pam(3).seq.flag_deviant()
    edited = flagged.with_columns(deviant=pl.col("deviant") ^ (pl.col("id") == 3))
    assert set(edited.seq.pam(2, overwrite=True).columns) & {"deviant", "noise"} == {"deviant"}


def test_only_clusters_turn_into_categories(careers):
    discard_an_analysis(careers)
    own = careers.seq.om().with_columns(order=pl.col("id") % 5, y=pl.col("id").sqrt())
    terms = own.seq.pam(3, name="kind").seq.regression("y ~ order + kind")["term"].to_list()
    assert (terms.count("order"), len(terms)) == (1, 4)
    seriated = own.drop("order").seq.seriate()
    assert seriated.seq.regression("y ~ order").height == 2


@pytest.mark.parametrize(
    "reshape", [lambda f: f, lambda f: f.reverse().head(30), pl.DataFrame.lazy]
)
def test_results_of_another_distance_stay(careers, reshape):
    both = careers.seq.om().seq.distance("lcs")
    both.seq.pam(3, distance="work_om").seq.flag_deviant()
    analysed = reshape(both.seq.pam(3, distance="work_lcs").seq.flag_deviant())
    assert analysed.seq.om(costs=2, overwrite=True).collect_schema() == analysed.collect_schema()
    remeasured = analysed.seq.distance("lcs", norm="maxlength", overwrite=True)
    assert remeasured.collect_schema() == both.schema


def test_equal_partitions_on_two_distances_are_told_apart(careers):
    both = careers.seq.om(costs=2).seq.om(costs=4, indel=2, name="double")
    frames = [both.seq.pam(3, distance=name) for name in ("work_om", "double")]
    assert frames[0].equals(frames[1])
    plain, double = (frame.seq.flag_deviant()["medoid_distance"] for frame in frames)
    assert (2 * plain).equals(double)
    with pytest.raises(ps.SeqError, match="several distance columns"):
        frames[0].reverse().seq.flag_deviant()


@pytest.mark.parametrize("lazy", [False, True])
def test_indicators_go_with_their_sequences(careers, lazy):
    frame = careers.lazy() if lazy else careers
    described = frame.seq.indicators().filter(pl.col("id") > 5)
    with pytest.raises(ps.SeqError, match="would no longer fit"):
        described.seq.window(last=5)
    assert described.seq.window(last=5, overwrite=True).collect_schema().names() == careers.columns
    again = described.seq.indicators(names="entropy", overwrite=True)
    assert again.collect_schema() == described.collect_schema()


def test_fewer_axes_leave_none_of_the_old_ones(careers):
    fewer = careers.seq.om().seq.mds(3).seq.mds(2, overwrite=True)
    assert [name for name in fewer.columns if name.startswith("mds")] == ["mds_1", "mds_2"]


def test_a_cluster_remembers_its_distance(tmp_path):
    lives = ps.datasets.careers(60, periods=10).with_columns(home=pl.col("work").list.reverse())
    lives = lives.with_columns(home_start="work_start")
    clustered = lives.seq.om(["work", "home"]).seq.joint().seq.pam(5, distance="joint")
    expected = clustered.seq.flag_deviant(distance="joint")["mean_distance"]
    study = ps.Study(tmp_path)
    study.save("clustered", clustered)
    for frame in [
        clustered.lazy(),
        clustered.rename({"joint": "both"}),
        clustered.seq.rename({"work": "job", "joint": "both"}),
        clustered.seq.name_clusters(list("abcde")).sort("id", descending=True),
        study.table("clustered"),
    ]:
        assert (
            frame.seq.flag_deviant().lazy().sort("id").collect()["mean_distance"].equals(expected)
        )


@pytest.mark.parametrize("lazy", [False, True])
def test_renamed_sequences_keep_their_distances_and_results(careers, lazy):
    analysed = careers.seq.om().seq.pam(3).seq.flag_deviant()
    renamed = (analysed.lazy() if lazy else analysed).seq.rename({"work": "job", "cluster": "type"})
    assert "deviant" not in renamed.seq.pam(2, name="type", overwrite=True).collect_schema()
    assert "type" not in renamed.seq.window(last=5, overwrite=True).collect_schema()
    with pytest.raises(ps.SeqError, match="sequences in 'job' have changed"):
        renamed.with_columns(pl.col("job").list.reverse()).seq.pam(2)


@pytest.mark.parametrize("rename", [ps.rename, pl.DataFrame.rename])
def test_a_reused_name_is_not_taken_for_the_measured_sequences(careers, rename):
    clustered = careers.seq.om().seq.pam(3)
    reused = rename(clustered, {"work": "job"}).with_columns(work=pl.col("job").list.head(1))
    assert reused.seq.name_clusters()["cluster"].equals(clustered.seq.name_clusters()["cluster"])
    assert "cluster" in reused.seq.recode({"school": "x"}, sequence="work").columns


def test_results_are_known_after_clearing(careers):
    kept = careers.seq.om().seq.pam(3).seq.flag_deviant().filter(pl.col("id") > 4)
    expected = kept.seq.matrix()
    gc.collect()
    ps.clear()
    np.testing.assert_array_equal(kept.seq.matrix(), expected)
    assert "deviant" not in kept.seq.pam(2, overwrite=True).columns
