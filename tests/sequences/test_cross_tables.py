import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps

rows = st.tuples(st.sampled_from(["t2", "t10", None]), st.integers(1, 3), st.integers(1, 9))


@given(st.lists(rows, max_size=20))
def test_cells_are_weighted_counts(people):
    schema = {"a.b[0]": pl.String, "cluster": pl.Int8, "w": pl.Int64}
    frame = pl.DataFrame(people, schema, orient="row").seq.weighted("w", kind="frequency")
    table = frame.lazy().seq.crosstab("a.b[0]")
    assert table["n"].sum() == sum(w for _, _, w in people)
    assert frame.seq.crosstab("a.b[0]", nulls="drop")["n"].sum() == sum(
        w for a, _, w in people if a
    )
    for row, column, n, weight, row_share, _ in table.iter_rows():
        assert n == weight == sum(w for a, b, w in people if (a, b) == (row, column))
        assert row_share == n / sum(w for a, _, w in people if a == row)


def test_the_wide_table_is_in_natural_order_and_sampling_weights_have_no_unit():
    frame = pl.DataFrame({"a": ["t10", "t2"], "b": [True, False], "w": [300, 100]})
    table = frame.seq.weighted("w").seq.crosstab("a", columns="b", wide=True)
    assert table.to_dict(as_series=False) == {
        "a": ["t2", "t10"],
        "false": [0.5, 0],
        "true": [0, 1.5],
    }


def test_n_is_people_and_weight_is_their_sampling_weight():
    frame = pl.DataFrame({"a": [1, 1, 2], "cluster": 1, "w": [10, 20, 90], "t": ["A-*", "A", "B"]})
    frame = frame.seq.from_text("t").seq.weighted("w")
    assert frame.seq.crosstab("a").select("n", "weight", "column_share").rows() == [
        (2, 0.75, 0.25),
        (1, 2.25, 0.75),
    ]
    complete = frame.seq.missing_summary().select("kind", "n", "weight", "share").row(0)
    assert complete == ("complete", 2, 2.75, 2.75 / 3)


def test_clashing_names_and_amounts_are_refused():
    frame = pl.DataFrame({"n": range(4000), "cluster": range(4000)})
    with pytest.raises(ps.SeqError, match="too many to cross"):
        frame.seq.crosstab("n")
    with pytest.raises(ps.SeqError, match="two columns named 'n'"):
        frame.head(3).seq.crosstab("n")


def test_nulls_are_the_last_row_and_column():
    frame = pl.DataFrame({"a": [None, "x", "x"], "cluster": [1, None, 1]})
    wide = frame.seq.crosstab("a", wide=True)
    assert wide.to_dict(as_series=False) == {"a": ["x", None], "1": [1, 1], "null": [1, 0]}
