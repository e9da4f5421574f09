import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.discrepancies import splits
from tests.discrepancies.test_discrepancy import LIVES, R, close, of_analysis, with_covariates
from tests.support import lives


@of_analysis("disstree")
def test_trees_match_traminer(case):
    settings, expected = case["settings"], case["expected"]
    options = {name: settings[name] for name in ("min_size", "max_depth", "squared")}
    grown = with_covariates(case).seq.tree(settings["terms"], **options)
    assert grown["leaf"].to_list() == expected["leaf"]
    nodes = grown.seq.tree_nodes(squared=settings["squared"])
    assert nodes["node"].to_list() == [node["path"] for node in expected["nodes"]]
    for ours, theirs in [("weight", "n"), ("discrepancy", "discrepancy"), ("split_r2", "R2")]:
        close(nodes[ours], [node.get(theirs) for node in expected["nodes"]])
    close(nodes["pseudo_r2"][0], expected["R2"])
    rules = dict(nodes["node", "rule"].rows())
    for node in expected["nodes"]:
        if "left_levels" in node:
            left = f"{node['variable']}={' | '.join(node['left_levels'])}"
            assert rules[node["path"] + "L"].endswith(left)
        elif "left_at_most" in node:
            assert rules[node["path"] + "L"].endswith(
                f"{node['variable']} ≤ {node['left_at_most']}"
            )


def test_invented_people_fall_in_traminers_leaves():
    frame = LIVES.seq.distance("lcs").seq.weighted("w", kind="frequency")
    grown = frame.seq.tree(["area", "sex", "age"], min_size=5, max_depth=4)
    pairs = set(zip(grown["leaf"], R["leaf"], strict=True))
    assert len(pairs) == len(set(R["leaf"])) == grown["leaf"].n_unique() > 4


@given(st.integers(0, 10**6))
def test_the_split_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    points, weight = rng.integers(9, size=(16, 3)), rng.integers(1, 4, 16)
    distances = np.abs(points[:, None] - points).sum(axis=2)
    kind, age = rng.choice(list("abcde"), 16), rng.integers(8, size=16)
    subsets = [np.isin(kind, s) for size in (1, 2) for s in itertools.combinations("abcde", size)]
    sides = [s for s in subsets + [age <= t for t in age] if min(weight @ s, weight @ ~s) > 4]

    def left_over(side):
        return sum(w @ distances @ w / w.sum() for w in (weight * side, weight * ~side))

    frame = pl.DataFrame({"kind": kind, "age": age, "seq_count": weight}).seq.with_matrix(distances)
    leaf = frame.seq.tree(["kind", "age"], min_size=4, max_depth=2)["leaf"]
    assert left_over((leaf == "L").to_numpy()) == pytest.approx(min(map(left_over, sides)))


def test_many_categories_are_searched_locally_with_a_warning():
    canton = np.arange(120) % (splits.MOST_LEVELS_TO_ENUMERATE + 12)
    frame = lives(*("AAB" if c % 3 else "BBB" for c in canton), canton=canton.astype(str)).seq.om()
    with pytest.warns(ps.SeqWarning, match="local search"):
        leaf = frame.seq.tree("canton")["leaf"]
    assert (leaf == "L").to_list() == (canton % 3 == 0).tolist()


def test_permutations_keep_only_real_splits():
    rng = np.random.default_rng(2)
    real = rng.integers(2, size=150)
    sequences = ["".join(rng.choice(["A", "B"], 8, p=[0.3 + 0.4 * r, 0.7 - 0.4 * r])) for r in real]
    frame = lives(*sequences, real=real, inert=rng.integers(2, size=150)).seq.om()
    assert frame.seq.tree(["inert", "real"])["leaf"].n_unique() == 4
    pruned = frame.seq.tree(["inert", "real"], permutations=199)
    assert pruned.seq.tree_nodes()["rule"].to_list() == ["all", "real ≤ 0", "real > 0"]
    sampled = frame.seq.tree(["inert", "real"], permutations=199, sample=80)
    assert sampled["leaf"].to_list() == pruned["leaf"].to_list()


@pytest.mark.parametrize("n_levels", [6, 16, None])
def test_the_best_of_many_noisy_splits_is_not_kept(n_levels):
    rng = np.random.default_rng(0)
    kept = []
    for _ in range(20):
        points = rng.normal(size=(80, 2))
        noise = (
            rng.integers(n_levels, size=(80, 3)).astype(str) if n_levels else rng.random((80, 3))
        )
        frame = pl.DataFrame(noise, list("abc"), orient="row")
        frame = frame.seq.with_matrix(np.abs(points[:, None] - points).sum(axis=2))
        grown = frame.seq.tree(list("abc"), max_depth=2, permutations=39, alpha=0.05)
        kept.append(grown["leaf"].n_unique() > 1)
    assert sum(kept) <= 3


def test_a_real_split_of_many_categories_is_kept():
    canton = np.arange(120) % 15
    frame = lives(*("AAB" if c % 3 else "BBB" for c in canton), canton=canton.astype(str)).seq.om()
    leaf = frame.seq.tree("canton", permutations=99)["leaf"]
    assert (leaf == "L").to_list() == (canton % 3 == 0).tolist()


def test_nulls_get_no_leaf_and_weightless_rows_follow_the_rules():
    frame = lives("AA", "AA", "BB", "BB", "AA", x=[1, None, 5, 6, 9], seq_count=[1, 1, 1, 1, 0])
    grown = frame.seq.om().seq.tree("x", min_size=0)
    assert grown["leaf"].to_list() == ["L", None, "R", "R", "R"]
    assert grown["leaf_rules"].to_list() == [["x ≤ 1"], None, *[["x > 1"]] * 3]


def test_identical_rows_stay_in_the_root(tmp_path):
    grown = lives("AB", "AB", x=[1, 2]).seq.om().seq.tree("x")
    assert grown.seq.tree_nodes()["rule", "is_leaf", "pseudo_r2"].rows() == [("all", True, None)]
    grown.seq.plot.tree().save(tmp_path / "root.svg")


def test_a_tree_is_judged_on_each_distance():
    both = (
        LIVES.seq.distance("lcs").seq.distance("ham").seq.tree(["area", "age"], distance="seq_lcs")
    )
    roots = both.seq.tree_nodes().filter(node="")
    assert roots["distance"].to_list() == ["seq_lcs", "seq_ham"]
    close(roots["pseudo_r2"], both.seq.discrepancy("leaf", permutations=0)["pseudo_r2"])


def test_the_picture_shows_each_nodes_rule_size_and_states():
    frame = lives("AA", "AB", "BB", "BB", x=["</script>"] * 2 + ["o'neil"] * 2).seq.om()
    chart = frame.seq.tree("x").seq.plot.tree(distance="seq_om")
    _, areas, boxes = map(pl.DataFrame, chart.to_dict()["datasets"].values())
    assert boxes["rule"].to_list() == ["all", "x=</script>", "x=o'neil"]
    assert boxes["size"][1] == "n = 2"
    assert boxes["size"][0].startswith("n = 4; split R² = 0.")
    heights = areas.filter(node="L", state="A").select(pl.col("y2") - pl.col("y")).to_series()
    assert (heights / heights[0]).to_list() == [1, 0.5, 0.5]


def test_bad_input_is_explained():
    frame = LIVES.seq.distance("lcs")
    with pytest.raises(ps.SeqError, match="Grow one"):
        frame.seq.tree_nodes()
    with pytest.raises(ps.SeqError, match="cannot reach"):
        frame.seq.tree("sex", permutations=9)
    with pytest.raises(ps.SeqError, match="no longer agree"):
        frame.seq.tree("sex").with_columns(leaf=pl.lit("L")).seq.tree_nodes()


def test_a_level_without_a_test_is_refused():
    frame = ps.datasets.careers(30, periods=6).seq.om()
    with pytest.raises(ps.SeqError, match="Pass permutations=999"):
        frame.seq.tree("education", alpha=0.05)
