"""Costs and parameters as users give them: the same result, or an error that names the cause."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.distances.new_cases import distances_to_people
from polars_seq.matrices.handles import lookup
from tests.support import lives, square_costs

FRAME = lives("AABC", "ABBC", "CCAA")
COSTS = [[0, 1, 1.5], [1, 0, 1.2], [1.5, 1.2, 0]]
SQUARE = square_costs(COSTS, "ABC")
TIDY = SQUARE.unpivot(index="label").rename(
    {"label": "from_state", "variable": "to_state", "value": "cost"}
)


def with_entry(row, column, value):
    values = np.array(COSTS)
    values[row, column] = value
    return square_costs(values, "ABC")


@pytest.mark.parametrize(
    "costs",
    [
        SQUARE.reverse().select("label", "C", "A", "B"),
        SQUARE.lazy(),
        SQUARE.cast(pl.String),
        SQUARE.with_columns(pl.col("label") + " "),
        SQUARE.with_columns(
            A=pl.Series([None, 1, 1.5], strict=False), B=pl.Series([None, None, 1.2]), C=None
        ),
        TIDY,
        TIDY.filter(pl.col("from_state") < pl.col("to_state")),
        pl.concat([TIDY, TIDY]),
    ],
)
def test_layouts_of_one_table_agree(costs):
    assert FRAME.seq.om(costs=costs)["seq_om"].equals(FRAME.seq.om(costs=SQUARE)["seq_om"])
    assert FRAME.seq.distance("ham", costs=costs).seq.matrix()[0, 2] == 5.5


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (square_costs(COSTS, "ABX"), "labels 'X', which are not among the states"),
        (square_costs([[0, 1], [1, 0]], "AB"), "no entry for the states 'C'"),
        (with_entry(0, 1, 2), "symmetric, but 'A' to 'B' is 2 and the way back 1"),
        (with_entry(1, 1, 2), "0 from a state to itself"),
        (with_entry(0, 2, -1), "not negative, but 'A' to 'C' is -1"),
        (with_entry(0, 2, np.inf), "finite"),
        (square_costs(np.tril(COSTS), "ABC"), "looks triangular"),
        (SQUARE.drop("label"), "labels in its first column"),
        (SQUARE.with_columns(A=pl.Series(["0", "high", "1.5"])), "must hold numbers.*'high'"),
        (SQUARE.with_columns(label=pl.Series(list("ABB"))), "no entry for the states 'C'"),
        (TIDY.filter(pl.col("cost") != 1.2), "must be given.*'B' to 'C'"),
        (pl.concat([TIDY, TIDY[1].with_columns(cost=7.0)]), "different entries for 'B' to 'A'"),
        (TIDY.rename({"cost": "price"}), "'from_state', 'to_state' and 'cost'"),
        (TIDY.with_columns(period=1), "only with 'ham' and 'dhd'"),
        (np.array(COSTS), "matched to states by label"),
        ("rates", "'rates' is not known.*'trate'"),
        ("features", "needs state_features"),
        (-1, "at least 0"),
        (float("nan"), "finite"),
    ],
)
def test_bad_costs(costs, message):
    with pytest.raises(ps.SeqError, match=message):
        FRAME.seq.om(costs=costs)


def test_costs_that_break_the_triangle_inequality_are_used_with_a_warning():
    costs = square_costs([[0, 0.5, 2], [0.5, 0, 0.5], [2, 0.5, 0]], "ABC")
    with pytest.warns(ps.SeqWarning, match="A > B > C costs 1, but A > C costs 2"):
        assert lives("A", "C", "B").seq.om(costs=costs).seq.matrix()[0, 1] == 2


def test_the_missing_state_needs_a_cost():
    with pytest.raises(ps.SeqError, match="None is the missing state"):
        lives("AB.", "ACC").seq.om(costs=SQUARE, missing="state")


def test_indels_are_matched_by_label():
    table = pl.DataFrame({"state": list("CAB"), "cost": [3.0, 1.0, 2.0]})
    for indel in (table, table.lazy(), dict(table.iter_rows())):
        assert lives("", "A", "B", "C").seq.om(indel=indel).seq.matrix()[0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("indel", "message"),
    [
        (0, "above 0"),
        (True, "above 0"),
        ("max", "'auto'"),
        ([1, 2, 3], "by label"),
        ({"A": 1, "B": 1}, "no entry for the states 'C'"),
        ({"A": 1, "B": 1, "C": 1, "D": 1}, "labels 'D'"),
        ({"A": 1, "B": -1, "C": 1}, "indel of 'B'"),
        (pl.DataFrame({"state": list("ABCC"), "cost": [1, 1, 1, 2]}), "'C' twice"),
        (pl.DataFrame({"state": list("ABC"), "cost": [1, None, 1]}), "indel of 'B'"),
        (pl.DataFrame({"cost": [1, 1, 1]}), "two columns"),
    ],
)
def test_bad_indels(indel, message):
    with pytest.raises(ps.SeqError, match=message):
        FRAME.seq.om(indel=indel)


def test_unknown_options_of_indels_are_named():
    with pytest.raises(ps.SeqError, match=r"'lags'.*'lag'"):
        FRAME.seq.indels(lags=2)


BY_PERIOD = FRAME.seq.costs(time_varying=True)
NOT_A_SPACE = square_costs([[1, 1, 1], [1, 1, 0], [1, 0, 1]], "ABC")


@pytest.mark.parametrize(
    ("measure", "parameters", "message"),
    [
        ("hamming", {}, "'hamming' is not known.*'ham'"),
        (None, {}, "not known"),
        ("lcs", {"indel": 2}, "'lcs' does not take 'indel'. Its parameters are 'norm'"),
        ("omspell", {"exp_cost": 1}, "'costs', 'indel', 'expcost', 'tpow', 'norm'"),
        ("nms", {"norm": "auto"}, "does not take 'norm'"),
        ("twed", {}, "needs a value for 'nu'"),
        ("twed", {"nu": -1}, "nu must be"),
        ("omstran", {"otto": 2}, "at most 1"),
        ("omstran", {"otto": 1, "transindel": "rates"}, "'subcost'"),
        ("omloc", {"expcost": 0.7}, "makes negative"),
        ("omloc", {"expcost": 0, "context": 0}, "every distance is 0"),
        ("omslen", {"link": "sum"}, "'gmean'"),
        ("om", {"norm": "max"}, "'maxlength'"),
        ("om", {"costs": 1e39, "indel": 1e39}, "at most"),
        ("om", {"costs": 1e-40}, "one step costs 1e-40"),
        ("ham", {"costs": 1e-40}, "one step costs 1e-40"),
        ("om", {"costs": 1e-30, "indel": 1e30, "norm": "maxlength"}, "the norm takes"),
        ("omspell", {"expcost": 1e39}, "can add up to"),
        ("twed", {"nu": 1e300}, "can add up to"),
        ("nms", {"kweights": [1e-90]}, "kweights has 1e-90"),
        ("chi2", {"norm": "gmean"}, "'auto'"),
        ("chi2", {"step": 3, "overlap": True}, "must be even"),
        ("chi2", {"step": 0}, "step must be"),
        ("euclid", {"breaks": [(1, 5)]}, "from 1 to 4"),
        ("euclid", {"breaks": [1, 2]}, r"\(first, last\)"),
        ("euclid", {"breaks": [(1, 2)], "step": 2}, "Leave out step"),
        ("nms", {"kweights": [0, 0]}, "not all 0"),
        ("nms", {"kweights": 1}, "must list"),
        ("nms", {"prox": np.eye(3)}, "labelled DataFrame"),
        ("nms", {"prox": SQUARE}, "1 from a state to itself"),
        ("nms", {"prox": square_costs(2 - np.eye(3), "ABC")}, "from 0 to 1"),
        ("dhd", {"costs": "constant"}, "'trate'"),
        ("dhd", {"costs": BY_PERIOD.filter(pl.col("period") < 4)}, "from 1 to 4"),
        ("ham", {"costs": BY_PERIOD.with_columns(-pl.col("cost"))}, "In period 1.*not negative"),
    ],
)
def test_bad_parameters(measure, parameters, message):
    with pytest.raises(ps.SeqError, match=message):
        FRAME.seq.distance(measure, **parameters)


def test_proximities_that_fit_no_space_are_refused():
    with pytest.raises(ps.SeqError, match="positive semi-definite"):
        lives("AA", "BC").seq.distance("nms", prox=NOT_A_SPACE, kweights=[1])


def test_a_normalisation_never_gives_a_negative_distance():
    with pytest.raises(ps.SeqError, match="negative"):
        lives("A", "A" * 30).seq.distance("omspell", expcost=0.01, norm="gmean")


def test_several_columns_take_their_own_costs():
    both = FRAME.with_columns(other="seq").seq.distance(
        "HAM", sequence=["seq", "other"], costs=[1, 3]
    )
    np.testing.assert_array_equal(both.seq.matrix("other_ham"), 3 * both.seq.matrix("seq_ham"))


def starting(*starts):
    return pl.Series("seq_start", starts, dtype=pl.Enum([str(year) for year in range(2000, 2009)]))


def distances_to_rows(entry, rows, column, start=None):
    return distances_to_people(entry, rows, [(column, start)])


@pytest.mark.parametrize("measure", ["ham", "dhd", "chi2", "euclid"])
def test_measures_by_period_respect_the_time_axis(measure):
    staggered = FRAME.with_columns(starting("2000", "2001", "2000"))
    with pytest.raises(ps.SeqError, match="start in '2000', '2001'"):
        staggered.lazy().seq.distance(measure)
    with pytest.raises(ps.SeqError, match="would move states"):
        lives("A.BC", "AB.C").seq.distance(measure, missing="drop")
    assert lives("AB.", "AC.").seq.distance(measure, missing="drop").seq.matrix()[0, 1] > 0

    entry, rows = lookup(staggered[[0, 2]].seq.distance(measure, name="d")["d"])
    with pytest.raises(ps.SeqError, match="start in '2001' and the measured ones in '2000'"):
        distances_to_rows(entry, rows, *staggered[1].get_columns())
    with pytest.raises(ps.SeqError, match=r"window\(\)"):
        distances_to_rows(entry, rows, lives("AABCC")["seq"])


def test_lengths_that_a_measure_cannot_compare():
    with pytest.raises(ps.SeqError, match="lengths from 2 to 3"):
        lives("AB", "ABB").seq.distance("ham")
    with pytest.raises(ps.SeqError, match="empty sequence"):
        lives("", "ABB").seq.distance("twed", nu=1, store=False)


def test_new_sequences_must_use_known_states():
    entry, rows = lookup(FRAME.seq.om()["seq_om"])
    assert distances_to_rows(entry, rows[:1], lives("AABC", states="XCBA")["seq"]).tolist() == [[0]]
    with pytest.raises(ps.SeqError, match="states 'X', but the distance knows only 'A', 'B', 'C'"):
        distances_to_rows(entry, rows, lives("AXBC")["seq"])
    with pytest.raises(ps.SeqError, match="have missing states"):
        distances_to_rows(entry, rows, lives("A.BC")["seq"])
    entry, rows = lookup(FRAME.seq.om(missing="drop")["seq_om"])
    assert distances_to_rows(entry, rows[:1], lives("A.ABC")["seq"]).tolist() == [[0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "future", "time_varying": True}, "Only method='trate'"),
        (
            {
                "method": "features",
                "state_features": pl.DataFrame({"state": ["a", "b"], "paid": [0, 1]}),
                "feature_weights": {"pay": 1},
            },
            "needs one weight",
        ),
    ],
)
def test_cost_options_that_do_not_fit(options, message):
    frame = pl.DataFrame({"t1": ["a", "b"], "t2": ["b", "b"]}).seq.from_wide(["t1", "t2"])
    with pytest.raises(ps.SeqError, match=message):
        frame.seq.costs(**options)


def test_one_name_cannot_serve_several_sequences():
    with pytest.raises(ps.SeqError, match="cannot serve 'd1', 'd2'"):
        ps.datasets.domains(n=5).seq.distance("lcp", sequence=["d1", "d2"], name="both")
