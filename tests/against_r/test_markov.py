"""Markov models from given starting values, against fixtures/markov.R."""

import numpy as np
import polars.selectors as cs
import pytest

from tests.against_r.people import as_text, assert_close, results, with_domains

R = results("markov.json")
PEOPLE = with_domains("work").seq.weighted("w", kind="frequency")


def test_a_plain_chain():
    assert_close(
        PEOPLE.seq.markov_mixture(1).transitions["probability"], np.ravel(R["chain"]), 1e-8
    )


def test_a_mixture():
    expected = R["mixture"]
    given = PEOPLE.seq.markov_mixture(2, start=expected["start"], max_steps=0)
    assert given.log_likelihood == pytest.approx(expected["at_start"]["log_likelihood"], rel=1e-8)
    memberships = given.frame.select(cs.starts_with("membership_"))
    assert_close(memberships, expected["at_start"]["membership"], 1e-7)
    fitted = PEOPLE.seq.markov_mixture(2, start=expected["start"])
    assert fitted.log_likelihood == pytest.approx(expected["after_em"], rel=1e-7)


def test_a_hidden_model():
    expected = R["hidden"]
    given = PEOPLE.seq.hmm(3, start=[expected["start"]], max_steps=0)
    assert_close(given.frame["log_likelihood"], expected["by_person"], 1e-8)
    assert [path.replace("H", "") for path in as_text(given.frame["hidden"])] == expected["paths"]
    fitted = PEOPLE.seq.hmm(3, start=[expected["start"]])
    assert fitted.log_likelihood == pytest.approx(expected["after_em"], rel=1e-7)
