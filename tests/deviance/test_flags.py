import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.deviance.frames import on_a_line, recorded
from tests.deviance.naive import naive_flags
from tests.support import SHARED, case_with_om, lives, needs_shared, reference_cases

DISTANCES = ["mean_distance", "medoid_distance", "neighbor_distance"]
FLAGS = ["far_from_cluster", "far_from_medoid", "noise", "deviant"]
RESULTS = [*DISTANCES, "density", *FLAGS]


def assert_matches_record(frame, settings, expected):
    flagged = frame.seq.flag_deviant(
        mean_threshold=settings["threshold"],
        medoid_threshold=settings["threshold"],
        neighbors=settings["neighbours"],
        quantile=settings["percentile"],
        baseline="all",
    )
    for column, key in zip(DISTANCES, ["a", "m", "nn"], strict=True):
        np.testing.assert_allclose(flagged[column], np.array(expected[key], float), rtol=1e-6)
    for flag in FLAGS[:3]:
        assert flagged[flag].arg_true().to_list() == expected[flag]
    assert (flagged["density"] == "border").arg_true().to_list() == expected["border"]


@reference_cases("deviants")
def test_flags_equal_r(case):
    assert_matches_record(case_with_om(case), case["settings"], case["expected"])


def test_flags_equal_r_on_invented_data():
    record, frame = recorded()
    assert_matches_record(frame, record["settings"], record["deviants"])


@needs_shared
def test_the_authors_example_is_reproduced_from_its_states():
    table = pl.read_csv(SHARED / "reference" / "deviants_authors.csv")
    months = pl.selectors.matches(r"\.\d\d$")
    ours = table.select(months).seq.from_wide(months).seq.om().seq.pam(6).seq.flag_deviant()
    assert len(set(zip(ours["cluster"], table["cluster"], strict=True))) == 6
    assert ours.select(FLAGS[:3]).sum().row(0) == (104, 204, 8)
    assert_frame_equal(
        ours.select(RESULTS[:-1]).cast({"density": pl.String}),
        table.select(RESULTS[:-1]),
        rel_tol=1e-6,
    )


people = st.lists(
    st.tuples(st.integers(0, 12), st.integers(1, 3), st.integers(0, 3)), min_size=1, max_size=30
).filter(lambda rows: any(weight for *_, weight in rows))


@given(people, st.integers(1, 6), st.sampled_from([0, 0.5, 0.7, 0.95, 1]), st.booleans())
def test_flags_equal_a_naive_version(rows, neighbors, quantile, weighted):
    points, labels, weight = zip(*rows, strict=True)
    # Tenths are inexact in binary, so the many ties differ in their last bits.
    frame = on_a_line(np.array(points) * 0.1, cluster=labels, w=weight)
    frame = frame.seq.weighted("w") if weighted else frame
    flagged = frame.seq.flag_deviant(neighbors=neighbors, quantile=quantile, baseline="all")
    naive = naive_flags(
        frame.seq.matrix(), labels, weight if weighted else None, neighbors, quantile
    )
    for column in DISTANCES:
        np.testing.assert_allclose(flagged[column], naive[column], rtol=1e-6)
    for column in ["density", *FLAGS]:
        assert flagged[column].to_list() == naive[column].tolist()


@given(people, st.integers(1, 6), st.sampled_from([1.2, "p80"]))
def test_frequency_weights_equal_repeated_rows(rows, neighbors, threshold):
    points, labels, counts = zip(*rows, strict=True)
    frame = on_a_line(points, cluster=labels, w=counts)
    copies = np.repeat(np.arange(frame.height), counts)
    options = {"neighbors": neighbors, "quantile": 0.7, "mean_threshold": threshold}
    weighted = frame.seq.weighted("w", kind="frequency").seq.flag_deviant(**options)
    repeated = frame[copies].seq.flag_deviant(**options)
    assert_frame_equal(weighted[copies].select(RESULTS), repeated.select(RESULTS))
    assert weighted.select(FLAGS).null_count().row(0) == (0, 0, 0, 0)


def test_order_threads_blocks_storage_and_unit_of_weights_change_nothing():
    frame = ps.datasets.careers(400, periods=18).with_columns(
        cluster="region", w=pl.col("siblings") * 0.37
    )
    first = frame.seq.om(store=False).seq.weighted("w").seq.flag_deviant()
    with ps.Config(threads=1, memory_limit=30_000):
        shuffled = frame.sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("w") * 1024)
        second = shuffled.lazy().seq.om().seq.weighted("w").seq.flag_deviant().collect()
    assert_frame_equal(first.select(RESULTS), second.sort("id").select(RESULTS), check_exact=True)


def test_a_percentile_flags_the_cases_above_it():
    points = np.random.default_rng(0).normal(size=201)
    flagged = on_a_line(points, cluster=1).seq.flag_deviant(
        mean_threshold="p90", medoid_threshold="p97.5"
    )
    assert flagged.select(FLAGS[:2]).sum().row(0) == (20, 5)
    assert flagged.top_k(5, by="medoid_distance")["far_from_medoid"].all()


def test_rows_without_data_or_cluster_get_nulls_and_a_lone_member_is_noise():
    with pytest.warns(ps.SeqWarning):
        frame = lives("AA", None, "AB", "BB", "AB", cluster=[1, 1, None, 2, 1]).seq.om()
    flagged = frame.seq.flag_deviant(neighbors=1)
    assert flagged["noise"].to_list() == [False, None, None, True, False]
    assert flagged["mean_distance"].is_null().to_list() == [False, True, True, True, False]


def test_a_prefix_keeps_two_sets_of_flags():
    flagged = on_a_line(range(9), cluster=1).seq.flag_deviant()
    with pytest.raises(ps.SeqError, match="overwrite=True"):
        flagged.seq.flag_deviant()
    both = flagged.seq.flag_deviant(medoid_threshold=1, prefix="strict_")
    assert (both["far_from_medoid"].sum(), both["strict_far_from_medoid"].sum()) == (2, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean_threshold": "95"}, "percentile"),
        ({"medoid_threshold": "p101"}, "medoid_threshold"),
        ({"mean_threshold": -1}, "mean_threshold"),
        ({"neighbors": 0}, "neighbors"),
        ({"quantile": 95}, "at most 1"),
        ({"prefix": None}, "prefix"),
        ({"cluster": "type"}, "no column 'type'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ps.SeqError, match=message):
        on_a_line(range(3), cluster=1).seq.flag_deviant(**options)


def test_fractional_frequency_weights_are_refused():
    frame = on_a_line(range(2), cluster=1, w=[1.0, 0.5]).seq.weighted("w", kind="frequency")
    with pytest.raises(ps.SeqError, match="counts people"):
        frame.seq.flag_deviant()


def test_percentile_thresholds_count_rows_under_sampling_weights():
    frame = on_a_line(range(11), cluster=1, w=[100] + [1] * 10).seq.weighted("w")
    flagged = frame.seq.flag_deviant(medoid_threshold="p70")
    assert flagged.filter("far_from_medoid")["x"].to_list() == [8, 9, 10]
