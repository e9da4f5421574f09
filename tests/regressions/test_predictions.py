"""Predicted probabilities, effects by group and fit statistics, against R."""

import numpy as np
import polars as pl
import pytest
from scipy import special

import polars_seq as ps
from tests.regressions.outcomes import COUNTED, DESIGN, PEOPLE, WEIGHTED, R, assert_agrees

FORMULA = "cluster ~ sex * area + age"


def test_probabilities_agree_with_marginaleffects():
    table = COUNTED.seq.predicted_probabilities(FORMULA, by="sex")
    assert table.columns[:6] == ["outcome", "sex", "estimate", "std_error", "conf_low", "conf_high"]
    assert_agrees(table, R["by_sex"], 1e-4)
    table = COUNTED.seq.predicted_probabilities(FORMULA, at={"age": [22, 35]}, within="area")
    assert table.select("age", "area").rows()[2:4] == [(22, "c"), (35, "a")]
    assert_agrees(table, R["at_ages_within_areas"], 1e-4)


def test_effects_by_group_agree_with_marginaleffects():
    table = COUNTED.seq.marginal_effects(FORMULA, by="area", reference={"cluster": 2})
    assert table.columns[:4] == ["sample", "area", "outcome", "term"]
    assert_agrees(table.filter(term="sex=m"), R["sex_by_area"], 1e-4)


def test_effects_of_groups_average_to_the_overall_effect_and_a_null_is_a_group():
    frame = WEIGHTED.with_columns(side=pl.when(pl.col("home") > 4).then(pl.col("home") % 2))
    shares = frame.group_by("side").agg(share=pl.col("w").sum() / frame["w"].sum())
    table = frame.seq.marginal_effects(FORMULA, by="side").join(shares, "side", nulls_equal=True)
    average = (pl.col("estimate") * pl.col("share")).sum()
    pooled = table.group_by("outcome", "term").agg(average).sort("outcome", "term")
    overall = frame.seq.marginal_effects(FORMULA).sort("outcome", "term")
    np.testing.assert_allclose(pooled["estimate"], overall["estimate"], atol=1e-10)


def test_a_share_has_the_textbook_interval_in_log_odds():
    frame = pl.DataFrame({"y": [0, 1], "seq_count": [38, 2]})
    row = frame.seq.predicted_probabilities("y ~ 1").row(1, named=True)
    margin = 1.959964 * np.sqrt(1 / 38 + 1 / 2)
    expected = special.expit(np.log(2 / 38) + np.array([-margin, 0, margin]))
    assert [row["conf_low"], row["estimate"], row["conf_high"]] == pytest.approx(expected)


def test_probabilities_differ_by_the_marginal_effect():
    table = WEIGHTED.seq.predicted_probabilities(FORMULA, at={"sex": ["m", "f"]})
    men, women = table["estimate"].to_numpy().reshape(3, 2).T
    effects = WEIGHTED.seq.marginal_effects(FORMULA).filter(term="sex=m")
    np.testing.assert_allclose(men - women, effects["estimate"])


def test_a_probability_that_needs_an_empty_cell_is_null():
    frame = PEOPLE.filter((pl.col("sex") == "f") | (pl.col("area") != "c"))
    with pytest.warns(ps.SeqWarning, match="empty"):
        table = frame.seq.predicted_probabilities(FORMULA, by="sex")
    assert table["estimable"].to_list() == [True, False] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "home"}, "within='home'"),
        ({"at": {"sex": "x"}}, "'f', 'm'"),
        ({"at": {"age": "old"}}, "finite number"),
        ({"at": [20]}, "maps covariates"),
        ({"at": {"age": range(600)}, "by": "sex"}, "1,200 combinations"),
        ({"by": "sex", "within": "sex"}, "two columns called 'sex'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ps.SeqError, match=message):
        PEOPLE.seq.predicted_probabilities(FORMULA, **options)


def measures(table):
    return dict(table.filter(pl.col("term").is_null()).select("statistic", "value").rows())


def test_a_logits_statistics_agree_with_nnet():
    table = COUNTED.seq.fit_statistics(FORMULA)
    found = measures(table)
    assert_agrees(found, R["logit"])
    sizes = PEOPLE.group_by("cluster").agg(pl.col("w").sum())["w"].to_numpy()
    null = sizes @ np.log(sizes / sizes.sum())
    assert found["mcfadden_r2"] == pytest.approx(1 - R["logit"]["log_likelihood"] / null)
    ratios = np.exp(2 * np.array([null - R["logit"]["log_likelihood"], null]) / sizes.sum())
    assert found["nagelkerke_r2"] == pytest.approx((1 - ratios[0]) / (1 - ratios[1]))
    tests = table.filter(statistic="likelihood_ratio")
    expected = [("(all)", 12), ("sex", 6), ("area", 8), ("age", 2), ("sex × area", 4)]
    assert tests.select("term", "df").rows() == expected
    assert tests["value"][2] == pytest.approx(R["area_test"])


def test_a_linear_models_statistics_agree_with_lm():
    table = COUNTED.seq.fit_statistics("wage ~ cluster + age")
    assert_agrees(measures(table), R["linear"])
    value, p_value = R["linear_tests"].values()
    assert_agrees(table.tail(2), {"value": value, "p_value": p_value})


def test_a_design_based_test_agrees_with_regtermtest():
    table = WEIGHTED.seq.fit_statistics("wage ~ area + age", **DESIGN).filter(term="area")
    assert table.row(0)[2:] == pytest.approx(R["survey_test"])


def test_a_test_of_one_coefficient_is_its_t_test():
    table = WEIGHTED.seq.fit_statistics("died ~ sex + age", errors_by="home")
    coefficients = WEIGHTED.seq.regression("died ~ sex + age", errors_by="home")
    np.testing.assert_allclose(table["p_value"][-2:], coefficients["p_value"][-2:])


def test_more_coefficients_than_groups_cannot_be_tested():
    with pytest.warns(ps.SeqWarning, match="too few groups"):
        row = PEOPLE.seq.fit_statistics(FORMULA, errors_by="stratum").filter(term="(all)")
    assert row.select("df", "p_value").row(0) == (12, None)


def test_a_poisson_models_statistics_agree_with_glm():
    table = COUNTED.seq.fit_statistics(
        "visits ~ cluster + age", family="poisson", offset="log(years)"
    )
    assert_agrees(measures(table), R["poisson_measures"])


def test_statistics_need_an_intercept():
    with pytest.raises(ps.SeqError, match="intercept"):
        PEOPLE.seq.fit_statistics("wage ~ 0 + sex")
