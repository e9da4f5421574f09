"""Studies that change hands: they hold only their tables' people, and can harm no reader."""

import contextlib
import os

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.matrices.handles import Entry, lookup
from polars_seq.matrices.matrix import Matrix
from polars_seq.measures.catalogue import MEASURES
from polars_seq.measures.recipes.recipe import Recipe, is_sound
from polars_seq.study.entries import Subset
from polars_seq.study.files import digest_of
from polars_seq.study.manifest import read_contents, write_contents
from tests.study.processes import matrix_of
from tests.support import lives


def sizes(study):
    return {recipe["size"] for recipe in read_contents(study.path)["recipes"].values()}


def n_distinct(frame):
    return frame["work_om"].n_unique()


def apart(a, b):
    return float(abs(int(a.sum()) - int(b.sum())))


@pytest.mark.parametrize("matrices", [True, False])
def test_a_subset_keeps_its_distances_and_nobody_else(study, restart, matrices, monkeypatch):
    ps.register_measure("apart", apart, compiled=False)
    frame = ps.datasets.careers(60, periods=12, seed=1)
    frame = frame.with_columns(home=pl.col("work").reverse(), home_start=pl.col("work_start"))
    frame = frame.seq.om(["work", "home"]).seq.om("work", norm="gmean", name="normed")
    exact = ["lcs", "lcp", "ham", "dhd", "chi2", "nms", "apart"]
    rounded = ["omspell", "omstran"]
    for measure in exact + rounded:
        needed = {"otto": 0.5} if measure == "omstran" else {}
        frame = frame.seq.distance(measure, sequence="work", name=measure, **needed)
    joints = ["costs", "states", "distances"]
    for how in joints:
        frame = frame.seq.joint(["work_om", "home_om"], how=how, name=how)
    frame = frame.seq.with_matrix(frame.seq.matrix("costs") / 3, name="own")
    few = frame.gather([41, 3, 17, 3, 58, 22])
    names = ["work_om", "normed", "own", *exact, *joints, *rounded]
    expected = {name: few.seq.matrix(name) for name in names}
    fit = few.seq.joint_fit("costs")
    study.save("few", few.lazy(), matrices=matrices)
    assert max(sizes(study)) == 5
    arrays = [np.load(path) for path in (study.path / "arrays").iterdir()]
    assert {len(a) for a in arrays if a.dtype == np.uint16} <= {1, 2, 3, 4, 5}
    restart()
    monkeypatch.setattr("polars_seq.measures.custom._by_token", {})  # Known again by its probes.
    ps.register_measure("apart", lambda a, b: apart(a, b), compiled=False)
    table = study.table("few")
    for name in names:
        tolerance = 1e-6 * (name in rounded and not matrices)
        np.testing.assert_allclose(table.seq.matrix(name), expected[name], rtol=tolerance)
    assert table.seq.joint_fit("costs").equals(fit)


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize("rows", [["AB.C", "CCAB", "BBBB"], ["AB", "C", "BBCA"], ["", "A", "BC"]])
def test_every_measures_recipe_is_taken_for_sound_whole_and_cut(rows):
    checked = set()
    for measure in MEASURES:
        needed = {"otto": 0.5} if measure == "omstran" else {"nu": 0.5} if measure == "twed" else {}
        with contextlib.suppress(ps.SeqError):  # Some need equal lengths.
            frame = lives(*rows).seq.distance(
                measure, missing="state", store=False, name="d", **needed
            )
            entry = lookup(frame["d"])[0]
            assert is_sound(entry.matrix.recipe), measure
            assert is_sound(Subset.of(entry, np.arange(1)).entry.matrix.recipe), measure
            checked.add(measure)
    assert len(checked) >= len(MEASURES) - 3


def test_a_recipes_parts_must_have_the_rows_that_it_uses(careers):
    recipe = matrix_of(careers).recipe
    assert is_sound(Recipe("summed", 1, {"rows": np.array([[recipe.size - 1]])}, {}, (recipe,)))
    assert not is_sound(Recipe("summed", 1, {"rows": np.array([[recipe.size]])}, {}, (recipe,)))
    assert not is_sound(Recipe("normalised", recipe.size + 1, {}, {}, (recipe,)))


def test_a_large_array_is_read_through_a_mapping(study, restart, monkeypatch):
    square = np.array([[0, 0.1], [0.1, 0]])
    study.save("t", pl.DataFrame({"id": [1, 2]}).seq.with_matrix(square), matrices=False)
    restart()
    monkeypatch.setattr("polars_seq.study.files._MAPPED_BYTES", 0)
    np.testing.assert_array_equal(study.table("t").seq.matrix(), square)


def test_a_joint_distance_of_a_subset_does_not_bring_its_domains_people(study, restart):
    frame = ps.datasets.domains(1, n=40).seq.om(["d1", "d2"]).head(4).seq.joint(["d1_om", "d2_om"])
    study.save("few", frame.select("joint"))
    assert max(sizes(study)) == 4


@pytest.mark.parametrize("ending", ["drop", "replace"])
def test_a_subset_shares_the_whole_tables_matrix_while_that_is_there(
    careers, study, restart, ending
):
    few = careers.seq.pam(2).tail(9)
    expected = few.seq.matrix()
    study.save("all", careers)
    study.save("few", few)
    across = 'select max(seq_distance(a.work_om, f.work_om)) from "all" a, few f'
    assert study.sql(across).item() == careers.seq.matrix()[-9:].max()
    restart()
    if ending == "drop":
        study.drop("all")
    else:
        study.save("all", pl.DataFrame({"v": [1]}))
    assert sizes(study) == {n_distinct(few)}
    assert study.list().filter(kind="matrix")["rows"].to_list() == [n_distinct(few)]
    restart()
    np.testing.assert_array_equal(study.table("few").seq.matrix(), expected)
    assert "cluster" not in study.table("few").seq.om(costs=2, overwrite=True).columns


def test_a_matrix_computed_in_the_study_goes_when_only_a_subset_is_saved(study, restart):
    with study, pytest.warns(ps.SeqWarning, match="no data"):
        frame = lives("AB", None, "BB", "BA").seq.om(costs=1.5)
    study.save("few", frame.head(3))
    assert study.list().filter(kind="matrix")["rows"].to_list() == [2]
    assert study.table("few")["seq_om"].is_null().to_list() == [False, True, False]
    assert frame.drop_nulls().seq.matrix().shape == (3, 3)


@pytest.mark.skipif(os.name == "nt", reason="Windows makes links only with privileges")
@pytest.mark.parametrize("inside", ["tables", "write.lock", "matrices/*.f32"])
def test_links_out_of_the_folder_are_refused(careers, study, tmp_path, inside):
    study.save("careers", careers)
    link = next(study.path.glob(inside))
    link.symlink_to(link.rename(tmp_path / "outside"))
    before = sorted(tmp_path.rglob("*"))
    for call in (study.table, study.drop, lambda name: study.sql(f"from {name}")):
        with pytest.raises(ps.SeqError, match="is a link"):
            call("careers")
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("codes", lambda codes: codes + 100),
        ("codes", np.ravel),
        ("lengths", lambda lengths: lengths + 1),
        ("lengths", lambda lengths: lengths[1:]),
        ("tokens", lambda tokens: tokens - 1),
        ("substitution_0", lambda costs: costs[1:]),
        ("indel_0", lambda costs: costs.astype(str)),
    ],
)
def test_a_recipe_that_points_outside_its_tables_is_refused(careers, study, name, change):
    recipe = matrix_of(careers).recipe
    bad = Recipe("om", recipe.size, {**recipe.arrays, name: change(recipe.arrays[name])})
    study.save("t", Entry("om", Matrix(bad)).handles("d", np.arange(recipe.size)).to_frame())
    with pytest.raises(ps.SeqError, match="do not fit together"):
        study.table("t")


def test_pickles_and_paths_in_a_study_are_refused(careers, study, tmp_path):
    study.save("careers", careers)
    contents = read_contents(study.path)
    np.save(tmp_path / "objects.npy", np.array([object], dtype=object), allow_pickle=True)
    digest = digest_of(tmp_path / "objects.npy")
    (tmp_path / "objects.npy").rename(study.path / "arrays" / f"{digest}.npy")
    next(iter(contents["recipes"].values()))["arrays"]["codes"] = digest
    write_contents(study.path, contents)
    with pytest.raises(ps.SeqError, match="not an array of numbers"):
        study.table("careers")
    table = contents["tables"]["careers"]
    (study.path / "tables" / table["file"]).write_text("text")
    table["sha256"] = digest_of(study.path / "tables" / table["file"])
    write_contents(study.path, contents)
    with pytest.raises(ps.SeqError, match="not Parquet"):
        study.table("careers")
    table["file"] = "../../" + table["file"]
    write_contents(study.path, contents)
    with pytest.raises(ps.SeqError, match="not laid out"):
        study.drop("careers")


def test_a_studys_names_and_labels_are_never_run_as_sql(study, tmp_path):
    for quote in "'\"":
        text = f"x{quote}); copy (select 1) to '{tmp_path / 'ran.csv'}'; --"
        study.save(text, pl.DataFrame({text: pl.Series([text], dtype=pl.Enum([text]))}))
        quoted = text.replace('"', '""')
        assert study.sql(f'from "{quoted}"').item() == text
    assert study.sql("select current_setting('autoinstall_known_extensions')").item() is False
    assert not (tmp_path / "ran.csv").exists()


def test_a_users_saved_measure_outlives_an_eviction(study, restart, monkeypatch):
    ps.register_measure("gap", lambda a, b: abs(len(a) - len(b)), compiled=False)
    frame = lives("AB", "C", "BBCA").seq.distance("gap")
    expected = frame.seq.matrix()
    study.save("t", frame)
    restart()
    monkeypatch.setattr("polars_seq.measures.custom._by_token", {})
    monkeypatch.setattr("polars_seq.measures.custom._latest", {})
    monkeypatch.delitem(MEASURES, "gap")
    table = study.table("t")
    for _ in range(2):
        np.testing.assert_array_equal(table.seq.matrix(), expected)
        ps.clear()
