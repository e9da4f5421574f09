"""seqHMM's values on real data, and the best likelihoods that are known."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support import SHARED, case_frame, domain_names, needs_shared

pytestmark = needs_shared


def cases(*files, analyses):
    paths = [SHARED / "further" / f"{file}.json" for file in files]
    found = [case for path in paths if path.exists() for case in json.loads(path.read_bytes())]
    kept = [case for case in found if case["settings"]["analysis"] in analyses]
    return pytest.mark.parametrize("case", kept, ids=[case["id"] for case in kept])


def from_given(case, right="drop", **options):
    settings = case["settings"]
    start = [dict(each) for each in settings["components"]]
    for cluster, own in zip(start, np.transpose(settings.get("coefficients", [])), strict=False):
        cluster["coefficients"] = own
    options |= {"start": start, "covariates": settings.get("covariate")}
    missing = settings["missing"] | {"right": right}
    frame = case_frame(case | {"settings": settings | {"missing": missing}})
    if "emission" not in start[0]:
        return frame.seq.markov_mixture(len(start), **options)
    sizes = {number + 1: len(each["initial"]) for number, each in enumerate(start)}
    return frame.seq.hmm(sizes, k=len(start), sequence=domain_names(case), **options)


def assert_same_fit(model, expected):
    assert (model.df, model.n_cells) == (expected["df"], expected["n_obs"])
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-9)
    assert model.bic == pytest.approx(expected["bic"], rel=1e-9)


@cases("markov", analyses=["markov"])
def test_a_plain_chain(case):
    model = case_frame(case).seq.markov_mixture(1)
    expected = case["expected"]
    found = model.transitions["probability"]
    np.testing.assert_allclose(found, np.ravel(expected["transition"]), rtol=1e-9)
    if "quirk" not in case:  # R weights the transitions alone.
        np.testing.assert_allclose(model.initial["probability"], expected["initial"], rtol=1e-9)
        assert_same_fit(model, expected)


@cases("markov", analyses=["hmm", "mixture"])
def test_at_given_parameters(case):
    # R's hidden paths run on past the end of a sequence, as ours do through missing cells.
    model = from_given(case, right="state", max_steps=0)
    expected = case["expected"]
    assert_same_fit(model, expected)
    columns = {
        "first_rows": pl.col("log_likelihood"),
        "viterbi_first_rows": pl.col("hidden_log_probability"),
        "posterior_first_rows": pl.selectors.starts_with("membership_"),
    }
    for key in columns.keys() & expected.keys():
        found = model.frame.head(20).select(columns[key]).to_numpy().squeeze()
        np.testing.assert_allclose(found, expected[key], rtol=1e-9)


@cases("markov", analyses=["hmm", "mixture"])
def test_em_from_given_parameters(case):
    assert from_given(case).log_likelihood == pytest.approx(case["expected"]["after_em"], rel=1e-6)


def by_default(case, **options):
    settings = case["settings"]
    if "k" in settings:
        return case_frame(case).seq.markov_mixture(settings["k"], **options)
    sizes = np.ravel(settings["hidden"]).tolist()
    return case_frame(case).seq.hmm(sizes[0], k=len(sizes), **options)


@pytest.mark.slow
@cases("markov_best", analyses=["best"])
def test_the_default_fit_reaches_the_best_of_r(case):
    assert by_default(case).log_likelihood >= case["expected"]["best_log_likelihood"] - 0.01


@cases("markov_best_known", analyses=["best_known"])
def test_the_default_fit_reaches_the_best_known(case):
    assert by_default(case).log_likelihood >= case["expected"]["best_log_likelihood"] - 0.01
