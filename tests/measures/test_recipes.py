"""A recipe that is cut, or given other sequences, measures as the whole one did."""

import numpy as np
import pytest

import polars_seq as ps
from polars_seq.measures.recipes.recipe import Recipe
from tests.study.processes import matrix_of

MAKERS = {
    "om": lambda f: f.seq.om("d1", name="x"),
    "normalised": lambda f: f.seq.om("d1", name="x", norm="maxlength"),
    "hamming": lambda f: f.seq.distance("ham", sequence="d1", name="x"),
    "costs": lambda f: f.seq.om(["d1", "d2"]).seq.joint(name="x"),
    "states": lambda f: f.seq.om(["d1", "d2"]).seq.joint(name="x", how="states"),
    "distances": lambda f: f.seq.om(["d1", "d2"]).seq.joint(name="x", how="distances"),
    "given": lambda f: f.seq.with_matrix(np.abs(np.arange(30)[:, None] - np.arange(30)), name="x"),
}


def recipe_of(kind):
    return matrix_of(MAKERS[kind](ps.datasets.domains(1, n=30)), "x").recipe


def square(recipe):
    rows = np.arange(recipe.size)
    distances = np.zeros((recipe.size, recipe.size))
    recipe.build().fill(rows, rows, distances)
    return distances


@pytest.mark.parametrize("kind", MAKERS)
def test_taking_rows_keeps_their_distances(kind):
    recipe = recipe_of(kind)
    rows = np.arange(1, recipe.size, 3)
    cut = recipe.take(rows)
    cut.validate()
    assert all(part.size <= len(rows) for part in cut.parts)
    np.testing.assert_array_equal(square(cut), square(recipe)[np.ix_(rows, rows)])
    assert recipe.take(np.arange(recipe.size)) is recipe


@pytest.mark.parametrize("kind", ["om", "normalised", "hamming"])
def test_other_sequences_get_the_same_costs(kind):
    recipe = recipe_of(kind)
    codes, lengths = recipe.sequences
    other = recipe.with_sequences(codes[5:9], lengths[5:9])
    np.testing.assert_array_equal(square(other), square(recipe)[5:9, 5:9])


@pytest.mark.parametrize("kind", ["costs", "distances", "given"])
def test_only_a_measure_of_one_column_has_sequences(kind):
    assert recipe_of(kind).sequences is None


def test_a_given_matrix_must_be_square():
    with pytest.raises(ps.SeqError, match="do not fit together"):
        Recipe.given(np.zeros((3, 2))).validate()
