"""FANNY, fuzzy CLARA, representativeness and their criteria."""

import json
from itertools import combinations, product

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import polars_seq as ps
from polars_seq.clustering.soft import closeness, fanny
from tests.support import FIXTURES, SHARED, case_costs, case_frame, lives, needs_shared

R = json.loads((FIXTURES / "soft.json").read_text("utf-8"))
FUZZY = SHARED / "further" / "fuzzy.json"
CASES = (
    {case["id"]: case for case in json.loads(FUZZY.read_text("utf-8"))} if FUZZY.exists() else {}
)
quietly = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")


def shares(frame, stem="membership"):
    return frame.select(cs.starts_with(f"{stem}_")).to_numpy()


def assert_same_up_to_order(found, expected, tolerance):
    expected = np.array(expected)
    gaps = np.abs(found[:, :, None] - expected[:, None]).max(axis=0)
    assert gaps[linear_sum_assignment(gaps)].max() < tolerance


def objective(matrix, memberships, m, weights=1):
    powers = memberships.T**m * weights
    return sum(each @ matrix @ each / (2 * each.sum()) for each in powers)


def measured(case):
    frame = case_frame(case)
    is_om = case["settings"]["distance"]["method"] == "OM"
    return frame.seq.om(**case_costs(case)) if is_om else frame.seq.distance("lcs")


def with_given_medoids(case):
    numbers = {row: number for number, row in enumerate(case["settings"]["medoids"], 1)}
    chosen = pl.int_range(pl.len()).replace_strict(numbers, default=None)
    return measured(case).with_columns(cluster=chosen)


def on_a_line(*places, **columns):
    frame = pl.DataFrame({"x": places, **columns})
    return frame.seq.with_matrix(np.abs(np.subtract.outer(places, places)))


@pytest.fixture(scope="module")
def careers():
    return ps.datasets.careers(400, periods=36).seq.om()


@pytest.mark.parametrize("fit", R["fits"])
def test_fanny_equals_r_on_invented_data(fit):
    frame = pl.DataFrame({"count": fit["count"]}).seq.with_matrix(np.array(R["distances"]))
    found = frame.seq.weighted("count", kind="frequency").seq.fanny(fit["k"], m=fit["m"])
    assert_same_up_to_order(shares(found), fit["membership"], 1e-6)
    assert found["cluster"].to_list() == list(shares(found).argmax(axis=1) + 1)
    sizes = found.group_by("cluster").agg(pl.sum("count")).sort("cluster")["count"]
    assert sizes.is_sorted(descending=True)
    dunn = found.seq.soft_quality().select("dunn", "dunn_normalised").row(0)
    assert dunn == pytest.approx(fit["dunn"])


@needs_shared
@pytest.mark.parametrize("name", ["fanny_mvad_k4", "fanny_mvad_k6", "fanny_biofam500"])
def test_fanny_equals_r_on_real_data(name):
    case = CASES[name]
    m = case["settings"]["m"]
    found = measured(case).seq.fanny(case["settings"]["k"], m=m)
    reached = objective(found.seq.matrix(), shares(found), m)
    assert reached == pytest.approx(case["expected"]["objective"], rel=1e-6)
    assert_same_up_to_order(shares(found), case["expected"]["membership"], 1e-5)


@needs_shared
def test_the_exponent_of_r_makes_clusters_coincide_on_real_data():
    case = CASES["fanny_mvad_default_exponent"]
    with pytest.warns(ps.SeqWarning, match=r"Clusters \d and \d coincide"):
        found = measured(case).seq.fanny(4, m=2)
    assert_same_up_to_order(shares(found), case["expected"]["membership"], 1e-5)


def test_coinciding_clusters_are_named():
    frame = pl.DataFrame({"id": range(12)}).seq.with_matrix(1 - np.eye(12))
    with pytest.warns(ps.SeqWarning, match="Clusters 1 and 2 coincide"):
        found = frame.seq.fanny(2, m=3)
    np.testing.assert_allclose(shares(found), 0.5, atol=1e-6)


@quietly
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 4), m=st.sampled_from([1.01, 1.5, 2, 10]))
@example(seed=302, k=2, m=2)  # One person is at a negative distance from both clusters.
@example(seed=1691, k=4, m=10)  # Two clusters share one person, and the steps never settle.
def test_no_small_change_improves_fanny_even_without_the_triangle_inequality(seed, k, m):
    rng = np.random.default_rng(seed)
    matrix = np.triu(rng.integers(1, 6, size=(10, 10)) ** 3.0, 1)
    matrix += matrix.T
    weights = rng.random(10) + 0.1
    frame = pl.DataFrame({"w": weights}).seq.with_matrix(matrix).seq.weighted("w")
    found = shares(frame.seq.fanny(k, m=m))
    assert found.min() >= 0
    np.testing.assert_allclose(found.sum(axis=1), 1)
    least = objective(matrix, found, m, weights)
    for other in rng.dirichlet(np.ones(k), size=(20, 10)):
        assert objective(matrix, 0.999 * found + 0.001 * other, m, weights) >= least * (1 - 1e-6)


@pytest.mark.parametrize("method", [ps.fanny, ps.fuzzy_clara])
def test_as_many_clusters_as_sequences_give_a_partition(method):
    found = method(lives("AA", "AA", "AB", "BB").seq.om(), 3)
    assert found["cluster"].to_list() == [1, 1, 2, 3]
    np.testing.assert_allclose(shares(found), np.eye(3)[[0, 0, 1, 2]], atol=1e-12)


@pytest.mark.parametrize("method", [ps.fanny, ps.fuzzy_clara])
def test_a_row_of_weight_zero_gets_memberships_but_shapes_none(method):
    places = (0, 1, 2, 10, 11, 13, 14)
    found = method(on_a_line(*places, 90, w=[1] * 7 + [0]).seq.weighted("w"), 2)
    np.testing.assert_allclose(shares(found)[:7], shares(method(on_a_line(*places), 2)), atol=1e-7)
    assert found["cluster"][7] == found["cluster"][6]


def test_a_sample_gives_everyone_nearly_the_same_memberships(careers, monkeypatch):
    exact = shares(careers.seq.fanny(2))
    assert 0 < np.abs(shares(careers.seq.fanny(2, sample=250)) - exact).mean() < 0.05
    monkeypatch.setattr(fanny, "MOST_EXACT", 10)
    monkeypatch.setattr(fanny, "USUAL_SAMPLE", 250)
    with pytest.warns(ps.SeqWarning, match="among 250 people"):
        assert careers.seq.fanny(2).equals(careers.seq.fanny(2, sample=250))


def test_threads_and_storage_change_nothing(careers, monkeypatch):
    expected = careers.seq.fanny(3)
    monkeypatch.setattr(fanny, "_CELLS_PER_TASK", 30_000)
    with ps.Config(threads=2, memory_limit=200_000):
        assert careers.seq.fanny(3).equals(expected)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 3), noise=st.sampled_from([None, 0.4]))
def test_no_swap_improves_the_fuzzy_medoids(seed, k, noise):
    rng = np.random.default_rng(seed)
    points = rng.random((10, 2))
    weights = rng.random(10) + 0.1
    matrix = np.abs(points[:, None] - points).sum(axis=2)
    frame = pl.DataFrame({"w": weights}).seq.with_matrix(matrix).seq.weighted("w")
    found = shares(frame.seq.fuzzy_clara(k, noise=noise))

    def cost(medoids):
        distances = np.column_stack([matrix[:, medoids], np.full(10, noise or 1e9)]) + 1e-12
        naive = distances**-2 / (distances**-2).sum(axis=1, keepdims=True)
        return weights @ (naive**1.5 * distances).sum(axis=1), naive

    # With one cluster and no noise, everyone has a membership of 1.
    medoids = found[:, :k].argmax(axis=0) if found.shape[1] > 1 else [(matrix @ weights).argmin()]
    least, naive = cost(medoids)
    np.testing.assert_allclose(found, naive[:, : found.shape[1]], atol=1e-6)
    for kept, new in product(combinations(medoids, k - 1), range(10)):
        assert cost([*kept, new])[0] >= least * (1 - 1e-6)


def test_samples_come_near_the_whole_data(careers):
    whole, sampled = (
        careers.seq.fuzzy_clara(3, sample=size).seq.soft_quality()["mean_distance"].item()
        for size in (400, 100)
    )
    assert whole <= sampled < 1.03 * whole


def test_noise_keeps_outliers_from_taking_a_cluster():
    frame = on_a_line(0, 1, 2, 10, 11, 12, 500)
    assert frame.seq.fuzzy_clara(2)["cluster"].to_list() == [1] * 6 + [2]
    found = frame.seq.fuzzy_clara(2, noise=5)
    assert found["cluster"].to_list() == [2, 2, 2, 1, 1, 1, 1]
    assert (found["membership_noise"] > 0.5).to_list() == [False] * 6 + [True]


@needs_shared
@pytest.mark.parametrize("name", ["clara_fuzzy_mvad", "clara_noise_mvad"])
def test_fuzzy_medoids_equal_r_and_ours_are_no_worse(name):
    case = CASES[name]
    noise = case["settings"].get("dnoise")
    frame = with_given_medoids(case)
    given_medoids = frame.seq.medoid_memberships(noise=noise)
    np.testing.assert_allclose(shares(given_medoids), case["expected"]["membership"], rtol=1e-9)
    quality = given_medoids.seq.soft_quality(noise=noise)
    expected = [case["expected"]["stats"][key] for key in ("Avg dist", "XB", "AMS")]
    found = quality.select("mean_distance", "xie_beni", "medoid_silhouette").row(0)
    assert found == pytest.approx(expected, rel=1e-9)
    ours = frame.seq.fuzzy_clara(4, noise=noise, name="own").seq.soft_quality(noise=noise)
    assert ours["mean_distance"].item() <= expected[0]


@needs_shared
def test_representativeness_equals_r():
    case = CASES["clara_representativeness_mvad"]
    found = with_given_medoids(case).seq.representativeness(max_distance=140)
    expected = case["expected"]["membership"]
    np.testing.assert_allclose(shares(found, "representativeness"), expected, atol=1e-12)


@needs_shared
def test_regressions_on_soft_clusters_equal_r():
    case = CASES["soft_regression_biofam500"]
    expected = case["expected"]
    given_shares = pl.DataFrame(
        case["settings"]["membership"], [f"membership_{i}" for i in (1, 2, 3, 4)], orient="row"
    )
    frame = with_given_medoids(case).seq.representativeness().hstack(given_shares)
    np.testing.assert_allclose(shares(frame, "representativeness"), expected["representativeness"])
    frame = frame.cast({"birthyr": pl.Float64})
    for stem in ("representativeness", "membership"):
        table = frame.seq.regression(f"birthyr ~ sex + {stem}")
        for column, values in expected[f"on_{stem}"].items():
            np.testing.assert_allclose(table[column], values, rtol=1e-6)


@needs_shared
def test_pooled_pseudo_classes_equal_r():
    case = CASES["soft_regression_biofam500"]
    frame = case_frame(case).select("sex", pl.col("birthyr").cast(pl.Float64))
    stack = pl.concat(
        frame.with_columns(cluster=pl.Series(draw), seq_imputation=number)
        for number, draw in enumerate(case["settings"]["draws"], 1)
    )
    table = stack.seq.regression("birthyr ~ sex + cluster")
    for column in ("estimate", "std_error", "df"):
        np.testing.assert_allclose(
            table[column], case["expected"]["pseudo_class"][column], rtol=1e-6
        )


def test_joint_clusters_keep_their_distance_in_a_study(tmp_path):
    joint = ps.datasets.domains(1, n=80).seq.om(["d1", "d2"]).seq.joint()
    soft = joint.seq.fanny(2, m=1.2, starts=30, distance="joint")
    alone = pl.DataFrame({"id": range(80)}).seq.with_matrix(joint.seq.matrix("joint"))
    np.testing.assert_allclose(
        shares(soft), shares(alone.seq.fanny(2, m=1.2, starts=30)), atol=1e-6
    )
    ps.Study(tmp_path / "study").save("soft", soft)
    loaded = ps.Study(tmp_path / "study").table("soft")
    assert loaded.seq.soft_quality(m=1.2).equals(soft.seq.soft_quality(m=1.2, distance="joint"))


def test_clusters_of_drop_outs_get_a_warning():
    frame = lives(*["AAAAAAAA", "AAAAAAAB", "AA", "AB"] * 10).seq.distance("lcs")
    with pytest.warns(ps.SeqWarning, match="follow missingness"):
        frame.seq.fanny(2)


def test_representativeness_by_hand():
    frame = on_a_line(0, 1, 2, 8, 9, 10, 5, cluster=["2 b"] * 3 + ["7 a"] * 3 + [None])
    found = frame.seq.representativeness()
    assert found["representativeness_2"].to_list() == pytest.approx(
        [0.9, 1, 0.9, 0.3, 0.2, 0.1, 0.6]
    )
    assert found["representativeness_7"].to_list() == pytest.approx(
        [0.1, 0.2, 0.3, 0.9, 1, 0.9, 0.6]
    )


def test_representativeness_of_large_data_rests_on_samples(careers, monkeypatch):
    clustered = careers.seq.pam(2)
    exact = shares(clustered.seq.representativeness(), "representativeness")
    monkeypatch.setattr(closeness, "MOST_EXACT", 10)
    monkeypatch.setattr(closeness, "USUAL_SAMPLE", 80)
    with pytest.warns(ps.SeqWarning, match="80 people of its cluster"):
        found = shares(clustered.seq.representativeness(), "representativeness")
    assert found.min() >= 0
    assert np.abs(found - exact).mean() < 0.05


def test_no_membership_outlives_its_clusters(careers):
    soft = careers.seq.fanny(4, m=1.2).seq.name_clusters().seq.representativeness()
    assert soft.seq.fanny(2, overwrite=True).columns == careers.seq.fanny(2).columns
    assert soft.seq.pam(2, overwrite=True).columns == [*careers.columns, "cluster"]


def test_flags_beside_memberships():
    flags = dict.fromkeys(["far_from_cluster", "deviant"], (False, False, True, True, True))
    frame = pl.DataFrame(
        {
            "membership_1": [1.0, 0.45, 0.5, 0.1, None],
            "membership_2": [0.0, 0.55, 0.5, 0.9, None],
            "seq_count": [3.0, 1, 2, 2, 9],
            **flags,
        }
    ).with_columns(far_from_medoid=False, noise=False)
    rows = {row[0]: row[1:] for row in frame.seq.deviance_memberships(threshold=0.6).rows()}
    assert rows["regular"] == pytest.approx((4, 4, 3.55 / 4, 3.1 / 4, 1 / 4, 1 / 3))
    assert rows["deviant"] == pytest.approx((4, 4, 0.7, 0.4, 1 / 2, 2 / 3))
    assert rows["noise"] == (0, 0, None, None, None, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.fanny(2, m=1), "m must be"),
        (lambda f: f.seq.fanny(4, sample=2), "Raise sample="),
        (lambda f: f.seq.fanny(2, name="membership_1"), "that of a membership"),
        (lambda f: f.seq.fanny(2).seq.fanny(2, name="other"), "another prefix="),
        (lambda f: f.seq.fuzzy_clara(2, noise=0), "noise must be"),
        (lambda f: f.seq.pam(2).seq.representativeness(max_distance=1), "below a distance"),
        (lambda f: f.seq.soft_quality(), r"Call fanny\(\)"),
        (lambda f: f.seq.fuzzy_clara(2, noise=9).seq.soft_quality(), "Give noise="),
        (lambda f: f.seq.fuzzy_clara(3).drop("membership_2").seq.soft_quality(), "add up to 1"),
    ],
)
def test_refusals(careers, call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(careers)
