import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from tests.regressions.outcomes import PEOPLE


def drawn(chart):
    return [pl.DataFrame(values) for values in chart.to_dict()["datasets"].values()]


def picture(chart, folder):
    chart.save(folder / "chart.svg")
    return (folder / "chart.svg").read_text(encoding="utf-8")


def test_terms_are_named_with_their_base_levels(tmp_path):
    table = PEOPLE.seq.multinomial("cluster ~ sex * area + age", reference={"area": "c"})
    labels = {"sex": 'Sex"', "area=b": "Towns", "age": "Age in years"}
    text = picture(table.seq.plot.coefficients(labels=labels), tmp_path)
    for label in (
        'Sex": m (vs f)',
        "area: a (vs c)",
        "Towns (vs c)",
        "Age in years",
        'Sex": m × area: a',
    ):
        assert f">{label}<" in text
    with pytest.raises(ps.SeqError, match="none of the names in labels: 'sx'"):
        table.seq.plot.coefficients(labels={"sx": "Sex"})


def test_the_labels_of_a_table_serve_its_charts(tmp_path):
    outcome = PEOPLE["cluster"].max()
    labels = {"sex": "Sex", "m": "Men", "f": "Women", f"outcome={outcome}": "Last", "other": "x"}
    effects = PEOPLE.seq.marginal_effects("cluster ~ sex").seq.plot.coefficients(labels=labels)
    assert ">Sex: Men (vs Women)<" in picture(effects, tmp_path)
    assert ">Last<" in picture(effects, tmp_path)
    predicted = PEOPLE.seq.predicted_probabilities("cluster ~ sex", by="sex")
    text = picture(predicted.seq.plot.predicted_probabilities(labels=labels), tmp_path)
    assert [word for word in ("Sex", "Men", "Women", "Last") if f">{word}<" not in text] == []


def test_a_narrow_panel_keeps_a_scale(tmp_path):
    table = pl.DataFrame({"outcome": list("abcd"), "estimate": [-0.14, 0.2, 0.25, -0.1]})
    estimate = pl.col("estimate")
    table = table.with_columns(
        sample=pl.lit("all"), term=pl.lit("x"), conf_low=estimate - 0.08, conf_high=estimate + 0.06
    )
    table.seq.plot.coefficients(per_row=4).save(tmp_path / "a.svg", width="120mm", font_size=8)
    assert ">0.2<" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_level_with_its_own_intercept_has_no_base():
    assert PEOPLE.seq.regression("wage ~ 0 + sex + area")["base"].to_list() == [
        None,
        None,
        "a",
        "a",
    ]


def test_effects_of_groups_stand_side_by_side():
    table = PEOPLE.seq.marginal_effects("cluster ~ sex * area", by="area")
    (values,) = drawn(table.seq.plot.coefficients())
    assert values["sample"].to_list() == table["area"].to_list()
    np.testing.assert_allclose(values["conf_low"], table["conf_low"])


def test_hazard_ratios_have_their_own_axis(tmp_path):
    table = PEOPLE.seq.survival("month", event="died", landmark=0).cox
    assert ">Hazard ratio<" in picture(table.seq.plot.coefficients(odds_ratios=True), tmp_path)


@pytest.mark.parametrize(("by", "mark"), [(["area", "sex"], "rule"), (["age", "sex"], "area")])
def test_probabilities_are_drawn_with_their_intervals(by, mark):
    table = PEOPLE.seq.predicted_probabilities("cluster ~ sex + area + age", by=by)
    chart = table.seq.plot.predicted_probabilities()
    (values,) = drawn(chart)
    assert values.select("x", "series").rows() == table.select(by).rows()
    np.testing.assert_allclose(values["conf_high"], table["conf_high"])
    assert chart.to_dict()["vconcat"][0]["spec"]["layer"][0]["mark"]["type"] == mark


def test_curves_start_at_1_and_count_those_at_risk():
    curves = PEOPLE.seq.survival("month", event="died", landmark=6).curves
    steps, counts = sorted(drawn(curves.seq.plot.survival()), key=len, reverse=True)
    np.testing.assert_allclose(steps["estimate"], [1, 1, 1, *curves["estimate"]])
    for group, time, people in counts.rows():
        later = PEOPLE.filter(pl.col("month") > 6, pl.col("month") - 6 >= time, cluster=int(group))
        assert people == later.height
