import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.regressions.outcomes import COUNTED, DESIGN, PEOPLE, WEIGHTED, R, assert_agrees

FOLLOW_UP = {"event": "died", "landmark": 6, "covariates": "sex + age"}


def survival(frame, **options):
    return frame.seq.survival("month", **FOLLOW_UP | options)


def test_frequency_weights_agree_with_rs_survival_on_repeated_rows():
    result = survival(COUNTED)
    assert_agrees(result.curves, R["curves"])
    assert_agrees(result.cox, R["cox"])
    assert result.cox["term"].to_list() == ["cluster=2", "cluster=3", "sex=m", "age"]
    assert result.tests.row(0)[:4] == ("log_rank", "cluster", pytest.approx(R["log_rank"]), 2)
    assert result.n_before_landmark == PEOPLE.filter(pl.col("month") <= 6)["w"].sum() > 0
    assert result.cox["n_missing"][0] == 0


def test_sampling_weights_agree_with_rs_robust_errors():
    result = survival(WEIGHTED, errors="plain")
    assert_agrees(result.curves, R["curves_weighted"])
    assert_agrees(result.cox, R["cox_weighted"])
    assert result.tests["statistic"].to_list() == ["wald_f"]


def test_a_design_agrees_with_rs_survey():
    result = survival(WEIGHTED, **DESIGN)
    assert_agrees(result.cox, R["cox_survey"])
    second = result.curves.filter(cluster=2)
    errors = [second.filter(pl.col("time") <= time)["std_error"][-1] for time in (5, 15)]
    assert errors == pytest.approx(R["curve_survey"])


def test_the_default_errors_are_near_those_of_jackknife_replicates():
    weights = {f"r{home}": pl.col("w") * (pl.col("home") != home) for home in range(1, 21)}
    refitted = survival(
        WEIGHTED.with_columns(**weights), replicate_weights=list(weights), replicate_scale="jk1"
    )
    result = survival(WEIGHTED, errors_by="home")
    np.testing.assert_allclose(result.cox["std_error"], refitted.cox["std_error"], rtol=0.1)
    early = pl.col("time") < 15
    ours, theirs = (each.curves.filter(early)["std_error"] for each in (result, refitted))
    np.testing.assert_allclose(ours, theirs, rtol=0.1, atol=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([4, 1000]))
def test_any_ties_agree_with_statsmodels(seed, resolution):
    from statsmodels.duration.hazard_regression import PHReg

    rng = np.random.default_rng(seed)
    x = np.column_stack([np.arange(60) % 2, rng.normal(size=60)])
    time = np.ceil(resolution * rng.exponential(np.exp(x[:, 1] / 2)))
    died = rng.random(60) < 0.7
    frame = pl.DataFrame({"cluster": x[:, 0], "x": x[:, 1], "month": time, "died": died})
    theirs = PHReg(time, x, died, ties="efron").fit()
    table = survival(frame, landmark=0, covariates="x").cox
    np.testing.assert_allclose(table["estimate"], theirs.params, atol=1e-6)
    np.testing.assert_allclose(table["p_value"], theirs.pvalues, atol=1e-6)


def test_dates_and_durations_count_in_days():
    start = pl.date(2020, 1, 1) + pl.duration(days="age")
    dated = PEOPLE.with_columns(
        month=start + pl.duration(days="month"), end=start + pl.duration(days=6)
    )
    expected = survival(PEOPLE).curves
    assert_frame_equal(survival(dated.lazy(), landmark="end").curves, expected)
    assert_frame_equal(
        survival(PEOPLE.with_columns(month=pl.duration(days="month"))).curves, expected
    )
    same_day = PEOPLE.with_columns(month=pl.date(2020, 1, 1) + pl.duration(days="month"))
    assert_frame_equal(survival(same_day, landmark=datetime.date(2020, 1, 7)).curves, expected)


@pytest.mark.parametrize(("spared", "estimable"), [(3, [1, 0, 1, 1]), (1, [0, 0, 1, 1])])
def test_a_cluster_without_events_takes_only_its_own_terms(spared, estimable):
    frame = WEIGHTED.with_columns(pl.col("died") * (pl.col("cluster") != spared))
    with pytest.warns(ps.SeqWarning, match="separation"):
        result = survival(frame, errors="plain")
    assert result.cox["estimable"].to_list() == estimable
    assert result.curves.filter(cluster=spared)["estimate"].unique().to_list() == [1]
    rest = survival(frame.filter(pl.col("cluster") != spared), errors="plain").cox
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(result.cox[-2:, columns], rest[-2:, columns], rtol=1e-5)


def test_covariates_may_interact_with_the_clusters():
    table = survival(PEOPLE, covariates="cluster * sex", reference={"cluster": 3}).cox
    assert table["term"][[0, -1]].to_list() == ["cluster=1", "cluster=2 × sex=m"]
    assert table["base"].to_list() == ["3", "3", "f", None, None]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PEOPLE, {"landmark": None}, "when the sequences end"),
        (PEOPLE, {"landmark": 99}, "same unit"),
        (PEOPLE, {"landmark": datetime.date(2020, 1, 1)}, "dates, or neither"),
        (PEOPLE, {"landmark": "sex"}, "Cast it"),
        (PEOPLE, {"event": "w"}, "true or 1"),
        (PEOPLE, {"covariates": "month ~ sex"}, "only terms"),
        (PEOPLE, {"covariates": "died"}, "marks the event"),
        (PEOPLE.with_columns(seq_count=0.5), {}, "fractions"),
        (PEOPLE.with_columns(died=False), {}, "Nobody has the event"),
        (PEOPLE.with_columns(time="cluster"), {"by": "time"}, "two columns"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ps.SeqError, match=message):
        survival(frame, **options)
