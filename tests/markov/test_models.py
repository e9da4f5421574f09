"""Fitting, choosing, using and keeping a model."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from benchmarks.calibration import generators
from benchmarks.calibration.suites.markov import chains, noisy
from tests.contract.results import differences, plain
from tests.support import lives

QUICK = {"starts": 4}


def two_chains(n=400, periods=40):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    second = (rng.random(n) < 1 / (1 + np.exp(1 - 1.5 * x))).astype(int)
    return generators.frame_of(seq=chains(rng, second, periods), x=x, truth=second + 1)


@pytest.fixture(scope="module")
def mixture():
    return two_chains().seq.markov_mixture(2, covariates="x", **QUICK)


@pytest.fixture(scope="module")
def hidden():
    return ps.datasets.careers(120, periods=24).seq.hmm(3, **QUICK)


def test_clusters_and_the_effect_of_a_covariate_are_recovered(mixture):
    assert (mixture.frame["cluster"] == mixture.frame["truth"]).mean() > 0.95
    assert mixture.coefficients["term"].to_list() == ["Intercept", "x"]
    np.testing.assert_allclose(mixture.coefficients["estimate"], [-1, 1.5], atol=0.35)


def test_clusters_work_where_those_of_pam_do(mixture):
    frame = mixture.frame.seq.om()
    copied = frame.with_columns(own=pl.col("cluster") + 0).seq.flag_deviant("own")
    assert frame.seq.flag_deviant()["deviant"].equals(copied["deviant"])
    assert frame.seq.medoids()["cluster"].to_list() == [1, 2]
    assert "cluster=2" in frame.seq.regression("x ~ cluster")["term"]
    assert frame.seq.name_clusters()["membership_1"].equals(frame["membership_1"])


def test_fitting_again_drops_what_the_old_model_gave(mixture):
    flagged = mixture.frame.seq.om().seq.flag_deviant()
    with pytest.raises(ps.SeqError, match="already has"):
        flagged.seq.markov_mixture(1)
    columns = flagged.seq.markov_mixture(1, overwrite=True).frame.columns
    assert not {"membership_2", "deviant"} & set(columns)


def test_hidden_paths_are_a_sequence_column(hidden):
    frame = hidden.frame
    assert frame["hidden_start"].equals(frame["work_start"], check_names=False)
    assert frame.seq.om("hidden").seq.pam(2)["cluster"].null_count() == 0
    assert frame.seq.mean_time("hidden")["state"].to_list() == ["H1", "H2", "H3"]


def test_bic_finds_the_hidden_states_of_two_domains_one_of_which_some_people_lack():
    rng = np.random.default_rng(1)
    truth = generators.chain(rng, 150, 20, 3, stay=0.9)
    frame = generators.frame_of(a=noisy(rng, truth), b=noisy(rng, truth % 2, 2))
    frame = frame.with_columns(a=pl.when(pl.col("id") > 10).then("a"))
    model = frame.seq.hmm(range(1, 5), sequence=["a", "b"], tolerance=1e-7, **QUICK)
    assert model.sizes.filter("chosen")["n_states"].item() == 3
    assert model.bic == model.sizes["bic"].min()
    assert model.n_cells == (140 + 150) * 20 / 2
    assert (model.frame["hidden"].list.len() == 20).all()


def test_zeros_stay_zero_and_impossible_sequences_are_named():
    start = {"initial": [1, 0], "transition": [[0.8, 0.2], [0, 1]], "emission": np.eye(2)}
    model = lives("AAB", "ABB", "AAA").seq.hmm(2, start=start)
    assert model.transitions["probability"].to_list() == pytest.approx([0.6, 0.4, 0, 1])
    assert model.df == 1
    frame = lives("AAB", "ABA", id=["p", "q"], w=[1, 0])
    with pytest.raises(ps.SeqError, match=r"1 sequence impossible \(id 'q'\)"):
        frame.seq.hmm(2, start=start)
    assert frame.seq.weighted("w").seq.hmm(2, start=start).frame["hidden"][1] is None


def test_long_sequences_do_not_underflow():
    rng = np.random.default_rng(2)
    frame = generators.frame_of(seq=generators.independent(rng, 3, 20_000))
    start = {"initial": [0.5] * 2, "transition": np.eye(2), "emission": np.full((2, 4), 0.25)}
    model = frame.seq.hmm(2, start=start, max_steps=0)
    assert model.log_likelihood == pytest.approx(60_000 * np.log(0.25))


def test_a_model_applies_to_other_people_with_states_in_another_order(mixture):
    some = two_chains().head(50).cast({"seq": pl.List(pl.String)})
    some = some.cast({"seq": pl.List(pl.Enum(list("DCBA")))})
    applied = some.seq.markov_mixture(2, covariates="x", start=mixture, max_steps=0)
    np.testing.assert_allclose(applied.frame["membership_1"], mixture.frame["membership_1"][:50])


def test_large_data_search_a_sample_whatever_the_threads_and_keep_a_rare_move():
    frame = two_chains(9000, 20).cast({"seq": pl.List(pl.String)})
    rare = frame.head(1).with_columns(seq=pl.lit(["A", "E", "A"]))
    frame = pl.concat([frame, rare]).cast({"seq": pl.List(pl.Enum(list("ABCDE")))})
    with ps.Config(threads=1):
        one = frame.seq.markov_mixture(2, **QUICK)
    with ps.Config(threads=3):
        three = frame.seq.markov_mixture(2, **QUICK)
    assert_frame_equal(one.frame, three.frame, check_exact=True)
    assert one.frame["log_likelihood"][-1] > -20
    assert (one.frame["cluster"] == frame["truth"]).mean() > 0.85


def test_doubts_are_warned_of():
    frame = two_chains(60).with_columns(twice=2 * pl.col("x"))
    with pytest.warns(ps.SeqWarning, match="not converged after 1 step"):
        frame.seq.markov_mixture(2, max_steps=1, **QUICK)
    with pytest.warns(ps.SeqWarning, match="collinear"):
        frame.seq.markov_mixture(2, covariates=["x", "twice"], starts=1)
    with pytest.warns(ps.SeqWarning, match="leaves out 1 row"):
        model = frame.with_columns(pl.col("x").shift()).seq.markov_mixture(
            2, covariates="x", starts=1
        )
    assert model.frame["cluster"].null_count() == 1


CHAIN = {"initial": [0.5, 0.5], "transition": np.eye(2)}


@pytest.mark.parametrize(
    ("method", "size", "options", "message"),
    [
        ("markov_mixture", 0, {}, "k must be a whole number"),
        ("markov_mixture", 4, {}, "more than the 3 distinct"),
        ("markov_mixture", 1, {"covariates": "x"}, "k of 2 or more"),
        ("markov_mixture", 2, {"covariates": "cluster ~ x"}, "covariates only"),
        ("markov_mixture", 2, {"covariates": "y"}, "no column 'y'"),
        ("markov_mixture", 2, {"name": "seq", "overwrite": True}, "which the model needs"),
        ("markov_mixture", 1, {"start": CHAIN, "starts": 3}, "Give one"),
        ("markov_mixture", 2, {"start": CHAIN}, "k=1, but k=2"),
        ("markov_mixture", [1, 2], {"start": CHAIN}, "one size"),
        ("markov_mixture", 1, {"start": CHAIN | {"initial": [1, 1]}}, "add up to 1"),
        ("markov_mixture", 1, {"start": CHAIN | {"initial": [1]}}, "has shape"),
        ("markov_mixture", 1, {"max_steps": 0}, "as start="),
        ("hmm", 2, {"start": CHAIN}, "'emission'"),
        ("hmm", 2, {"start": CHAIN | {"emission": 1}}, "a matrix of hidden by observed"),
        ("hmm", {1: 2, 2: 2}, {}, "each cluster from 1 to k"),
        ("hmm", 2, {"name": "path"}, "pass prefix="),
        ("hmm", 500, {}, "past the limit"),
    ],
)
def test_refusals(method, size, options, message):
    with pytest.raises(ps.SeqError, match=message):
        getattr(lives("AAB", "ABB", "BBB", x=[1, 2, 4]).seq, method)(size, **options)


def test_domains_must_cover_the_same_periods():
    frame = lives("AAB", "ABB").hstack(lives("XY", "XYY", name="other"))
    with pytest.raises(ps.SeqError, match="cover different periods"):
        frame.seq.hmm(2, sequence=["seq", "other"])


def test_a_study_keeps_a_model(tmp_path, mixture, hidden):
    study = ps.Study(tmp_path / "study")
    survival = mixture.frame.with_columns(died=pl.col("x") > 0).seq.survival(
        "id", event="died", landmark=0
    )
    for model in (hidden, survival, mixture):
        study.save("fit", model)
        kept = ps.Study(study.path).model("fit")
        assert type(kept) is type(model)
        assert differences(plain(kept), plain(model)) == []
    assert "fit_cox" not in study
    assert "cluster=2" in kept.frame.seq.regression("x ~ cluster")["term"]
    assert study.sql("select count(*) from fit_transitions").item() == 32
    with pytest.raises(ps.SeqError, match="part of the model 'fit'"):
        study.drop("fit_sizes")
    study.drop("fit")
    assert study.tables() == []
    study.save("fit_sizes", mixture.frame)
    with pytest.raises(ps.SeqError, match="needs the name 'fit_sizes'"):
        study.save("fit", mixture)
    assert study.tables() == ["fit_sizes"]
    with pytest.raises(ps.SeqError, match="not as a model"):
        study.model("fit_sizes")


def test_a_model_outlives_the_table_whose_matrix_it_shared(tmp_path):
    study = ps.Study(tmp_path / "study")
    everyone = two_chains(40).seq.om()
    study.save("everyone", everyone)
    study.save("fit", everyone.head(20).seq.markov_mixture(1))
    study.drop("everyone")
    assert study.model("fit").frame.seq.matrix().shape == (20, 20)


def test_charts_draw_the_model(mixture, hidden):
    def drawn(chart, column):
        return [row[column] for table in plain(chart) for row in table]

    chart = mixture.transitions.seq.plot.model_transitions()
    assert drawn(chart, "rate") == pytest.approx(mixture.transitions["probability"])
    chart = hidden.emissions.seq.plot.emissions()
    assert drawn(chart, "probability") == pytest.approx(hidden.emissions["probability"])
    assert drawn(hidden.sizes.seq.plot.model_sizes(), "bic")[0] == pytest.approx(hidden.bic)
    with pytest.raises(ps.SeqError, match="Only a model from hmm"):
        mixture.emissions.seq.plot.emissions()


def test_errors_are_those_of_a_plain_logit_only_where_the_clusters_are_certain():
    def ratio(periods):
        model = two_chains(600, periods).seq.markov_mixture(2, covariates="x", starts=1)
        plain_logit = model.frame.seq.multinomial("cluster ~ x")
        return (model.coefficients["std_error"] / plain_logit["std_error"]).to_numpy()

    np.testing.assert_allclose(ratio(200), 1, atol=0.08)
    assert ratio(10)[0] > 1.3


def test_a_category_that_is_all_in_one_cluster_gets_no_narrow_interval():
    frame = two_chains(200, 100).with_columns(g=(pl.col("truth") == 2) & (pl.col("id") < 100))
    slope = frame.seq.markov_mixture(2, covariates="g", starts=1).coefficients.row(1, named=True)
    assert slope["std_error"] is None or slope["std_error"] > 10


@pytest.mark.parametrize("method", ["markov_mixture", "hmm"])
def test_subgroups_are_refused_by_name(method):
    careers = ps.datasets.careers(20, periods=12)
    with pytest.raises(ps.SeqError, match=r"has no by=.*partition_by"):
        getattr(careers.seq, method)(2, by="education")
