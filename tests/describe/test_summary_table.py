import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps

people = st.lists(
    st.tuples(
        st.none() | st.integers(-5, 5),
        st.sampled_from([None, "a", "b"]),
        st.sampled_from([None, 1, 2]),
        st.integers(1, 4),
    ),
    min_size=1,
    max_size=20,
).map(
    lambda rows: pl.DataFrame(
        rows, {"x": pl.Int64, "c": pl.String, "g": pl.Int64, "w": pl.Int64}, orient="row"
    )
)


def as_dict(table):
    return {row[:4]: row[4] for row in table.rows()}


@given(people)
def test_sampling_weights_give_a_naive_version(frame):
    table = as_dict(frame.seq.weighted("w").seq.summary_table(["x", "c"], by="g"))
    parts = {None if g is None else str(g): part for (g,), part in frame.group_by("g")}
    for group, part in {"All": frame, **parts}.items():
        known = part.drop_nulls("x")
        assert table["x", None, group, "n"] == known.height
        assert table["x", None, group, "missing"] == part["x"].null_count()
        assert table["c", None, group, "missing"] == part["c"].null_count()
        mean = sd = None
        if known.height:
            mean = np.average(known["x"], weights=known["w"])
        if known.height > 1:
            spread = np.cov(known["x"], aweights=known["w"], ddof=0)
            sd = np.sqrt(spread * known.height / (known.height - 1))
        assert table["x", None, group, "mean"] == pytest.approx(mean, abs=1e-9)
        assert table["x", None, group, "sd"] == pytest.approx(sd, abs=1e-9)
        for level in frame["c"].drop_nulls():
            total = part.drop_nulls("c")["w"].sum()
            share = part.filter(c=level)["w"].sum() / total if total else None
            assert table["c", level, group, "share"] == pytest.approx(share)
            assert table["c", level, group, "n"] == part.filter(c=level).height


@given(people)
def test_frequency_weights_equal_repeated_rows(frame):
    repeated = frame[np.repeat(np.arange(frame.height), frame["w"])]
    counted = frame.seq.weighted("w", kind="frequency")
    assert_frame_equal(
        *(each.seq.summary_table(["x", "c"], by="g") for each in (counted, repeated))
    )


def test_clusters_and_named_codes_are_categories():
    frame = ps.datasets.careers(60, periods=12).seq.om().seq.pam(2)
    table = frame.lazy().seq.summary_table(["cluster", "siblings", "id"], categorical="siblings")
    assert set(table.filter(statistic="share")["variable"]) == {"cluster", "siblings"}
    assert table.filter(statistic="mean").rows() == [("id", None, "All", "mean", 30.5)]
    with pytest.raises(ps.SeqError, match="categorical names 'id'"):
        frame.seq.summary_table("siblings", categorical="id")


def test_a_group_called_all_stays_apart_and_nan_is_missing():
    frame = pl.DataFrame({"x": [1.0, 3.0, float("nan")], "g": ["All", "b", "b"]})
    table = as_dict(frame.seq.summary_table("x", by="g"))
    assert [table["x", None, group, "mean"] for group in ("(All)", "All", "b")] == [2, 1, 3]
    assert table["x", None, "b", "missing"] == 1
