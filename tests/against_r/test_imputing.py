"""Filling gaps, and pooling over the copies, against fixtures/imputing.R."""

import numpy as np
import polars as pl

from tests.against_r.people import STATES, as_text, assert_columns, results, with_domains
from tests.support import lives

R = results("imputing.json")
PEOPLE = with_domains("work")


def with_work(texts):
    return PEOPLE.with_columns(lives(*texts, name="work", states=STATES)["work"])


def as_cells(texts):
    return np.array([list(text) for text in texts])


def test_imputations_are_as_accurate_as_the_published_method():
    stack = with_work(R["gappy"]).seq.impute(40)
    is_gap = as_cells(R["gappy"]) == "."
    drawn = as_cells(as_text(stack["work"])).reshape(40, *is_gap.shape)[:, is_gap]
    truth = as_cells(as_text(PEOPLE["work"]))[is_gap]
    brier = sum(
        (((drawn == state).mean(axis=0) - (truth == state)) ** 2).mean() for state in STATES
    )
    assert brier < 1.1 * R["brier"]


def test_rubins_rules():
    stack = pl.concat(
        with_work(texts).with_columns(seq_imputation=number, time=pl.col("work").seq.time_in("C"))
        for number, texts in enumerate(R["completed"], 1)
    )
    assert_columns(stack.seq.regression("wage ~ time", errors="plain"), R["pooled"], 1e-8)
