"""Memberships as the outcome, and as predictors."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.support import FIXTURES

R = json.loads((FIXTURES / "soft.json").read_text("utf-8"))
NUMBERS = ["estimate", "std_error"]


def people(fit):
    columns = {f"membership_{i}": each for i, each in enumerate(np.array(fit["membership"]).T, 1)}
    return pl.DataFrame({"x": R["x"], **columns}).with_row_index("id")


def stacked(frame):
    """A row for each person and cluster, weighted by the membership."""
    long = frame.unpivot(index=["id", "x"], variable_name="cluster")
    return long.seq.weighted("value", kind="frequency")


def test_two_clusters_equal_the_quasibinomial_of_r():
    table = people(R["fits"][1]).seq.regression("membership ~ x", errors="plain")
    for column in NUMBERS:
        np.testing.assert_allclose(table[column], R["two"][column], rtol=1e-6)


def test_three_clusters_equal_r_and_have_the_sandwich_errors_of_their_definition():
    frame = people(R["fits"][0])
    table = frame.seq.multinomial("membership ~ x", errors="plain")
    np.testing.assert_allclose(table["estimate"], R["three"], atol=1e-5)
    assert table["outcome"].to_list() == [2, 2, 3, 3]
    design = np.column_stack([np.ones(frame.height), R["x"]])
    odds = np.exp(design @ np.reshape(R["three"], (2, 2)).T)
    fitted = odds / (1 + odds.sum(axis=1, keepdims=True))
    residuals = np.array(R["fits"][0]["membership"])[:, 1:] - fitted
    scores = np.array([np.kron(*each) for each in zip(residuals, design, strict=True)])
    bread = np.linalg.inv(
        sum(
            np.kron(np.diag(p) - np.outer(p, p), np.outer(row, row))
            for p, row in zip(fitted, design, strict=True)
        )
    )
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    np.testing.assert_allclose(table["std_error"], errors, rtol=1e-4)


def test_effects_predictions_and_another_base_equal_those_of_stacked_rows():
    frame = people(R["fits"][0])
    for method, options in [
        (ps.marginal_effects, {}),
        (ps.predicted_probabilities, {"at": {"x": 1}}),
    ]:
        found = method(frame.lazy(), "membership ~ x", **options)
        expected = method(stacked(frame), "cluster ~ x", **options)
        np.testing.assert_allclose(found["estimate"], expected["estimate"], rtol=1e-6)
    found = frame.seq.multinomial("membership ~ x", reference={"membership": 3})
    expected = stacked(frame).seq.multinomial("cluster ~ x", reference={"cluster": "membership_3"})
    np.testing.assert_allclose(found["estimate"], expected["estimate"], rtol=1e-6)


def test_memberships_of_0_and_1_give_the_model_of_the_partition():
    frame = people(R["fits"][0]).select("x", membership=pl.int_range(pl.len()) % 3 + 1)
    frame = frame.with_columns(seq_weight=1 + pl.col("x").abs())
    expected = frame.seq.multinomial("membership ~ x")
    assert_frame_equal(frame.to_dummies("membership").seq.multinomial("membership ~ x"), expected)


def test_frequency_weights_equal_repeated_rows_and_nulls_are_counted():
    frame = people(R["fits"][0]).with_columns(seq_count=pl.col("id") % 3)
    repeated = frame.select(
        pl.exclude("seq_count").gather(np.repeat(range(36), frame["seq_count"]))
    )
    expected = repeated.seq.multinomial("membership ~ x")
    assert_frame_equal(frame.seq.multinomial("membership ~ x"), expected)
    with_null = pl.concat([repeated, pl.DataFrame({"x": [1.0]})], how="diagonal")
    found = with_null.seq.multinomial("membership ~ x")
    assert_frame_equal(found, expected.with_columns(n_missing=pl.col("n_missing") + 1))


def test_a_fractional_outcome_has_wald_tests_and_no_likelihood():
    table = people(R["fits"][0]).seq.fit_statistics("membership ~ x")
    assert table["statistic"].to_list() == ["n", "n_missing", "parameters", "wald_f", "wald_f"]
    assert table["p_value"][-1] < 0.05


@pytest.mark.parametrize(
    ("short", "reference", "long"),
    [
        ("membership", None, "membership_2 + membership_3"),
        ("membership", {"membership": 2}, "membership_1 + membership_3"),
        ("0 + membership", None, "0 + membership_1 + membership_2 + membership_3"),
        ("membership * id", None, "(membership_2 + membership_3) * id"),
    ],
)
def test_as_predictors_they_stand_for_their_columns(short, reference, long):
    frame = people(R["fits"][0])
    found = frame.seq.regression(f"x ~ {short}", reference=reference)
    assert_frame_equal(found, frame.seq.regression(f"x ~ {long}"))


def test_noise_is_an_outcome_and_the_deviant_cases_can_be_left_out():
    careers = ps.datasets.careers(200, periods=24).seq.om().seq.fuzzy_clara(2, noise=15)
    flagged = careers.seq.flag_deviant()
    table = flagged.seq.regression_sensitivity("membership ~ siblings")
    expected = flagged.filter(~pl.col("deviant")).seq.multinomial("membership ~ siblings")
    assert expected["outcome"].to_list() == ["2", "2", "noise", "noise"]
    assert_frame_equal(table.filter(sample="without_deviant")[NUMBERS], expected[NUMBERS])
    assert flagged.seq.coefficient_shifts("membership ~ siblings", draws=0)["estimable"].all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("membership ~ x", {"family": "gaussian"}, "need family='multinomial'"),
        ("membership ~ membership_1", {}, "both sides"),
        ("membership_2 ~ membership", {}, "both sides"),
        ("x ~ log(membership)", {}, "takes no function"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ps.SeqError, match=message):
        people(R["fits"][0]).seq.regression(formula, **options)
