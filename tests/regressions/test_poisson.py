import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from tests.regressions.outcomes import COUNTED, DESIGN, PEOPLE, WEIGHTED, R, assert_agrees

FORMULA = "visits ~ cluster + age"
RATES = {"family": "poisson", "offset": "log(years)"}


def test_plain_errors_agree_with_glm_and_svyglm():
    table = COUNTED.seq.regression(FORMULA, errors="plain", **RATES)
    assert_agrees(table, R["poisson"])
    np.testing.assert_allclose(table["rate_ratio"], np.exp(R["poisson"]["estimate"]), rtol=1e-6)
    assert_agrees(WEIGHTED.seq.regression(FORMULA, **DESIGN, **RATES), R["poisson_survey"])


def test_the_default_errors_are_the_jackknifes():
    logged = PEOPLE.with_columns(pl.col("years").log().alias("log years"))
    table = logged.seq.regression(FORMULA, family="poisson", offset="log years")
    shrink = np.sqrt(1 - 1 / PEOPLE.height)
    assert_agrees(table.with_columns(pl.col("std_error") / shrink), R["poisson_hc3"])


def test_effects_on_the_rate_agree_with_marginaleffects():
    table = COUNTED.seq.marginal_effects(FORMULA, errors="plain", **RATES)
    assert_agrees(table.sort("term"), R["poisson_effects"], 1e-3)


@given(st.lists(st.integers(1, 10**6), min_size=4, max_size=4), st.integers(-6, 9))
def test_two_groups_have_the_textbook_ratio_in_any_unit_of_time(numbers, digits):
    a, b, time_a, time_b = numbers
    years = np.array([time_a, time_b]) * 10.0**digits
    frame = pl.DataFrame({"x": ["a", "b"], "y": [a, b], "years": years})
    row = frame.seq.regression("y ~ x", errors="plain", **RATES).row(1, named=True)
    assert row["rate_ratio"] == pytest.approx(b / time_b / (a / time_a))
    assert row["std_error"] == pytest.approx(np.sqrt(1 / a + 1 / b), rel=1e-5)


@pytest.mark.parametrize(("empty", "estimable"), [(3, [1, 1, 0, 1]), (1, [0, 0, 0, 1])])
def test_a_cluster_without_events_takes_only_its_own_terms(empty, estimable):
    frame = PEOPLE.with_columns(pl.col("visits") * (pl.col("cluster") != empty))
    with pytest.warns(ps.SeqWarning, match="separation"):
        table = frame.seq.regression(FORMULA, errors="plain", **RATES)
    assert table["estimable"].to_list() == estimable
    rest = frame.filter(pl.col("cluster") != empty).seq.regression(FORMULA, errors="plain", **RATES)
    assert table[-1, ["estimate", "std_error"]].row(0) == pytest.approx(rest.row(-1)[3:5])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PEOPLE, {"offset": "years"}, "family='poisson'"),
        (PEOPLE, {**RATES, "offset": "log(died)"}, "not defined for 0"),
        (PEOPLE, {**RATES, "offset": "sex"}, "needs numbers"),
        (PEOPLE, {**RATES, "offset": "years + age"}, "one column"),
        (PEOPLE, {**RATES, "offset": "month"}, r"log\(month\)"),
        (PEOPLE.with_columns(pl.col("visits") - 1), RATES, "counts of 0 or more"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ps.SeqError, match=message):
        frame.seq.regression(FORMULA, **options)
