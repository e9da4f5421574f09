"""The remaining association and RARCAT, against R's values and plain versions."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import polars_seq as ps
from benchmarks.calibration import generators
from polars_seq.validation.pooling.crossed_effects import pool
from tests.support import SHARED, case_costs, case_frame, needs_shared


def case_named(name):
    cases = json.loads((SHARED / "further" / "association.json").read_text(encoding="utf-8"))
    return next(case for case in cases if case["id"] == name)


def measured(case):
    frame = case_frame(case, weighted=False)
    is_lcs = case["settings"]["distance"]["method"] == "LCS"
    frame = frame.seq.distance("lcs") if is_lcs else frame.seq.om(**case_costs(case))
    return frame.seq.weighted(case["settings"]["weights"], kind="frequency")


def people(seed=0, n=120):
    generator = np.random.default_rng(seed)
    codes, labels = generators.types(generator, n, 3, sd=2)
    return generators.frame_of(
        work=codes,
        cluster=labels + 1,
        age=generator.normal(size=n) + labels,
        sex=generator.integers(2, size=n),
        area=generator.choice(list("abc"), n),
        w=generator.uniform(0.3, 3, n),
    ).seq.om()


@needs_shared
@pytest.mark.parametrize("name", ["mvad", "mvad_weighted", "biofam_numeric"])
def test_the_remaining_association_is_rs(name):
    case = case_named(f"clustassoc_{name}")
    covariate = case["settings"]["covariate"]
    labels = [pl.Series(f"k{k}", each) for k, each in enumerate(case["settings"]["labels"], 2)]
    frame = measured(case).with_columns(labels)
    if case["settings"]["numeric"]:
        frame = frame.cast({covariate: pl.Int64})
    clusters = [each.name for each in labels]
    found = frame.seq.remaining_association(covariate, cluster=clusters, permutations=9)
    expected = case["expected"]
    for column in ("k", "unaccounted", "remaining"):
        np.testing.assert_allclose(found[column], expected[column][1:], rtol=1e-6)
    np.testing.assert_allclose(found["association"], expected["remaining"][0], rtol=1e-6)
    np.testing.assert_allclose(found["bic"], expected["bic"][1:], atol=0.01)
    np.testing.assert_allclose(found["bic_unclustered"], expected["bic"][0], atol=0.01)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from(["age", "area"]))
def test_the_remaining_association_is_a_difference_of_projections(seed, covariate):
    frame = people(seed, 40).seq.weighted("w")
    weight = frame["w"].to_numpy()
    centring = np.eye(40) - weight / weight.sum()
    root = np.sqrt(weight)[:, None]
    gower = root * (centring @ (-frame.seq.matrix() / 2) @ centring.T) * root.T

    def r2(*names):
        parts = [frame.select(n) if n == "age" else frame[n].to_dummies() for n in names]
        design = root * np.hstack([np.ones((40, 1)), *(part.to_numpy() for part in parts)])
        return np.trace(design @ np.linalg.pinv(design, 1e-10) @ gower) / np.trace(gower)

    row = frame.seq.remaining_association(covariate, permutations=0).row(0, named=True)
    assert row["remaining"] == pytest.approx(r2("cluster", covariate) - r2("cluster"), abs=1e-7)
    assert row["association"] == pytest.approx(r2(covariate), abs=1e-7)
    assert row["p_value"] is row["remaining_chance"] is None


def test_the_chance_level_is_that_of_a_covariate_shuffled_within_clusters():
    frame = people()
    shuffled = [
        frame.with_columns(pl.col("area").shuffle(seed).over("cluster"))
        .seq.remaining_association("area", permutations=0)["remaining"]
        .item()
        for seed in range(100)
    ]
    chance = frame.seq.remaining_association("area")["remaining_chance"].item()
    assert chance == pytest.approx(np.mean(shuffled), rel=0.15)


def test_what_remains_is_found_and_what_the_clusters_determine_is_not():
    frame = people().with_columns(coarse=pl.col("cluster") == 1, kind=pl.col("cluster") * 0.1)
    found = frame.seq.remaining_association("kind", cluster=["coarse", "cluster"])
    assert found["p_value"].to_list() == [0.001, None]
    assert found.select("df", "remaining").row(1) == (0, 0)
    as_groups = frame.seq.remaining_association("C(kind)", cluster="sex", permutations=0)
    assert as_groups["df"].item() == 2


def test_the_chance_level_of_many_people_is_scaled_from_those_tested():
    frame = people().with_columns(times=1000)
    few = frame.seq.remaining_association("area", permutations=199)
    many = frame.seq.weighted("times", kind="frequency")
    many = many.seq.remaining_association("area", permutations=49)
    assert many["remaining"].item() == pytest.approx(few["remaining"].item())
    assert many["remaining_chance"].item() * 1000 == pytest.approx(few["remaining_chance"][0], 0.3)


@needs_shared
def test_the_pooling_is_rs():
    case = case_named("rarcat_pooling_mvad200")
    labels = np.array(case["settings"]["labels"])
    effects, errors = (np.array(each, float) for each in case["settings"]["bootstrap"].values())
    names = ("pooled_ame", "std_error", "sd_replicate", "sd_person")
    for term, cluster in np.ndindex(2, 3):
        own = labels == cluster + 1
        values, precision = np.nan_to_num([effects[term, own], errors[term, own] ** -2])
        found = pool(values, precision, np.ones(own.sum()))
        expected = [case["expected"][name][term][cluster] for name in names]
        numbers = [found.mean, found.error, found.sd_replicate, found.sd_person]
        np.testing.assert_allclose(numbers, expected, atol=1e-4)


@needs_shared
@pytest.mark.parametrize("name", ["rarcat_pooling_mvad200", "rarcat_mvad"])
def test_rarcat_is_rs(name):
    case = case_named(name)
    frame = measured(case).with_columns(cluster=pl.Series(case["settings"]["labels"]))
    formula = "cluster ~ " + " + ".join(case["settings"]["terms"])
    found = frame.seq.rarcat(formula, method="ward_d", replicates=40)
    expected = {key: np.array(value).T.ravel() for key, value in case["expected"].items()}
    np.testing.assert_allclose(found["naive_estimate"], expected["naive_ame"], atol=1e-5)
    np.testing.assert_allclose(found["naive_std_error"], expected["naive_std_error"], atol=1e-5)
    # R's values come from 20 replicates, and have their Monte Carlo error.
    noise = np.hypot(expected["std_error"], found["std_error"] * np.sqrt(1 / 20 + 1 / 40))
    assert (np.abs(found["estimate"] - expected["pooled_ame"]) < 3 * noise).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_pooling_is_reml_and_a_multiple_is_a_repeated_person(seed):
    generator = np.random.default_rng(seed)
    values = (
        generator.normal(size=(7, 6)) + generator.normal(size=(7, 1)) + generator.normal(size=6)
    )
    precision = generator.uniform(0.5, 2, (7, 6)) * (generator.random((7, 6)) < 0.8)
    multiples = generator.integers(1, 3, 7)
    repeated = np.repeat(np.arange(7), multiples)
    person, replicate = np.nonzero(precision[repeated])
    y = values[repeated][person, replicate]

    def fitted(sd):
        covariance = np.diag(sd[2] ** 2 / precision[repeated][person, replicate])
        covariance += sd[0] ** 2 * (person[:, None] == person)
        covariance += sd[1] ** 2 * (replicate[:, None] == replicate)
        inverse = np.linalg.inv(covariance)
        mean = (inverse @ y).sum() / inverse.sum()
        deviance = np.linalg.slogdet(covariance)[1] + np.log(inverse.sum())
        return deviance + (y - mean) @ inverse @ (y - mean), mean, inverse.sum() ** -0.5

    best = minimize(lambda sd: fitted(sd)[0], np.ones(3)).x
    found = pool(values, precision, multiples.astype(float))
    numbers = [found.mean, found.error, found.sd_person, found.sd_replicate]
    np.testing.assert_allclose(numbers, [*fitted(best)[1:], *np.abs(best[:2])], atol=1e-3)


def test_values_that_every_person_shares_pool_to_their_mean_and_spread():
    effects = np.random.default_rng(0).normal(size=30)
    found = pool(np.tile(effects, (50, 1)), np.ones((50, 30)), np.ones(50))
    numbers = [found.mean, found.sd_replicate, found.sd_person]
    np.testing.assert_allclose(numbers, [effects.mean(), effects.std(ddof=1), 0], atol=1e-3)


@pytest.mark.parametrize("weights", [None, "w"])
def test_firm_clusters_keep_the_effects_of_their_own_logits(weights):
    frame = people(n=300).seq.weighted(weights)
    frame = frame.with_columns(area=pl.when(pl.col("id") > 5).then("area"))
    terms = "age * sex + area"
    found = frame.seq.rarcat(f"cluster ~ {terms}", reference={"area": "b"}, replicates=40)
    own = frame.with_columns(first=pl.col("cluster") == 1)
    expected = own.seq.marginal_effects(f"first ~ {terms}", reference={"area": "b"})
    expected = expected.filter(outcome=True)
    first = found.filter(outcome=1)
    assert first["term"].to_list() == expected["term"].to_list()
    assert first["n"][0] == 295
    np.testing.assert_allclose(first["naive_estimate"], expected["estimate"], atol=1e-6)
    np.testing.assert_allclose(first["naive_std_error"], expected["std_error"], rtol=1e-4)
    assert ((found["estimate"] - found["naive_estimate"]).abs() < found["std_error"] / 2).all()
    # Unlike the delta method, a resample also varies the people over whom effects are averaged.
    assert (found["std_error"] / found["naive_std_error"]).is_between(0.75, 1.75).all()


def test_an_effect_on_clusters_that_no_resample_finds_shrinks():
    frame = people().with_columns(cluster=(pl.col("sex") + (pl.col("id") % 9 == 0)) % 2)
    found = frame.seq.rarcat("cluster ~ sex", method="ward", k=range(2, 5), replicates=20)
    assert found["naive_estimate"].abs().min() > 0.6
    assert found["estimate"].abs().max() < 0.1
    assert found.seq.plot.coefficients().to_dict()


def test_a_term_that_follows_from_another_is_null():
    frame = people().with_columns(twice=2 * pl.col("age"))
    with pytest.warns(ps.SeqWarning, match="'twice' on cluster 1"):
        found = frame.seq.rarcat("cluster ~ age + twice + sex", method="ward", replicates=5)
    assert found.drop_nulls("estimate")["term"].to_list() == ["sex"] * 3


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("age + sex", {}, "needs a formula like"),
        ("cluster ~ age", {"replicates": 2}, "3 or more"),
        ("cluster ~ age", {"k": 1}, "2 or more"),
        ("cluster ~ age", {"reference": {"cluster": 2}}, "no base cluster"),
        ("cluster ~ age", {"method": "kmeans"}, "not known"),
        ("age ~ cluster", {}, "must be the typology"),
    ],
)
def test_rarcat_refuses(formula, options, message):
    with pytest.raises(ps.SeqError, match=message):
        people().seq.rarcat(formula, **options)
