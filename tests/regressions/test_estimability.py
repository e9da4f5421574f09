import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.optimize import linprog

import polars_seq as ps
from polars_seq.regressions import marginal
from polars_seq.regressions.errors.survey import SurveyColumns
from polars_seq.regressions.models.fitting import fit_samples
from polars_seq.regressions.observations import observe
from tests.regressions.test_regression import PEOPLE


def lost(table):
    assert table["estimate"].is_null().to_list() == (~table["estimable"]).to_list()
    return table.filter(~pl.col("estimable")).select("outcome", "term").rows()


def quietly(method, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.SeqWarning)
        return method(*arguments, **options)


def estimable_by_linear_programming(x, y):
    """Find the cells that some direction of the coefficients empties, then what the rest fix."""
    outcomes = np.eye(y.max() + 1)[:, 1:]
    gaps = np.array(
        [
            np.kron(outcomes[own] - other, row)
            for row, own in zip(x, y, strict=True)
            for other in outcomes
        ]
    )
    n, p = gaps.shape
    best = linprog(
        np.r_[np.zeros(p), -np.ones(n)],
        A_ub=np.hstack([-gaps, np.eye(n)]),
        b_ub=np.zeros(n),
        bounds=[(None, None)] * p + [(0, 1)] * n,
    )
    return np.linalg.norm(null_space(gaps[best.x[p:] < 0.5]), axis=1) < 1e-7


@given(st.integers(0, 10**6), st.integers(8, 40), st.booleans())
@example(seed=531, n=20, continuous=True)
def test_estimable_terms_are_those_of_a_linear_program(seed, n, continuous):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, n)) < [[0.5], [0.3]]
    z = rng.normal(size=n).round(2) if continuous else rng.integers(3, size=n)
    y = np.argmax(np.outer(z + a, [0, 1, -1]) + rng.gumbel(size=(n, 3)), axis=1)
    y[:3] = 0, 1, 2
    frame = pl.DataFrame({"y": y, "a": a * 1, "b": b * 1, "z": z})
    table = quietly(frame.seq.multinomial, "y ~ a * b + z")
    x = np.column_stack([np.ones(n), a, b, z, a * b])
    found, exact = table["estimable"].to_numpy(), estimable_by_linear_programming(x, y)
    assert not (found & ~exact).any()
    # In so steep a fit, a term may be bounded only by probabilities too small to tell from 0.
    assert (found == exact).all() or (table["estimate"].abs() > 10).any()


def test_an_empty_cell_takes_only_its_own_term():
    frame = PEOPLE.filter(~((pl.col("area") == "c") & (pl.col("cluster") == 3)))
    with pytest.warns(ps.SeqWarning, match=r"'area=c' \(outcome 3\), through separation"):
        table = frame.seq.multinomial("cluster ~ area")
    assert lost(table) == [(3, "area=c")]
    count = {key: rows.height for key, rows in frame.group_by("area", "cluster")}
    cells = np.array([count[area, cluster] for area in "ac" for cluster in (1, 2)])
    kept = table.filter(outcome=2, term="area=c")
    assert kept["estimate"].item() == pytest.approx(np.log(cells) @ [1, -1, -1, 1])
    assert kept["std_error"].item() == pytest.approx(np.sqrt((1 / cells).sum()))

    with pytest.warns(ps.SeqWarning, match="area=c"):
        assert lost(frame.seq.marginal_effects("cluster ~ area + age")) == [(3, "area=c")]


@pytest.mark.parametrize("outcome", ["wage", "owner"])
def test_collinear_columns_leave_the_others_as_they_were(outcome):
    frame = PEOPLE.with_columns(months=pl.col("age") * 12)
    with pytest.warns(ps.SeqWarning, match="collinear"):
        table = frame.seq.regression(f"{outcome} ~ sex + age + months")
    assert [term for _, term in lost(table)] == ["age", "months"]
    plain = frame.seq.regression(f"{outcome} ~ sex + age")
    numbers = ["estimate", "std_error", "p_value"]
    np.testing.assert_allclose(table[:2, numbers], plain[:2, numbers], rtol=1e-7)


def test_the_warning_stays_short_however_many_terms_are_lost():
    long_names = pl.format("{} school > a long spell of work > out of work", "cluster")
    with pytest.warns(ps.SeqWarning, match="separation") as caught:
        table = PEOPLE.with_columns(cluster=long_names).seq.multinomial("cluster ~ C(home) * sex")
    assert len(lost(table)) > 40
    assert len(str(caught[0].message)) < 500


def test_complete_separation_on_a_number_leaves_nothing():
    frame = pl.DataFrame({"x": np.linspace(-1, 1, 2000)}).with_columns(y=pl.col("x") > 0.3)
    with pytest.warns(ps.SeqWarning, match="separation"):
        assert not frame.seq.multinomial("y ~ x")["estimable"].any()


def test_extreme_values_and_large_units_are_not_separation():
    years = PEOPLE.with_columns(year=2000 - pl.col("age"), cents=pl.col("wage") * 1e9)
    table = years.seq.multinomial("cluster ~ year + I(year**2) + cents")
    centred = years.seq.multinomial("cluster ~ age + I(age**2) + wage")
    np.testing.assert_allclose(table["p_value"][2:4], centred["p_value"][2:4], rtol=1e-6)

    far = PEOPLE.with_columns(
        age=pl.when((pl.col("cluster") == 3) & (pl.col("age") == 40)).then(9999).otherwise("age")
    )
    assert far["age"].max() == 9999
    assert far.seq.multinomial("cluster ~ age")["estimable"].all()


def test_one_rare_person_among_millions_is_estimated():
    frame = pl.DataFrame({"y": [0, 1, 0, 1], "x": list("uuvv"), "seq_count": [1e9, 1, 1, 1]})
    assert frame.seq.multinomial("y ~ x")["odds_ratio"].to_list() == pytest.approx(
        [1e-9, 1e9], 1e-5
    )


def test_a_likelihood_on_which_newton_overshoots():
    frame = pl.DataFrame(
        {
            "x": [0.0, 0, 0.001, 100, -1, -1],
            "y": [0, 1, 0, 0, 0, 1],
            "seq_count": [50, 1, 50, 1, 5, 10],
        }
    )
    estimate = frame.seq.multinomial("y ~ x")["estimate"].to_numpy()
    x = np.vstack([np.ones(6), frame["x"]])
    residuals = frame["y"].to_numpy() - 1 / (1 + np.exp(-np.maximum(estimate @ x, -600)))
    np.testing.assert_allclose(x @ (frame["seq_count"].to_numpy() * residuals), 0, atol=1e-8)


def test_an_effect_that_passes_through_an_empty_cell_is_null_wherever_separation_stops():
    # Nobody has a="u" with b=True, so the average at a="u" is open whatever the coefficients.
    frame = pl.DataFrame(
        {"a": list("uuuvvvvvv"), "b": [False] * 6 + [True] * 3, "y": [0, 1, 1, 0, 0, 1, 0, 1, 1]}
    )
    data = observe(frame, "y ~ a * b", None, None, SurveyColumns(frame))
    (fitted,) = fit_samples(data).values()
    for far_out in (-100, 100):
        moved = replace(
            fitted, coefficients=fitted.coefficients + far_out * fitted.span.collinear.T
        )
        assert not marginal._effects("all", moved, 0.95, [])["estimable"].any()


@pytest.mark.parametrize(("x_of_others", "estimable"), [(0.9, False), (5.0, True)])
def test_an_effect_is_null_if_it_depends_on_where_a_separating_line_lies(x_of_others, estimable):
    # Among "u", y turns from 0 to 1 somewhere between x = -1 and x = 1.
    frame = pl.DataFrame(
        {
            "a": list("uuuuvvvvvv"),
            "x": [-2.0, -1, 1, 2, -3, -3, 3, 3, x_of_others, x_of_others],
            "y": [0, 0, 1, 1, 0, 1, 0, 1, 0, 1],
        }
    )
    effect = quietly(frame.seq.marginal_effects, "y ~ a * x").filter(term="a=v")
    assert effect["estimate"].item() == (pytest.approx(0.5 - 0.6) if estimable else None)
