import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.regressions.test_regression import PEOPLE
from tests.support import lives

SAMPLES = ["all", "without_dissimilar", "without_noise", "without_deviant"]
FORMULA = "cluster ~ masked + inert"


def flagged(frame, far=False, noise=False, prefix=""):
    flags = {
        "far_from_cluster": False,
        "far_from_medoid": far,
        "noise": noise,
        "deviant": far | noise,
    }
    return frame.with_columns(**{prefix + name: flag for name, flag in flags.items()})


@pytest.fixture(scope="module")
def planted():
    """Two types. `masked` is common in the second, but absent from a rare type that joins it."""
    rng = np.random.default_rng(1)
    kind = np.repeat([0, 1, 2], [900, 560, 140])
    cuts = rng.integers(0, 4, len(kind))
    templates = ["A" * 20, "B" * 20, "B" * 11 + "C" * 9]
    sequences = ["S" * cut + templates[k][cut:] for k, cut in zip(kind, cuts, strict=True)]
    masked = rng.random(len(kind)) < np.array([0.5, 0.625, 0.0])[kind]
    frame = lives(*sequences, masked=masked, inert=rng.random(len(kind)) < 0.5, kind=kind)
    return frame.seq.om(costs=2).seq.pam(2).seq.flag_deviant()


def test_a_masked_effect_is_found_and_no_other(planted):
    table = planted.seq.regression_sensitivity(FORMULA)
    slopes = table.filter(pl.col("term") != "Intercept", pl.col("p_value") < 0.05)
    assert slopes.select("sample", "term").rows() == [
        ("without_dissimilar", "masked=true"),
        ("without_deviant", "masked=true"),
    ]
    changes = table.seq.coefficient_changes().filter("changes_significance")
    assert changes["term"].to_list() == ["masked=true"] * 2
    assert changes["change"].str.contains("becomes significant").all()

    shifts = planted.seq.coefficient_shifts(FORMULA, draws=99).filter(sample="without_deviant")
    p_value = dict(shifts.select("term", "p_value").rows())
    assert p_value["masked=true"] == 0.01
    assert p_value["inert=true"] > 0.05


def test_flags_drawn_at_random_give_even_p_values():
    rng = np.random.default_rng(0)
    p_values = []
    for _ in range(60):
        frame = pl.DataFrame({"cluster": rng.integers(3, size=900), "x": rng.normal(size=900)})
        far = pl.lit(pl.Series(rng.random(900))) < 0.1 + 0.15 * pl.col("cluster")
        shifts = flagged(frame, far).seq.coefficient_shifts("cluster ~ x", draws=0)
        p_values.extend(shifts.filter(sample="without_deviant", term="x")["p_value"])
    assert np.mean(np.array(p_values) < 0.05) < 0.1
    assert 0.4 < np.mean(p_values) < 0.6


@pytest.mark.parametrize("errors_by", [None, "home"])
@pytest.mark.parametrize("formula", [FORMULA, "home ~ cluster + masked"])
def test_the_large_sample_benchmark_agrees_with_refitting(planted, formula, errors_by):
    frame = planted.with_columns(home=pl.int_range(pl.len()) % 97)
    drawn, approximate = (
        frame.seq.coefficient_shifts(formula, draws=draws, errors_by=errors_by).filter(
            sample="without_deviant"
        )
        for draws in (199, 0)
    )
    width = (approximate["random_high"] - approximate["random_low"]).to_numpy()
    for column in ("random_shift", "random_low", "random_high"):
        assert (np.abs(drawn[column] - approximate[column]).to_numpy() < 0.15 * width).all()
    np.testing.assert_allclose(drawn["random_std_error"], approximate["random_std_error"], 0.05)


def test_random_drops_treat_frequency_weights_as_repeated_rows():
    counted = flagged(PEOPLE, pl.col("home") < 6).with_columns(copies=pl.col("home") % 3)
    repeated = counted[np.repeat(np.arange(counted.height), counted["copies"])].reverse()
    assert_frame_equal(
        ps.coefficient_shifts(
            counted.seq.weighted("copies", kind="frequency"), "cluster ~ age", draws=9
        ),
        ps.coefficient_shifts(repeated, "cluster ~ age", draws=9),
    )
    with pytest.raises(ps.SeqError, match="fractions"):
        counted.seq.weighted("w", kind="frequency").seq.coefficient_shifts("cluster ~ age")


@pytest.mark.parametrize("formula", ["cluster ~ sex + age", "wage ~ cluster", "owner ~ cluster"])
def test_each_sample_equals_a_fit_to_its_rows(formula):
    far, noise = pl.col("home") < 6, pl.col("home").is_between(4, 8)
    frame = flagged(PEOPLE, far, noise, "my_").seq.weighted("w")
    table = frame.seq.regression_sensitivity(formula, prefix="my_", errors_by="home")
    for sample, kept in zip(SAMPLES, [True, ~far, ~noise, ~far & ~noise], strict=True):
        alone = frame.filter(kept).seq.regression(formula, errors_by="home")
        part = table.filter(sample=sample)
        assert_frame_equal(part.drop("sample", "weight"), alone.drop("sample", "weight"))
        assert part["weight"][0] == pytest.approx(frame.filter(kept)["w"].sum() / frame["w"].mean())


@pytest.mark.parametrize(
    ("far", "estimable"),
    [
        (pl.col("cluster") == 3, [True] * 3 + [False] * 3),
        (pl.col("cluster") == 1, [False] * 6),
        (pl.col("area") == "b", [True, False, True] * 2),
        (pl.lit(True), [False] * 6),
    ],
)
def test_a_sample_that_loses_a_category_keeps_every_row(far, estimable):
    frame = flagged(PEOPLE, far)
    with pytest.warns(ps.SeqWarning, match="In 'without_dissimilar', 'without_deviant'"):
        table = frame.seq.regression_sensitivity("cluster ~ area")
    assert table["estimable"].to_list() == ([True] * 6 + estimable) * 2
    changes = table.seq.coefficient_changes().filter(sample="without_deviant")
    assert changes["change"].eq_missing("is no longer estimable").not_().to_list() == estimable
    with pytest.warns(ps.SeqWarning):
        assert (
            frame.seq.coefficient_shifts("cluster ~ area", draws=3)["estimable"][:6].to_list()
            == estimable
        )
    with pytest.warns(ps.SeqWarning):
        effects = frame.seq.marginal_effects("cluster ~ area", sensitivity=True)
    assert effects["estimate"].is_null().to_list() == (~effects["estimable"]).to_list()


def test_flags_are_required():
    with pytest.raises(ps.SeqError, match="flag_deviant"):
        PEOPLE.seq.regression_sensitivity("cluster ~ sex")
    with pytest.raises(ps.SeqError, match="nothing to compare"):
        PEOPLE.seq.multinomial("cluster ~ sex").seq.coefficient_changes()


def test_the_chart_draws_each_estimate_and_marks_the_lost_ones(tmp_path):
    frame = flagged(PEOPLE, pl.col("area") == "b").rename({"sex": "</script>a.b[0]"})
    with pytest.warns(ps.SeqWarning):
        table = frame.seq.regression_sensitivity("cluster ~ area + `</script>a.b[0]`")
    chart = table.seq.plot.coefficients(odds_ratios=True)
    (values,) = chart.to_dict()["datasets"].values()
    drawn, slopes = pl.DataFrame(values), table.filter(pl.col("term") != "Intercept")
    assert drawn["term"].to_list() == slopes["term"].to_list()
    np.testing.assert_allclose(drawn["conf_low"], slopes["odds_ratio_low"])
    assert drawn["clear"].to_list() == (slopes["p_value"] < 0.05).fill_null(False).to_list()
    chart.save(tmp_path / "chart.svg")
    picture = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert picture.count(">n.e.<") == 4
    assert "3 vs 1" in picture


def test_each_sample_leaves_out_its_own_flags():
    row = pl.int_range(pl.len())
    frame = pl.DataFrame({"cluster": [1, 2] * 20}).with_columns(
        far_from_cluster=row < 1,
        far_from_medoid=row.is_between(1, 2),
        noise=row.is_between(3, 6),
        deviant=row <= 6,
    )
    assert frame.seq.regression_sensitivity("cluster ~ 1")["n"].to_list() == [40, 37, 36, 33]


def test_each_sample_counts_its_own_missing_people_and_those_without_flags():
    row = pl.int_range(pl.len())
    frame = pl.DataFrame({"cluster": [1, 2] * 20}).with_columns(x=pl.when(row > 2).then(row))
    has_flags = pl.when(row != 39)
    frame = flagged(frame, far=has_flags.then(row < 2), noise=has_flags.then(row.is_in([2, 5])))
    table = frame.seq.regression_sensitivity("cluster ~ x").filter(term="x")
    assert table["n"].to_list() == [36, 36, 35, 35]
    assert table["n_missing"].to_list() == [4, 2, 3, 1]


@pytest.mark.parametrize("draws", [0, 199])
def test_adjusted_p_values_single_out_the_shift_that_was_planted(draws):
    rng = np.random.default_rng(1)
    cluster = rng.integers(1, 3, 600)
    deviant = rng.random(600) < 0.2
    x = rng.normal(size=(6, 600))
    x[0] += 1.5 * (deviant & (cluster == 2))
    flags = dict.fromkeys(["far_from_cluster", "far_from_medoid", "noise", "deviant"], deviant)
    frame = pl.DataFrame({"cluster": cluster, **flags, **dict(zip("abcdef", x, strict=True))})
    table = frame.seq.coefficient_shifts("cluster ~ a + b + c + d + e + f", draws=draws)
    table = table.filter(sample="without_deviant")
    assert table.filter(pl.col("p_adjusted") < 0.05)["term"].to_list() == ["a"]
    assert table.filter(pl.col("p_adjusted").is_null())["term"].to_list() == ["Intercept"]
    assert (table["p_adjusted"] >= table["p_value"]).all()
