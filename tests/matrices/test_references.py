"""Distances to a reference, and nearest neighbours, against the square matrix."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from tests.support import lives

FRAME = lives("AABB", "ABBB", "CCCC", "ABBB", id=[7, 5, 9, 2], w=[1, 1, 5, 1])


def reference_distances(frame, reference, **options):
    return (
        frame.seq.distance_to(reference, **options).lazy().collect()["reference_distance"].to_list()
    )


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        (0, [0, 1, 4, 1]),
        (pl.col("id") == 9, [4, 4, 0, 4]),
        (pl.col("id") < 6, [1, 0, 4, 0]),
        ("most_frequent", [1, 0, 4, 0]),
        (list("BBBC"), [3, 2, 3, 2]),
        (FRAME["seq"][2], [4, 4, 0, 4]),
    ],
)
def test_each_kind_of_reference(reference, expected):
    for frame in (FRAME, FRAME.lazy()):
        assert reference_distances(frame, reference, measure="ham") == expected
        assert reference_distances(frame.seq.distance("ham"), reference) == expected
    added = FRAME.seq.distance_to(reference, measure="ham").columns
    assert added == [*FRAME.columns, "reference_distance"]


def test_the_most_frequent_sequence_follows_the_weights():
    weighted = FRAME.seq.weighted("w")
    assert reference_distances(weighted, "most_frequent", measure="lcs") == [8, 8, 0, 8]


def test_a_subset_keeps_the_costs_of_its_column():
    measured = FRAME.seq.om()
    assert reference_distances(measured[:2], list("CCCC")) == measured.seq.matrix()[2, :2].tolist()


def test_a_person_without_data_gets_nulls():
    with pytest.warns(ps.SeqWarning):
        frame = lives(None, "AB", "BB").seq.distance("ham")
    assert reference_distances(frame, 2) == [None, 1, 0]
    assert frame.seq.nearest_neighbors(1)["nearest"].to_list() == [None, [2], [1]]
    with pytest.raises(ps.SeqError, match="no sequence in row 0"):
        frame.seq.distance_to(0)


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (4, {"measure": "om"}, "from 0 to 3"),
        (-1, {"measure": "om"}, "from 0 to 3"),
        ("AABB", {"measure": "om"}, "list of states"),
        ([], {"measure": "om"}, "no state"),
        (["A", "X"], {"measure": "om"}, "'X'"),
        (["A"], {"measure": "ham"}, "lengths from 1 to 4"),
        (pl.col("id") > 6, {"measure": "om"}, "have 2"),
        (pl.col("id") > 60, {"measure": "om"}, "have 0"),
        (pl.col("id"), {"measure": "om"}, "not a condition"),
        (pl.col("pid") == 1, {"measure": "om"}, "does not fit"),
        (0, {}, "no distance column"),
        (0, {"indel": 2}, "only with measure="),
        (0, {"measure": "om", "distance": "d"}, "not both"),
        (0, {"measure": "ham", "indel": 2}, "does not take 'indel'"),
    ],
)
def test_bad_references(reference, options, message):
    with pytest.raises(ps.SeqError, match=message):
        FRAME.seq.distance_to(reference, **options)


people = st.lists(
    st.tuples(st.text("AB", min_size=3, max_size=3), st.integers(0, 3), st.booleans()), max_size=12
)


@given(people, st.integers(1, 4), st.booleans(), st.randoms())
def test_neighbours_are_those_of_a_full_sort(people, k, store, random):
    people = [("ABA", 5, True), *people]
    sequences, counts, eligible = zip(*people, strict=True)
    ids = random.sample(range(100), len(people))
    frame = lives(*sequences, states="AB", id=ids, w=counts, eligible=eligible)
    frame = frame.seq.weighted("w", kind="frequency").seq.distance("ham", store=store)
    result = frame.seq.nearest_neighbors(k, among=pl.col("eligible"))
    for row, own in enumerate(sequences):
        others = sorted(
            (sum(map(str.__ne__, own, sequence)), sequence, ids[other])
            for other, (sequence, count, allowed) in enumerate(people)
            for _ in range(allowed * count - (other == row))
        )[:k]
        assert result["nearest"][row].to_list() == [other[2] for other in others]
        assert result["nearest_distance"][row].to_list() == [other[0] for other in others]


def test_neighbours_do_not_depend_on_order_blocks_or_storage():
    frame = ps.datasets.careers(300, periods=20, seed=3)
    with ps.Config(memory_limit="200kB", threads=2):
        streamed = frame.reverse().lazy().seq.nearest_neighbors(3, measure="om").collect().reverse()
    measured = frame.seq.om()
    assert measured.seq.nearest_neighbors(3).drop("work_om").equals(streamed)
    expected = np.sort(measured.seq.matrix(), axis=1)[:, 1:4]
    np.testing.assert_array_equal(streamed["nearest_distance"].to_list(), expected)


def test_impossible_searches_are_refused():
    with pytest.raises(ps.SeqError, match=r"need 5 people.*there are 4"):
        FRAME.seq.nearest_neighbors(4, measure="ham")
    with ps.Config(time_limit=0), pytest.raises(ps.SeqError, match="would take about"):
        FRAME.seq.nearest_neighbors(1, measure="ham", costs=0.123)
