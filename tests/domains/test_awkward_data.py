"""Domains as they really come, against computations on every pair of rows."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy.stats import rankdata

import polars_seq as ps
from polars_seq.domains.chance.permuting import _cross_products

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out|has no data)")
NAMES = ["a_om", "b_om", "c_om"]
COSTS, INDELS, FACTORS = [0.001, 2.0, 700.0], [0.5, 1.25, 400.0], [1000, 1, 0.01]


def people(seed, kind):
    """Repeated lives of unequal lengths and starts; some lack a domain, and some weigh 0."""
    rng, n = np.random.default_rng(seed), 36
    lengths, starts = rng.integers(1, 6, n), rng.integers(0, 3, n)
    columns = {}
    for name, states in zip("abc", ["xy", "xyz", "pq"], strict=True):
        rows = [rng.choice(list(states), length).tolist() for length in lengths]
        rows[rng.integers(n)] = None
        columns[name] = pl.Series(rows, dtype=pl.List(pl.Enum(list(states))))
        periods = pl.Enum([f"y{year}" for year in range(8)])
        columns[f"{name}_start"] = pl.Series([f"y{start}" for start in starts], dtype=periods)
    frame = pl.DataFrame(columns)[rng.integers(0, n, 60)]
    weights = rng.integers(0, 4, 60) * (rng.lognormal(0, 2, 60) if kind == "sampling" else 1)
    frame = frame.with_columns(w=weights, part=rng.integers(0, 2, 60), cluster=np.arange(60) % 3)
    return frame if kind is None else frame.seq.weighted("w", kind=kind)


def aligned(x, y, domains):
    """Multichannel OM of two people, each a list of sequences."""
    gap = sum(FACTORS[p] * INDELS[p] for p in domains)
    row = [gap * j for j in range(len(y[0]) + 1)]
    for i in range(len(x[0])):
        above, row = row, [gap * (i + 1)]
        for j in range(len(y[0])):
            swap = sum(FACTORS[p] * COSTS[p] * (x[p][i] != y[p][j]) for p in domains)
            row.append(min(above[j] + swap, above[j + 1] + gap, row[j] + gap))
    return row[-1]


def square(frame, domains):
    lives = frame.select("a", "b", "c").rows()
    return np.array([[aligned(x, y, domains) for y in lives] for x in lives]).round(7)


def complete(frame, kind):
    """Return a row for each person with every domain, and their weights."""
    frame = frame.drop_nulls(["a", "b", "c"])
    if kind == "frequency":
        frame = frame[np.repeat(np.arange(frame.height), frame["w"])]
    return frame, frame["w"].to_numpy() if kind == "sampling" else np.ones(frame.height)


def correlation(x, y, weight, method):
    i, j = np.triu_indices(len(weight), 1)
    x, y, pairs = x[i, j], y[i, j], weight[i] * weight[j]
    if method == "spearman":
        tiers = [rankdata(values, "dense").astype(int) for values in (x, y)]
        tied = [np.bincount(tier, pairs) for tier in tiers]
        x, y = ((np.cumsum(t) - t / 2)[tier] for t, tier in zip(tied, tiers, strict=True))
    covariance = np.cov(x, y, aweights=pairs)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def joined(frame):
    measured = frame.seq.om(["a", "b", "c"], costs=COSTS, indel=INDELS)
    return measured.seq.joint(NAMES, domain_weights=FACTORS)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("kind", [None, "sampling", "frequency"])
def test_fit_of_a_joint_distance_made_before_a_resample(kind, method):
    frame = joined(people(1, kind)).sample(50, with_replacement=True, seed=2)
    found = frame.lazy().seq.joint_fit(without=["b_om"], method=method, by="part")
    for part in (0, 1):
        rows, weight = complete(frame.filter(part=part), kind)
        domains = [square(rows, [p]) for p in range(3)]
        joints = [square(rows, kept) for kept in ([0, 1, 2], [0, 2])]
        r = np.array([[correlation(x, y, weight, method) for x in domains] for y in joints])
        own = found.filter(part=part)
        np.testing.assert_allclose(own["r"], r.ravel(), atol=1e-5)
        means = [np.mean(r[0] ** 2), np.mean(r[1, [0, 2]] ** 2)]
        np.testing.assert_allclose(own["mean_ssc"], np.repeat(means, 3), atol=1e-5)
        assert own["n"].unique().to_list() == [rows.height]


@pytest.mark.parametrize("kind", [None, "sampling", "frequency"])
def test_dispersion_after_a_filter(kind):
    frame = joined(people(3, kind)).filter(part=1)
    rows, weight = complete(frame, kind)
    squares = square(rows, [0, 1, 2]) ** 2
    within = [weight * (rows["cluster"] == cluster).to_numpy() for cluster in range(3)]
    *spread, overall = (w @ squares @ w / (2 * w.sum() ** 2) for w in [*within, weight])
    found = frame.seq.dispersion().filter(distance="joint")
    np.testing.assert_allclose(found["dispersion"], spread, rtol=1e-5)
    np.testing.assert_allclose(found["ratio"], np.array(spread) / overall, rtol=1e-5)


@pytest.mark.parametrize("kind", [None, "sampling", "frequency"])
def test_a_given_matrix_is_a_domain_like_any_other(kind):
    frame = people(4, kind).seq.om("a", costs=COSTS[0], indel=INDELS[0])
    income = np.random.default_rng(0).integers(0, 5, frame.height) + 1e6
    frame = frame.with_columns(income=income).seq.with_matrix(abs(income[:, None] - income))
    frame = frame.seq.joint(["a_om", "distance"], how="distances", domain_weights=[1000, 3])
    frame = frame.drop_nulls(["b", "c"]).reverse()
    rows, weight = complete(frame, kind)
    own, income = square(rows, [0]), rows["income"].to_numpy()
    given = abs(income[:, None] - income)
    pairs = [(own, given), (own, own + 3 * given), (given, own + 3 * given)]
    for method in ("pearson", "spearman"):
        expected = [correlation(x, y, weight, method) for x, y in pairs]
        np.testing.assert_allclose(frame.seq.mantel(method=method)["r"], expected, atol=1e-5)


def test_without_takes_selectors():
    frame = joined(people(1, None))
    for without, runs in [
        (cs.matches("^[ab]"), ["a_om", "b_om"]),
        ([cs.matches("^[ab]"), "c_om"], ["a_om, b_om", "c_om"]),
    ]:
        found = frame.seq.joint_fit(without=without)["without"]
        assert found.unique(maintain_order=True).to_list() == [None, *runs]
    with pytest.raises(ps.SeqError, match="No column was selected"):
        frame.seq.joint_partitions(2, without=cs.starts_with("z"))


def test_a_run_needs_a_domain_with_weight():
    frame = people(1, None).seq.om(["a", "b", "c"]).seq.joint(domain_weights=[1, 0, 0])
    runs = frame.seq.joint_fit()["without"].unique(maintain_order=True)
    assert runs.to_list() == [None, "b_om", "c_om"]
    with pytest.raises(ps.SeqError, match="'a_om' leaves no domain with a weight above 0"):
        frame.seq.joint_partitions(2, without=["a_om"])


def test_errors_name_the_argument_to_change():
    frame = joined(people(1, None)).seq.joint(how="distances", name="summed")
    with pytest.raises(ps.SeqError, match="joint='joint'"):
        frame.seq.joint_fit(["joint", "summed"])
    with pytest.raises(ps.SeqError, match=r"already has 'a_om', 'b_om'\. Name those"):
        frame.seq.joint_analysis(["a", "b"], name="new", cluster="type")


def test_a_joint_analysis_counts_those_left_out_and_needs_no_test():
    frame = people(1, None).drop("cluster")
    result = frame.seq.joint_analysis(["a", "b", "c"], k=3, permutations=0, min_correlation=1)
    lacking = frame.height - complete(frame, None)[0].height
    assert f"{lacking} rows without every domain" in result.findings[1]
    assert result.frame["cluster"].null_count() == lacking
    assert result.alone == NAMES
    assert "chance" not in str(result)


def test_gaps_that_all_domains_share_can_be_dropped():
    def column(rows):
        return pl.Series(rows, dtype=pl.List(pl.Enum(["x", "y"])))

    frame = pl.DataFrame(
        {
            "a": column([["x", None, "y"], ["x", "x", "y"]]),
            "b": column([["x", None, "x"], ["y", "y", "y"]]),
        }
    ).seq.time_axis(start=1)
    found = frame.seq.om(["a", "b"], costs=1, missing="drop").seq.joint().seq.matrix("joint")
    assert found[0, 1] == 4  # Two substitutions in b, and one indel in both.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.mantel_difference(by="part", confidence=1), "below 1"),
        (lambda f: f.seq.mantel_difference(by=["part", "cluster"]), "one column"),
        (lambda f: f.filter(part=0).seq.mantel_difference(by="part"), "one value"),
        (lambda f: f.seq.cluster_association("part"), "two or more"),
        (
            lambda f: f.with_columns(w=None).seq.cluster_association(["part", "w"]),
            "No row has a value",
        ),
        (lambda f: f.seq.joint_analysis(name="x", cluster="x"), "different names"),
        (lambda f: f.seq.joint_partitions([]), "k is empty"),
        (
            lambda f: f.with_columns(part=None).seq.mantel_difference(by="part"),
            "No row has a value",
        ),
        (lambda f: f.drop("a_om").rename({"joint": "a_om"}).seq.joint_fit(), "share a name"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(joined(people(1, None)))


def test_permuted_products_over_several_stretches():
    rng = np.random.default_rng(0)
    fixed, moved = rng.random((2, 600, 600), dtype=np.float32)
    fixed.flags.writeable = moved.flags.writeable = False
    orders, found = np.array([rng.permutation(600) for _ in range(3)], np.uint32), np.zeros(3)
    _cross_products(fixed, 0.25, moved, orders, np.argsort(orders), found)
    above = np.triu(fixed.astype(float) - 0.25, 1)
    np.testing.assert_allclose(found, [(above * moved[np.ix_(o, o)]).sum() for o in orders])


@pytest.mark.parametrize("method", ["ward", "pam"])
def test_weights_shape_the_joint_partition_and_number_it(method):
    frame = ps.datasets.domains(4, n=80).with_columns(w=(pl.col("id") % 5 + 0.1) ** 6)
    frame = frame.seq.weighted("w").seq.om(["d1", "d2", "d5"])
    result = frame.seq.joint_analysis(k=6, method=method, permutations=0)
    own = getattr(ps, method)(result.frame, 6, distance="joint", name="own")
    assert own["cluster"].to_list() == own["own"].to_list()
    scores = result.partitions.filter(pl.col("without").is_null())
    quality = own.seq.quality("own", distance=scores["distance"].to_list())
    np.testing.assert_allclose(scores["pseudo_r2_sq"], quality["pseudo_r2_sq"])


def test_a_correlation_within_chance_makes_no_block():
    frame = ps.datasets.domains(1, n=6).seq.om(["d1", "d2"])
    untested = frame.seq.joint_analysis(k=2, permutations=0, min_correlation=0.01)
    assert untested.blocks == [["d1_om", "d2_om"]]
    tested = frame.seq.joint_analysis(k=2, permutations=9, min_correlation=0.01)  # p is 0.1 or more
    assert tested.blocks == []
    assert "within chance" in str(tested)
