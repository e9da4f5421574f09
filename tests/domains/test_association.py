"""Correlations, fit and partitions against their definitions, however they are computed."""

import subprocess
import sys

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import squareform

import polars_seq as ps
from polars_seq.core.registry import registry
from polars_seq.matrices.store import evict
from polars_seq.stats.cases import load_aligned
from tests.domains import naive
from tests.support import lives

DOMAINS = ["d0_om", "d1_om", "d2_om"]
METHODS = ["pearson", "spearman"]
TABLES = {
    "mantel": lambda f, **options: f.seq.mantel(**options),
    "cronbach": lambda f, **options: f.seq.cronbach(**options),
    "domain_pca": lambda f, **options: f.seq.domain_pca(**options),
    "joint_fit": lambda f, **options: f.seq.joint_fit(**options),
    "spearman": lambda f, **options: f.seq.joint_fit(method="spearman", **options),
    "joint_partitions": lambda f, **options: f.seq.joint_partitions([2, 3], **options),
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=list(TABLES))


@given(st.integers(0, 999), st.sampled_from(METHODS), st.booleans())
def test_mantel_is_the_correlation_over_pairs(seed, method, is_weighted):
    frame = naive.random_lives(seed, n=20, lengths=(3, 4))
    weights = np.random.default_rng(seed).choice([0, 0.3, 1, 2, 7], 20) if is_weighted else None
    if is_weighted:
        frame = frame.with_columns(w=weights).seq.weighted("w")
    expected = naive.correlations([frame.seq.matrix(name) for name in DOMAINS], weights, method)
    found = frame.seq.mantel(method=method)
    np.testing.assert_allclose(found["r"], expected[np.triu_indices(3, 1)], atol=1e-6)
    assert found.columns == ["a", "b", "r", "p_value", "n", "weight", "sampled"]
    assert found["p_value"].null_count() == 3


def test_long_rows_and_distances_far_from_zero_lose_nothing():
    rng = np.random.default_rng(0)
    first = rng.integers(8, size=1100 * 1099 // 2)
    second = first + rng.integers(8, size=len(first))
    frame = pl.DataFrame({"id": range(1100)}).seq.with_matrix(squareform(first + 8e6), name="a")
    frame = frame.seq.with_matrix(squareform(second * 1.0), name="b")
    assert frame.seq.mantel()["r"].item() == pytest.approx(np.corrcoef(first, second)[0, 1], 1e-10)
    expected = stats.spearmanr(first, second).statistic
    assert frame.seq.mantel(method="spearman")["r"].item() == pytest.approx(expected, 1e-6)


@each_table
def test_frequency_weights_are_repeated_rows(table):
    counts = np.random.default_rng(0).integers(4, size=30)
    frame = naive.random_lives(2).seq.joint().with_columns(count=counts)
    repeated = frame[np.repeat(np.arange(30), counts)[::-1].copy()]
    counted = frame.seq.weighted("count", kind="frequency")
    assert_frame_equal(table(counted, permutations=3), table(repeated, permutations=3))


@each_table
def test_storage_threads_blocks_order_and_the_unit_of_weights_change_nothing(table):
    weights = np.random.default_rng(0).uniform(size=90)
    frame = naive.random_lives(3, n=90, lengths=(6, 7)).seq.joint().with_columns(w=weights)
    expected = table(frame.seq.weighted("w"), permutations=2)
    for matrix in registry.matrices.items():
        evict(matrix)
    scaled = frame.reverse().with_columns(pl.col("w") * 1024).seq.weighted("w")
    with ps.Config(threads=3, memory_limit=1_000_000, disk_limit=0):
        assert_frame_equal(table(scaled.lazy(), permutations=2), expected, check_exact=True)


@each_table
def test_subgroups_are_analysed_as_if_filtered(table):
    frame = naive.random_lives(4, n=40).seq.joint()
    frame = frame.with_columns(pl.Series("a.b[0]", ["m", "f", "f", None] * 10))
    found = table(frame, by="a.b[0]", permutations=3)
    assert found["a.b[0]"].unique(maintain_order=True).to_list() == ["f", "m", None]
    for sex in ["f", "m", None]:
        alone = table(frame.filter(frame["a.b[0]"].eq_missing(sex)), permutations=3)
        assert_frame_equal(found.filter(found["a.b[0]"].eq_missing(sex))[:, 1:], alone)


@each_table
def test_a_sample_is_labelled(table):
    frame = naive.random_lives(4, n=40).seq.joint()
    found = table(frame, sample=25, permutations=2)
    assert found.select("n", "n_tested", "sampled").unique().rows() == [(25, 25, True)]
    assert_frame_equal(found, table(frame.reverse(), sample=25, permutations=2))
    assert_frame_equal(table(frame, sample=40), table(frame))
    assert not table(frame)["sampled"].any()


@each_table
@pytest.mark.parametrize("sample", [None, 12])
def test_n_is_the_people_used_and_weight_is_what_they_stand_for(table, sample):
    frame = naive.random_lives(4, n=40).seq.joint()
    frame = frame.with_columns(g=np.arange(40) // 20, w=np.repeat([10, 30], 20)).seq.weighted("w")
    found = table(frame, by="g", sample=sample)
    assert found.columns[-3:] == ["n", "weight", "sampled"]
    sizes = found.select("g", "n", pl.col("weight").round(9), "sampled").unique().sort("g")
    n = sample or 20
    assert sizes.rows() == [(0, n, 10, n < 20), (1, n, 30, n < 20)]


def test_the_other_tables_count_people_and_weight_and_leave_out_null_groups():
    frame = naive.random_lives(4, n=41).with_columns(w=np.array([10] * 20 + [30] * 20 + [20]))
    frame = frame.with_columns(pl.Series("g", [0] * 20 + [1] * 20 + [None])).seq.weighted("w")
    spread = frame.seq.dispersion("g", distance="d0_om")
    assert spread.select("cluster", "n", "weight").rows() == [(0, 20, 10), (1, 20, 30)]
    difference = frame.seq.mantel_difference(DOMAINS[:2], by="g", sample=12)
    assert difference.columns[-5:] == ["n", "weight", "n_other", "weight_other", "sampled"]
    assert difference.row(0)[-5:] == pytest.approx((12, 10, 12, 30, True))
    assert frame.seq.cluster_association(["g", "w"])["n", "weight"].row(0) == (40, 40)
    assert frame.seq.state_association()["n", "weight"].row(0) == (41, 41)


def test_a_sample_is_the_one_that_every_method_draws():
    frame = naive.random_lives(4, n=40)
    drawn = frame[load_aligned(frame, DOMAINS).sample(15, seed=3).rows]
    np.testing.assert_allclose(frame.seq.mantel(sample=15, seed=3)["r"], drawn.seq.mantel()["r"])


def test_dispersion_is_on_the_clusters_own_distance_or_all_that_it_joins():
    frame = naive.random_lives(4).seq.joint().with_columns(given=np.arange(30) % 2)
    frame = frame.seq.ward(2, distance="d1_om", name="one").seq.ward(2, distance="joint")
    everything = [*DOMAINS, "joint"]
    for cluster, expected in [("one", ["d1_om"]), ("cluster", everything), ("given", everything)]:
        assert frame.seq.dispersion(cluster)["distance"].to_list() == expected * 2


def test_past_five_thousand_people_only_the_test_uses_a_subset():
    frame = naive.random_lives(0, n_states=(2, 2)).with_columns(count=1000)
    frame = frame.seq.weighted("count", kind="frequency")
    found = frame.seq.mantel(permutations=2)
    assert found.select("r", "n", "n_tested").row(0) == (frame.seq.mantel()["r"][0], 30_000, 5000)


@pytest.mark.parametrize("how", ["costs", "states", "distances"])
def test_leaving_domains_out_is_starting_again_without_them(how):
    frame = naive.random_lives(5, n=40, n_states=(3, 2, 4, 3), lengths=(9,))
    frame = frame.with_columns(w=np.arange(40) % 3 + 0.5).seq.weighted("w")
    weights = [None] * 2 if how == "states" else [[1, 2, 3, 4], [1, 4]]
    whole = frame.seq.joint(how=how, domain_weights=weights[0]).select("joint", "seq_weight")
    fewer = frame.seq.joint(["d0_om", "d3_om"], how=how, domain_weights=weights[1])
    fewer = fewer.seq.ward(4, distance="joint")
    without = [["d2_om", "d1_om"]]

    fit = whole.seq.joint_fit(without=without).filter(without="d1_om, d2_om")
    expected = fewer.seq.mantel().filter(b="joint")["r"].to_numpy()
    np.testing.assert_allclose(fit["r"], expected, atol=1e-7)
    np.testing.assert_allclose(fit["mean_ssc"], (expected[[0, 3]] ** 2).mean(), atol=1e-7)
    scores = whole.seq.joint_partitions(4, without=without).filter(without="d1_om, d2_om")
    quality = fewer.seq.quality(distance=cs.string())
    columns = ["distance", "pseudo_r2_sq", "silhouette"]
    assert_frame_equal(scores.select(columns), quality.select(columns))


@pytest.mark.parametrize("method", ["ward", "pam"])
def test_partitions_and_their_ceilings(method):
    frame = naive.random_lives(6, n=40, lengths=(9,)).seq.joint()
    found = frame.seq.joint_partitions([5, 3], method=method, without=[]).filter(k=3)

    def r2(clustered, scored):
        labels = getattr(ps, method)(frame, 3, distance=clustered)["cluster"].to_numpy()
        return naive.r_squared(frame.seq.matrix(scored), labels)

    names = [*DOMAINS, "joint"]
    assert found["distance"].to_list() == names
    np.testing.assert_allclose(found["pseudo_r2_sq"], [r2("joint", name) for name in names])
    np.testing.assert_allclose(found["ceiling"], [r2(name, name) for name in names])


def test_a_domain_with_fewer_sequences_than_clusters_has_a_ceiling_of_one():
    frame = naive.random_lives(0, n_states=(2, 9), lengths=(1,)).seq.joint()
    assert frame.seq.joint_partitions(4).filter(distance="d0_om")["ceiling"].to_list() == [1] * 3


def test_domains_are_known_by_their_present_names():
    frame = naive.random_lives(0).seq.joint().rename({"d0_om": "d1_om", "d1_om": "home"})
    assert frame.seq.joint_fit(without="home")["domain"].to_list() == ["d1_om", "home", "d2_om"] * 2
    for without, message in [
        ("d0_om", "the domains of"),
        ([["d1_om", "home", "d2_om"]], "leaves no"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            frame.seq.joint_fit(without=without)
    with pytest.raises(ps.SeqError, match="distance of one domain"):
        frame.seq.joint_fit("home")


def test_a_saved_joint_distance_can_still_be_taken_apart(tmp_path):
    frame = naive.random_lives(7).seq.joint(how="states")
    ps.Study(tmp_path / "study").save("lives", frame.select("joint"))
    script = "import sys, polars_seq as ps; "
    script += "print(ps.Study(sys.argv[1]).table('lives').seq.joint_fit().rows())"
    command = [sys.executable, "-c", script, tmp_path / "study"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(frame.seq.joint_fit().rows())


@pytest.mark.parametrize(
    "table",
    [
        *TABLES.values(),
        lambda frame: frame.seq.dispersion(),
        lambda frame: frame.seq.state_association(),
        lambda frame: frame.seq.cluster_association(["cluster", "one"]),
        lambda frame: frame.seq.mantel_difference(by="cluster"),
        lambda frame: frame.seq.joint_analysis(overwrite=True),
    ],
)
def test_a_constant_domain_is_named(table):
    frame = naive.random_lives(0, n_states=(3, 1)).seq.joint()
    with pytest.raises(ps.SeqError, match=r"'(d1|d1_om|one)' is constant"):
        table(frame.with_columns(cluster=np.arange(30) % 2, one=1))


def test_too_little_to_correlate():
    frame = (
        lives("A", "B", "C", "A", g=[1, 1, 1, 2], n=1.5).with_columns(copy="seq").seq.om(cs.list())
    )
    with pytest.raises(ps.SeqError, match="constant where g is 1"):
        frame.head(3).seq.mantel(by="g")
    with pytest.raises(ps.SeqError, match=r"at least 3 people.*where g is 2"):
        frame.seq.mantel(by="g")
    with pytest.raises(ps.SeqError, match="fractions"):
        frame.seq.weighted("n", kind="frequency").seq.mantel()
    with pytest.raises(ps.SeqError, match="has a column 'n' too"):
        frame.seq.mantel(by="n")


def test_hopeless_rebuilding_is_refused_at_once():
    frame = naive.random_lives(0).seq.joint()
    with ps.Config(time_limit=1e-3), pytest.raises(ps.SeqError, match=r"Rebuilding.*sample="):
        frame.seq.joint_fit(permutations=999)


def test_agreement_of_separate_typologies():
    rng = np.random.default_rng(0)
    work = rng.integers(4, size=200)
    home = (work + rng.integers(3, size=200)) % 3
    frame = pl.DataFrame({"work": [*work.tolist(), 9], "home": [*map(str, home), None]})
    counts = stats.contingency.crosstab(work, home).count
    test = stats.chi2_contingency(counts)
    deviance = stats.chi2_contingency(counts, lambda_="log-likelihood").statistic
    expected = (
        stats.contingency.association(counts),
        test.statistic,
        deviance,
        6,
        test.pvalue,
        200,
        200,
    )
    assert frame.seq.cluster_association(cs.all()).row(0)[2:-1] == pytest.approx(expected)
    sampled = frame.with_columns(w=3).seq.weighted("w").seq.cluster_association(["work", "home"])
    assert sampled["p_value"].to_list() == [None]


def test_the_difference_has_the_jackknife_interval_of_people():
    weights = np.random.default_rng(0).uniform(0.5, 2, size=40)
    frame = naive.random_lives(8, n=40, n_states=(2, 2), lengths=(3,))
    frame = frame.with_columns(w=weights, g=np.arange(40) // 20).seq.weighted("w")

    def fisher(rows):
        squares = [frame[rows].seq.matrix(name) for name in DOMAINS[:2]]
        return np.arctanh(naive.correlations(squares, weights[rows])[0, 1])

    ends = []
    for rows in np.arange(40).reshape(2, 20):
        error = np.sqrt(19 * np.var([fisher(np.delete(rows, i)) for i in range(20)]))
        ends.append(np.tanh(fisher(rows) + 1.959964 * error * np.array([0, -1, 1])))
    (r, low, high), (s, other_low, other_high) = ends
    expected = (
        r - s + np.array([0, -np.hypot(r - low, other_high - s), np.hypot(high - r, s - other_low)])
    )
    found = frame.seq.mantel_difference(by="g").select("difference", "conf_low", "conf_high")
    np.testing.assert_allclose(found.row(0), expected, rtol=1e-5)
