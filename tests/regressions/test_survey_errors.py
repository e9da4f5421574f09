"""Sandwich, jackknife and replicate errors, against R's survey and against their definitions."""

import json

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import polars_seq as ps
from polars_seq.regressions.errors import sandwich
from tests.support import FIXTURES

R = json.loads((FIXTURES / "survey.json").read_text(encoding="utf-8"))
PEOPLE = pl.DataFrame(R["people"], strict=False)
SAMPLE = PEOPLE.with_columns(
    pl.Series(f"rep{number}", weights) for number, weights in enumerate(R["replicates"])
).seq.weighted("w")
FORMULAS = {"gaussian": "wage ~ sex + age", "binomial": "owner ~ sex + age"}
REPLICATES = {"replicate_weights": cs.starts_with("rep")}
DESIGNS = {
    "stratified": {"strata": "stratum", "errors_by": "psu"},
    "people_in_strata": {"strata": "stratum"},
    **{name: {**REPLICATES, "replicate_scale": name} for name in ("bootstrap", "brr", "sdr")},
}


def assert_agrees(table, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, rtol=1e-5)


@pytest.mark.parametrize("family", FORMULAS)
@pytest.mark.parametrize("design", DESIGNS)
def test_plain_errors_and_tests_are_those_of_svyglm(design, family):
    table = SAMPLE.seq.regression(FORMULAS[family], errors="plain", **DESIGNS[design])
    assert_agrees(table, R[design][family])


def test_a_multinomial_logit_agrees_with_svyglm():
    table = SAMPLE.seq.multinomial("cluster ~ sex + age", errors="plain", **DESIGNS["stratified"])
    assert_agrees(table, R["multinomial"])


def test_weight_0_keeps_the_design_of_a_subpopulation():
    inside = (pl.col("sex") == "f") & (pl.col("home") != 7)
    women = PEOPLE.with_columns(pl.col("w") * inside).seq.weighted("w")
    table = women.seq.regression("wage ~ age", errors="plain", **DESIGNS["stratified"])
    assert_agrees(table, R["women"])


@pytest.mark.parametrize("family", FORMULAS)
def test_replicates_may_each_have_a_scale(family):
    size = pl.col("psu").n_unique().over("stratum")
    weights = {
        f"jk{home}": pl.when(pl.col("stratum") == stratum)
        .then((pl.col("home") != home) * size / (size - 1))
        .otherwise(1.0)
        * pl.col("w")
        for home, stratum in PEOPLE.select("home", "stratum").unique().sort("home").rows()
    }
    scales = sorted(PEOPLE.select("home", (size - 1) / size).unique().rows())
    table = SAMPLE.with_columns(**weights).seq.regression(
        FORMULAS[family],
        errors="plain",
        replicate_weights=list(weights),
        replicate_scale=[scale for _, scale in scales],
    )
    np.testing.assert_allclose(table["std_error"], R["jackknife"][family]["std_error"], rtol=1e-5)


def test_by_default_replicates_deviate_from_the_estimate():
    table = SAMPLE.seq.regression(FORMULAS["binomial"], **DESIGNS["bootstrap"])
    expected = R["around_the_estimate"]["binomial"]["std_error"]
    np.testing.assert_allclose(table["std_error"], expected, rtol=1e-5)
    assert table["df"].to_list() == [11] * 3


@pytest.mark.parametrize("cells", [1, 2**17])
@pytest.mark.parametrize(("errors_by", "name"), [("home", "groups"), (None, "people")])
def test_by_default_a_linear_model_has_the_jackknifes_errors(errors_by, name, cells, monkeypatch):
    monkeypatch.setattr(sandwich, "_CELLS", cells)
    table = SAMPLE.seq.regression(FORMULAS["gaussian"], errors_by=errors_by)
    np.testing.assert_allclose(table["std_error"], R[f"{name}_left_out"], rtol=1e-6)


def test_the_default_in_strata_is_near_the_stratified_jackknife():
    table = SAMPLE.seq.regression(FORMULAS["gaussian"], **DESIGNS["stratified"])
    np.testing.assert_allclose(table["std_error"], R["jackknife"]["gaussian"]["std_error"], 0.1)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([3, 8, 70]))
def test_a_logit_equals_its_definition(seed, n_groups):
    rng = np.random.default_rng(seed)
    n = 140
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    y = rng.permutation(n) % 3
    group = rng.permutation(n) % n_groups if n_groups < 10 else rng.integers(n_groups, size=n)
    w = rng.lognormal(size=n)
    frame = pl.DataFrame({"y": y, "a": x[:, 1], "b": x[:, 2], "group": group, "seq_weight": w})
    table = frame.seq.multinomial("y ~ a + b", errors_by="group", confidence=0.9)

    odds = np.exp(x @ table["estimate"].to_numpy().reshape(2, 3).T)
    p = odds / (1 + odds.sum(axis=1, keepdims=True))
    scores = np.array([np.kron((y[i] == np.array([1, 2])) - p[i], x[i]) for i in range(n)])
    parts = np.array(
        [np.kron(np.diag(p[i]) - np.outer(p[i], p[i]), np.outer(x[i], x[i])) for i in range(n)]
    )
    inverse = np.linalg.inv(np.tensordot(w, parts, 1))
    inside = [group == each for each in np.unique(group)]
    steps = [np.linalg.solve(np.tensordot(w * ~g, parts, 1), (w * g) @ scores) for g in inside]
    shrink = 1 - 1 / len(inside)
    error = np.sqrt(shrink * np.square(steps).sum(axis=0))
    added = np.array([np.diag(inverse @ np.tensordot(w * g, parts, 1) @ inverse) for g in inside])
    freedom = np.maximum(shrink * added.sum(axis=0) ** 2 / (added**2).sum(axis=0), 1)
    np.testing.assert_allclose(table["std_error"], error, rtol=1e-5)
    np.testing.assert_allclose(table["df"], freedom, rtol=1e-5)
    margin = stats.t.ppf(0.95, freedom) * error
    np.testing.assert_allclose(table["conf_high"] - table["estimate"], margin, rtol=1e-5)


def test_a_mean_of_equal_groups_has_the_t_test_of_their_means():
    y = np.random.default_rng(0).normal(size=(5, 8))
    frame = pl.DataFrame({"y": y.ravel(), "group": np.repeat(range(5), 8)})
    row = frame.seq.regression("y ~ 1", errors_by="group").row(0, named=True)
    assert row["df"] == pytest.approx(4)
    assert row["p_value"] == pytest.approx(stats.ttest_1samp(y.mean(axis=1), 0).pvalue)


def test_a_term_that_rests_on_one_group_has_no_error():
    frame = PEOPLE.with_columns(capital=pl.col("home") == 1)
    with pytest.warns(ps.SeqWarning, match="No standard error can be given for 'capital=true'"):
        table = frame.seq.regression("wage ~ capital + sex", errors_by="home")
    assert table["std_error"].is_null().to_list() == [False, True, False]
    assert table["estimate"].null_count() == 0


def test_a_term_that_a_replicate_loses_has_no_error():
    frame = SAMPLE.with_columns(capital=pl.col("home") == 1)
    with pytest.warns(ps.SeqWarning, match="No standard error"):
        table = frame.seq.regression("wage ~ capital + sex", **DESIGNS["bootstrap"])
    assert table["std_error"].is_null().to_list() == [False, True, False]


@pytest.mark.parametrize("errors_by", [None, "psu"])
def test_frequency_weights_equal_repeated_rows_in_strata(errors_by):
    counted = PEOPLE.with_columns(seq_count=pl.col("w") % 3)
    repeated = PEOPLE[np.repeat(np.arange(PEOPLE.height), counted["seq_count"])].reverse().lazy()
    first, second = (
        frame.seq.marginal_effects("cluster ~ sex + age", strata="stratum", errors_by=errors_by)
        for frame in (counted, repeated)
    )
    assert_frame_equal(first, second, check_exact=True)


def test_a_reduced_sample_uses_the_replicates_of_its_people():
    far = pl.col("age") > 36
    flags = {"far_from_cluster": far, "far_from_medoid": far, "noise": False, "deviant": far}
    design = DESIGNS["bootstrap"]
    table = SAMPLE.with_columns(**flags).seq.regression_sensitivity("owner ~ sex", **design)
    alone = SAMPLE.filter(~far).seq.regression("owner ~ sex", **design)
    reduced = table.filter(sample="without_deviant")
    np.testing.assert_allclose(reduced["std_error"], alone["std_error"], rtol=1e-6)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (SAMPLE, {"errors": "HC3"}, "'small_sample', 'plain'"),
        (SAMPLE.filter(pl.col("home") != 1), DESIGNS["stratified"], "strata 1 have only one"),
        (SAMPLE, REPLICATES, "needs replicate_scale"),
        (SAMPLE, {"replicate_scale": "brr"}, "needs replicate_weights"),
        (SAMPLE, {**REPLICATES, "replicate_scale": [1, 2]}, "2 numbers for 12"),
        (SAMPLE, {**DESIGNS["brr"], "strata": "stratum"}, "already reflect"),
        (SAMPLE.seq.weighted(None), DESIGNS["brr"], "main weights"),
        (SAMPLE.with_columns(rep3=-1), DESIGNS["brr"], "'rep3' are negative"),
        (SAMPLE, {"replicate_weights": "rep1", "replicate_scale": 1}, "two or more"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ps.SeqError, match=message):
        frame.seq.regression("owner ~ sex", **options)


@pytest.mark.parametrize("errors_by", [None, "home"])
@pytest.mark.parametrize("family", ["multinomial", "gaussian", "poisson"])
def test_sparing_the_light_groups_of_large_data_changes_next_to_nothing(
    family, errors_by, monkeypatch
):
    generator = np.random.default_rng(0)
    n = 12_000
    kind = np.searchsorted([12, 300], generator.permutation(n), side="right")
    columns = {"y": generator.integers(3, size=n), "x": generator.normal(size=n), "kind": kind}
    frame = pl.DataFrame(columns).with_columns(
        w=generator.lognormal(0, 0.5, n), home=generator.integers(n // 2, size=n)
    )
    options = {"family": family, "errors_by": errors_by}
    quick = frame.seq.weighted("w").seq.regression("y ~ x + C(kind)", **options)
    monkeypatch.setattr(sandwich, "_MANY_UNITS", n)
    exact = frame.seq.weighted("w").seq.regression("y ~ x + C(kind)", **options)
    assert not quick["df"].equals(exact["df"])
    assert exact["df"].min() < 12
    np.testing.assert_allclose(quick["std_error"], exact["std_error"], rtol=2e-3)
    np.testing.assert_allclose(1 / quick["df"], 1 / exact["df"], atol=1e-3)
