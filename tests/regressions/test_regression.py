import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.regressions.formulas import design
from tests.support import FIXTURES, case_frame, reference_cases

R = json.loads((FIXTURES / "regression.json").read_text(encoding="utf-8"))
PEOPLE = pl.DataFrame(R["people"], strict=False)
FORMULAS = {
    "multinomial": "cluster ~ sex * age + area",
    "binomial": "owner ~ cluster + age",
    "gaussian": "wage ~ cluster * sex + age",
}


def typed_covariates(case):
    settings = case["settings"]
    names = {name for term in settings["terms"] for name in term.split(":")}
    return case_frame(case).with_columns(
        *(pl.col(name).cast(pl.Float64) for name in names - set(settings["levels"])),
        *(pl.col(name).cast(pl.Enum(levels)) for name, levels in settings["levels"].items()),
        cluster=pl.Series(settings["labels"]),
    )


@reference_cases("regression")
def test_coefficients_match_nnet(case):
    settings, expected = case["settings"], case["expected"]
    dropped = pl.int_range(pl.len()).is_in(settings["exclude_rows"])
    frame = typed_covariates(case).with_columns(
        far_from_cluster=False, far_from_medoid=dropped, noise=False, deviant=dropped
    )
    table = frame.seq.regression_sensitivity(
        "cluster ~ " + " + ".join(settings["terms"]), reference={"cluster": settings["reference"]}
    ).filter(sample="without_dissimilar")

    names = [term.replace(" × ", ":").replace("=", "") for term in table["term"]]
    assert names == ["Intercept", *expected["names"][1:]] * len(expected["outcomes"])
    assert table["outcome"].unique(maintain_order=True).to_list() == expected["outcomes"]
    for ours, theirs in [("estimate", "coefficients"), ("std_error", "standard_errors")]:
        np.testing.assert_allclose(table[ours], np.ravel(expected[theirs]), rtol=1e-5, atol=1e-6)
    if not settings["weights"]:
        assert table["n"][0] == expected["n"]
        assert table["n_missing"][0] == case["rows"] - expected["n"] - len(settings["exclude_rows"])


@pytest.mark.parametrize("family", FORMULAS)
@pytest.mark.parametrize("errors", ["frequency", "sampling", "clustered"])
@pytest.mark.parametrize("chunk", [7, 8192])
def test_errors_match_rs_sandwich(family, errors, chunk, monkeypatch):
    monkeypatch.setattr(design, "_CHUNK", chunk)
    frame = PEOPLE.seq.weighted("w", kind="frequency" if errors == "frequency" else "sampling")
    table = frame.seq.regression(
        FORMULAS[family], errors="plain", errors_by="home" if errors == "clustered" else None
    )
    np.testing.assert_allclose(table["estimate"], R[family]["estimate"], rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], R[family][errors], rtol=1e-6)


def test_tests_and_intervals_match_statsmodels():
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    x = PEOPLE.select(pl.lit(1.0), "age").to_numpy()
    fits = {
        "wage": OLS(PEOPLE["wage"].to_numpy(), x).fit(),
        "owner": Logit(PEOPLE["owner"].to_numpy(), x).fit(disp=False),
    }
    for outcome, theirs in fits.items():
        table = PEOPLE.seq.regression(f"{outcome} ~ age", confidence=0.9)
        np.testing.assert_allclose(table["p_value"], theirs.pvalues, rtol=1e-6)
        np.testing.assert_allclose(table["conf_low", "conf_high"], theirs.conf_int(0.1), rtol=1e-6)
    np.testing.assert_allclose(table["odds_ratio_low"], np.exp(theirs.conf_int(0.1)[:, 0]))


@pytest.mark.parametrize("method", [ps.regression, ps.marginal_effects])
@pytest.mark.parametrize("family", FORMULAS)
@pytest.mark.parametrize("errors_by", [None, "home"])
def test_frequency_weights_equal_repeated_rows(method, family, errors_by):
    counted = PEOPLE.with_columns(copies=pl.int_range(pl.len()) % 4)
    repeated = counted[np.repeat(np.arange(counted.height), counted["copies"])]
    assert_frame_equal(
        method(
            counted.seq.weighted("copies", kind="frequency"), FORMULAS[family], errors_by=errors_by
        ),
        method(repeated.reverse().lazy(), FORMULAS[family], errors_by=errors_by),
        check_exact=True,
    )


def test_the_unit_of_sampling_weights_does_not_matter():
    scaled = PEOPLE.with_columns(pl.col("w") * 1234.5)
    first, second = (f.seq.weighted("w").seq.multinomial("cluster ~ sex") for f in (PEOPLE, scaled))
    assert_frame_equal(first, second)


def test_named_clusters_and_reference_levels():
    names = pl.Enum(["work", "school", "home"])
    named = PEOPLE.with_columns((pl.col("cluster") - 1).cast(pl.UInt8).cat.to(names))
    table = named.seq.multinomial("cluster ~ sex", reference={"cluster": "school", "sex": "m"})
    assert table.select("outcome", "term", "reference").rows() == [
        (outcome, term, "school") for outcome in ("work", "home") for term in ("Intercept", "sex=f")
    ]
    men = named.filter(sex="m")["cluster"]
    assert table["odds_ratio"][0] == pytest.approx((men == "work").sum() / (men == "school").sum())


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("N.Eastern + `o'neil [0]`", ["Intercept", "N.Eastern=m", "o'neil [0]"]),
        ("C(owner) + log(age) + I(age^2)", ["Intercept", "owner=1", "log(age)", "age^2"]),
        ("0 + sex + area", ["sex=f", "sex=m", "area=b", "area=c"]),
        ("sex / age", ["Intercept", "sex=m", "sex=f × age", "sex=m × age"]),
        ("sex:C(owner)", ["Intercept", "sex=m × owner=0", "sex=f × owner=1", "sex=m × owner=1"]),
        ("1", ["Intercept"]),
        ("C(`class`) + C(N.Eastern)", ["Intercept", "class=1", "N.Eastern=m"]),
        ("C(class) + log(in) + I(in**2)", ["Intercept", "class=1", "log(in)", "in^2"]),
        ("(class + `o'neil [0]`)**2", ["Intercept", "class", "o'neil [0]", "class × o'neil [0]"]),
    ],
)
def test_formulas_give_readable_terms(formula, terms):
    frame = PEOPLE.with_columns(pl.col("sex").alias("N.Eastern"), pl.col("age").alias("o'neil [0]"))
    frame = frame.rename({"home": "in"}).with_columns(pl.col("owner").alias("class"))
    assert frame.seq.regression(f"wage ~ {formula}")["term"].to_list() == terms


def test_a_formula_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    for call in ("open({!r}, 'w')", "I(open({!r}, 'w'))", "{{open({!r}, 'w')}}"):
        with pytest.raises(ps.SeqError, match="formula"):
            PEOPLE.seq.multinomial("cluster ~ " + call.format(marker.as_posix()))
    assert not marker.exists()


def test_clusters_under_any_name_are_categories():
    careers = ps.datasets.careers(80, periods=12).seq.om().seq.pam(3, name="type")
    terms = careers.seq.regression("siblings ~ type", family="gaussian")["term"]
    assert terms.to_list() == ["Intercept", "type=2", "type=3"]


def test_nulls_are_left_out_and_counted():
    holes = PEOPLE.with_columns(
        sex=pl.when(pl.col("home") != 1).then("sex"),
        age=pl.when(pl.col("home") != 2).then("age").otherwise(float("nan")),
    )
    table = holes.seq.multinomial("cluster ~ sex + age")
    whole = PEOPLE.filter(pl.col("home") > 2).seq.multinomial("cluster ~ sex + age")
    assert_frame_equal(table.drop("n_missing"), whole.drop("n_missing"))
    assert table["n_missing"][0] == (PEOPLE["home"] <= 2).sum() > 0


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("cluster ~ sx", {}, "Did you mean 'sex'"),
        ("sex + age", {}, "no outcome"),
        ("cluster ~ sex age", {}, "cannot be read"),
        ("cluster ~ sex | age", {}, "several parts"),
        ("cluster + sex ~ age", {}, "exactly one outcome"),
        ("cluster ~ sex + age**2", {}, r"I\(age\*\*2\)"),
        ("cluster ~ log(`age`) ^ 2", {}, "inside I"),
        ("cluster ~ (age)**2", {}, "inside I"),
        ("cluster ~ cluster", {}, "both sides"),
        ("cluster ~ log(sex)", {}, "needs numbers"),
        ("cluster ~ log(owner)", {}, "not defined for 0.0"),
        ("cluster ~ C(wage) * C(home)", {}, "limit"),
        ("cluster ~ sex", {"reference": {"sex": "x"}}, "'f', 'm'"),
        ("cluster ~ sex", {"reference": {"age": 20}}, "the formula has"),
        ("cluster ~ sex", {"reference": 2}, "maps variables"),
        ("cluster ~ sex", {"family": "binomial"}, "two values"),
        ("sex ~ cluster", {"family": "gaussian"}, "needs numbers"),
        ("cluster ~ sex", {"family": "probit"}, "not known"),
    ],
)
def test_bad_input_is_explained(formula, options, message):
    with pytest.raises(ps.SeqError, match=message):
        PEOPLE.seq.regression(formula, **options)


@pytest.mark.parametrize("terms", ["sex", "sex + cluster"])
@pytest.mark.parametrize(
    ("outcome", "equations"),
    [("score", ["score"]), ("C(score)", [1, 2, 3]), ("owner", [1]), ("area", ["b", "c"])],
)
def test_the_family_depends_on_the_outcome_alone(outcome, equations, terms):
    frame = PEOPLE.with_columns(score=pl.col("age") % 4)
    table = frame.seq.regression(f"{outcome} ~ {terms}")
    assert table["outcome"].unique(maintain_order=True).to_list() == equations


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float64])
def test_the_effect_of_a_column_of_0_and_1_is_the_change_between_them(dtype):
    numbers = PEOPLE.cast({"owner": dtype}).seq.marginal_effects("cluster ~ owner * age")
    categories = PEOPLE.seq.marginal_effects("cluster ~ C(owner) * age")
    assert numbers["term"][0] == "owner"
    assert_frame_equal(numbers.drop("term", "base"), categories.drop("term", "base"))


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Duration, pl.Boolean, pl.String, pl.Float32, pl.UInt8, pl.Decimal(5, 1)]
)
def test_a_covariate_of_two_values_may_have_any_type(dtype):
    table = PEOPLE.cast({"owner": dtype}).seq.multinomial("cluster ~ owner")
    assert_frame_equal(
        table.drop("term", "base"), PEOPLE.seq.multinomial("cluster ~ owner").drop("term", "base")
    )


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_are_refused(rows):
    with pytest.raises(ps.SeqError):
        PEOPLE.head(rows).seq.multinomial("cluster ~ age")


def test_marginal_effects_match_statsmodels():
    from statsmodels.discrete.discrete_model import MNLogit

    x = PEOPLE.select(pl.lit(1.0), "age", "w").to_numpy()
    theirs = MNLogit(PEOPLE["cluster"].to_numpy(), x).fit(disp=False).get_margeff()
    table = PEOPLE.seq.marginal_effects("cluster ~ age + w", reference={"cluster": 2})
    np.testing.assert_allclose(table["estimate"], theirs.margeff.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], theirs.margeff_se.T.ravel(), rtol=1e-6)


def test_marginal_effects_pass_through_interactions_and_weights():
    frame, formula = PEOPLE.seq.weighted("w"), "cluster ~ sex * age + I(age**2)"
    beta = frame.seq.multinomial(formula)["estimate"].to_numpy().reshape(2, -1)
    man, age = (PEOPLE["sex"] == "m").to_numpy(), PEOPLE["age"].to_numpy()

    def shares(man, age):
        odds = np.exp(np.vstack([0 * age, beta @ [age**0, man, age, age**2, man * age]]))
        return np.average(odds / odds.sum(axis=0), axis=1, weights=PEOPLE["w"])

    by_sex = shares(man | True, age) - shares(man & False, age)
    by_age = (shares(man, age + 1e-4) - shares(man, age - 1e-4)) / 2e-4
    table = frame.seq.marginal_effects(formula)
    np.testing.assert_allclose(table["estimate"], np.column_stack([by_sex, by_age]).ravel(), 1e-6)


@given(st.lists(st.integers(1, 40), min_size=4, max_size=4))
def test_a_two_by_two_table_has_the_textbook_effects(counts):
    a, b, c, d = counts
    frame = pl.DataFrame({"x": list("uuvv"), "y": [0, 1, 0, 1], "seq_count": counts})
    logit = frame.seq.regression("y ~ x").row(1, named=True)
    assert logit["odds_ratio"] == pytest.approx(a * d / (b * c))
    assert logit["std_error"] == pytest.approx(np.sqrt(1 / a + 1 / b + 1 / c + 1 / d))
    (effect,) = frame.seq.marginal_effects("y ~ x").to_dicts()
    assert effect["estimate"] == pytest.approx(d / (c + d) - b / (a + b), abs=1e-9)
    assert effect["std_error"] == pytest.approx(
        np.sqrt(c * d / (c + d) ** 3 + a * b / (a + b) ** 3)
    )


def test_clustered_t_tests_have_the_groups_less_one_degrees_of_freedom():
    from statsmodels.regression.linear_model import OLS

    x, y = np.random.default_rng(0).normal(size=(2, 40))
    house = np.arange(40) % 4
    frame = pl.DataFrame({"x": x, "y": y, "house": house})
    ours = frame.seq.regression("y ~ x", errors="plain", errors_by="house")
    theirs = OLS(y, np.column_stack([np.ones(40), x])).fit(
        cov_type="cluster", cov_kwds={"groups": house}, use_t=True
    )
    np.testing.assert_allclose(ours["p_value"], theirs.pvalues)
    np.testing.assert_allclose(ours["conf_low", "conf_high"].to_numpy(), theirs.conf_int())


def test_a_long_continuous_design_equals_statsmodels():
    from statsmodels.discrete.discrete_model import MNLogit

    rng = np.random.default_rng(0)
    x = rng.normal(size=12_000)
    cluster = (x[:, None] * [0, 1, -1] + rng.gumbel(size=(len(x), 3))).argmax(axis=1)
    ours = pl.DataFrame({"x": x, "cluster": cluster}).seq.multinomial("cluster ~ x")
    theirs = MNLogit(cluster, np.column_stack([np.ones(len(x)), x])).fit(disp=False)
    np.testing.assert_allclose(ours["estimate"], theirs.params.T.ravel(), atol=1e-8)
    np.testing.assert_allclose(ours["std_error"], theirs.bse.T.ravel(), rtol=1e-6)


@pytest.mark.parametrize("method", [ps.multinomial, ps.marginal_effects])
@pytest.mark.parametrize(("kind", "people"), [("sampling", 5), ("frequency", 9)])
def test_n_is_people_and_their_weight_follows_it(method, kind, people):
    frame = pl.DataFrame(
        {
            "cluster": [1, 2, 1, 2, 2, 3, 1, 1],
            "sex": [*"ffmmmx", None, None],
            "w": [1, 2, 3, 1, 2, 0, 4, 0],
        }
    )
    table = method(frame.seq.weighted("w", kind=kind), "cluster ~ sex")
    assert table.columns[table.columns.index("n") + 1] == "weight"
    lost = 1 if kind == "sampling" else 4
    assert table.select("n", "weight", "n_missing").row(0) == pytest.approx((people, people, lost))
    without_zeros = frame.filter(pl.col("w") > 0).seq.weighted("w", kind=kind)
    assert_frame_equal(table, method(without_zeros, "cluster ~ sex"))
