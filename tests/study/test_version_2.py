"""A study of format 2, frozen by fixtures/study_v2.py, opens whole."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.core.columns.handles import handle_keys
from tests.study.processes import matrix_of
from tests.support import FIXTURES

SAVED = json.loads((FIXTURES / "study_v2.json").read_text(encoding="utf-8"))
CUSTOM = "work_longer_in_school"


@pytest.fixture
def frozen(restart, tmp_path):
    return ps.Study(shutil.copytree(FIXTURES / "study_v2", tmp_path / "study"))


def assert_as_saved(table, saved):
    assert table.columns == list(saved["values"])
    assert list(map(str, table.dtypes)) == saved["types"]
    distances = handle_keys(table)
    for name, values in saved["values"].items():
        if name in distances:
            np.testing.assert_allclose(table.seq.matrix(name), values, rtol=1e-6, err_msg=name)
        else:
            assert table[name].to_list() == values


@pytest.mark.parametrize("name", SAVED["tables"])
def test_each_table_has_its_values_and_distances(frozen, name):
    assert_as_saved(frozen.table(name), SAVED["tables"][name])


def test_saved_matrices_are_used_and_are_those_of_their_recipes(frozen):
    table = frozen.table("measured")
    for name in handle_keys(table):
        matrix = matrix_of(table, name)
        assert matrix.values is not None
        if name != CUSTOM:
            rows = np.arange(len(matrix))
            again = matrix.compute(rows, rows, np.float32)
            np.testing.assert_allclose(again, matrix.values, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("name", SAVED["models"])
def test_each_model_has_its_parts(frozen, name):
    model = frozen.model(name)
    for field, saved in SAVED["models"][name].items():
        if isinstance(part := getattr(model, field), pl.DataFrame):
            assert_as_saved(part, saved)
        else:
            assert part == saved


def test_results_still_know_their_inputs(frozen):
    table = frozen.table("analysed")
    assert table.seq.quality()["distance"].to_list() == ["joint"]
    again = table.seq.pam(3, distance="joint", overwrite=True)
    assert {"deviant", "x"} & set(again.columns) == {"x"}


def test_a_distance_still_knows_how_it_was_measured(frozen):
    found = frozen.table("analysed").seq.null_test([2], distance="work_om", replicates=19)
    assert found["costs"].to_list() == ["estimated"]


def test_it_can_be_queried_and_changed(frozen, restart):
    widest = frozen.sql("select max(joint) from analysed_pairs").item()
    assert widest == pytest.approx(np.max(SAVED["tables"]["analysed"]["values"]["joint"]))
    frozen.drop("analysed")  # The smaller table borrowed its matrices.
    restart()
    assert_as_saved(frozen.table("some of them"), SAVED["tables"]["some of them"])
