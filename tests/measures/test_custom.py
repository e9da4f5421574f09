"""Measures that users register."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

import polars_seq as ps
from polars_seq.matrices.handles import lookup
from polars_seq.measures import custom
from polars_seq.measures.catalogue import MEASURES
from tests.support import lives

FRAME = lives("AABC", "ABBC", "CCAA")


@pytest.fixture(autouse=True)
def _forget_registrations():
    yield
    MEASURES.pop("mine", None)
    custom._latest.pop("mine", None)


def hamming(x, y, costs="trate", factor=1.0):
    total = 0.0
    for period in range(len(x)):
        total += costs[x[period], y[period]]
    return factor * total


@pytest.mark.parametrize("compiled", [True, False])
def test_a_registered_measure_serves_the_analyses(compiled):
    ps.register_measure("mine", hamming, by_period=True, compiled=compiled)
    careers = ps.datasets.careers(60, periods=12)
    mine, built_in = careers.seq.distance("mine"), careers.seq.distance("ham", costs="trate")
    np.testing.assert_allclose(mine.seq.matrix(), built_in.seq.matrix(), rtol=1e-6)
    assert mine.seq.pam(3)["cluster"].equals(built_in.seq.pam(3)["cluster"])
    school = [frame.seq.distance_to(["school"] * 12) for frame in (mine, built_in)]
    np.testing.assert_allclose(*(frame["reference_distance"] for frame in school), rtol=1e-6)
    assert FRAME.seq.distance("mine", costs=1, factor=3.0).seq.matrix()[0].tolist() == [0, 3, 12]
    with pytest.raises(ps.SeqError, match="Its parameters are 'costs', 'factor'"):
        FRAME.seq.distance("mine", indel=1)


def test_a_lopsided_function_still_gives_a_symmetric_matrix():
    ps.register_measure("mine", lambda x, y: 1 + x[1], compiled=False)
    found = FRAME.reverse().seq.distance("mine", store=False).seq.matrix()
    assert found.tolist() == [[0, 2, 1], [2, 0, 1], [1, 1, 0]]


def test_a_new_function_reuses_no_matrix_and_changes_no_old_column():
    ps.register_measure("mine", lambda x, y: 1, compiled=False)
    old = FRAME.seq.distance("mine", store=False)
    ps.register_measure("mine", lambda x, y: 2, compiled=False)
    assert FRAME.seq.distance("mine").seq.matrix()[0, 1] == 2
    assert old.seq.matrix()[0, 1] == 1


def test_a_recipe_from_another_process_needs_the_same_function():
    ps.register_measure("mine", hamming, compiled=False)
    recipe = lookup(FRAME.seq.distance("mine")["seq_mine"])[0].matrix.recipe
    saved = dataclasses.replace(recipe, settings={**recipe.settings, "token": "of another process"})
    np.testing.assert_array_equal(saved.build().probe(), recipe.arrays["probe_distances"])
    ps.register_measure("mine", lambda x, y, costs, factor: 1, compiled=False)
    with pytest.raises(ps.SeqError, match="not the one that made these distances"):
        saved.build()
    del custom._latest["mine"]
    with pytest.raises(ps.SeqError, match="not registered in this process"):
        saved.build()


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("om", hamming, "built-in"),
        ("My measure", hamming, "lower-case"),
        ("mine", lambda x: 0, "two sequences"),
        ("mine", "hamming", "plain function"),
        ("mine", lambda x, y, **options: 0, "plain function"),
        ("mine", lambda x, y, missing: 0, "'missing' belong to polars_seq"),
    ],
)
def test_bad_registrations(name, function, message):
    with pytest.raises(ps.SeqError, match=message):
        ps.register_measure(name, function)


@pytest.mark.parametrize("value", [-1, np.nan, 1e39])
def test_impossible_distances_are_refused(value):
    ps.register_measure("mine", lambda x, y: value, compiled=False)
    with pytest.raises(ps.SeqError, match="must be from 0"):
        FRAME.seq.distance("mine")


def test_a_function_that_cannot_be_compiled_gets_the_remedy():
    ps.register_measure("mine", lambda x, y: len(dataclasses.asdict(x)))
    with pytest.raises(ps.SeqError, match="compiled=False"):
        FRAME.seq.distance("mine")


def test_a_study_keeps_the_matrix_but_not_the_function(tmp_path):
    ps.register_measure("mine", hamming, compiled=False)
    ps.Study(tmp_path / "study").save("lives", FRAME.seq.distance("mine", costs=1))
    script = """
import sys, polars_seq as ps
lives = ps.Study(sys.argv[1]).table("lives")
print(lives.seq.matrix()[0].tolist())
try:
    lives.seq.distance_to(list("AAAA"))
except ps.SeqError as error:
    print(error)
ps.register_measure("mine", lambda x, y, costs, factor: costs[x, y].sum(), compiled=False)
print(lives.seq.distance_to(list("AAAA"))["reference_distance"].to_list())
"""
    command = [sys.executable, "-c", script, str(tmp_path / "study")]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    stored, refusal, computed = printed.splitlines()
    assert (stored, computed) == ("[0.0, 1.0, 4.0]", "[2.0, 3.0, 2.0]")
    assert "not registered in this process" in refusal
