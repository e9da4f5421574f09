import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.support import FIXTURES, case_frame, case_with_om, lives, reference_cases

R = json.loads((FIXTURES / "discrepancy.json").read_text(encoding="utf-8"))
LIVES = lives(*R["sequences"]).hstack(pl.DataFrame(R["people"], strict=False))
STATISTICS = ["pseudo_f", "pseudo_fbf", "pseudo_r2", "bartlett", "levene"]


@pytest.fixture(scope="module")
def people():
    return LIVES.seq.distance("lcs")


def of_analysis(name):
    return reference_cases("discrepancy", lambda case: case["settings"]["analysis"] == name)


def with_covariates(case):
    settings = case["settings"]
    types = dict.fromkeys(settings["terms"], pl.Float64)
    types |= {name: pl.Enum(levels) for name, levels in settings["levels"].items()}
    return case_with_om(case).cast(types)


def close(ours, theirs, tolerance=1e-5):
    ours, theirs = np.array(ours, dtype=float), np.array(theirs, dtype=float)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=1e-9)


def all_statistics(frame, by, **options):
    between = frame.seq.discrepancy(by, permutations=0, **options)
    spread = frame.seq.homogeneity(by, permutations=0, **options)
    return between.hstack(spread["levene", "bartlett"])[STATISTICS].row(0)


@of_analysis("dissassoc")
def test_one_factor_matches_traminer(case):
    by, squared, expected = case["settings"]["group"], case["settings"]["squared"], case["expected"]
    frame = case_with_om(case)
    close(all_statistics(frame, by, squared=squared), list(expected["stats"].values()))
    groups = frame.seq.group_discrepancy(by, squared=squared)
    assert groups["group"].to_list() == expected["groups"]
    close(groups["weight"], expected["n"])
    close(groups["discrepancy"], expected["discrepancy"])
    close(groups["discrepancy"] / groups["ratio"], expected["total_discrepancy"])
    close(groups["sum_of_squares"].sum(), expected["SS"]["within"])


@of_analysis("disscenter")
def test_distances_to_the_centre_match_traminer(case):
    by, squared, expected = case["settings"]["group"], case["settings"]["squared"], case["expected"]
    frame = case_with_om(case).with_row_index().seq.center_distances(by, squared=squared)
    close(frame["center_distance"], expected["to_center"])
    close(frame.seq.group_discrepancy(squared=squared)["discrepancy"], expected["dissvar"])
    for group, ties in zip(expected["groups"], expected["medoid_ties"], strict=True):
        assert frame.filter(pl.col(by) == group).sort("center_distance")["index"][0] in ties


@of_analysis("dissmfacw")
def test_several_factors_match_traminer(case):
    settings, expected = case["settings"], case["expected"]
    table = with_covariates(case).seq.discrepancy(
        settings["terms"], squared=settings["squared"], permutations=0
    )
    assert table["term"].to_list() == expected["names"]
    close(table["pseudo_f"], expected["F"])
    close(table["pseudo_r2"], expected["R2"])


@of_analysis("seqdiff")
def test_windows_match_traminer(case):
    settings, expected = case["settings"], case["expected"]
    measure = settings["distance"]["method"]
    options = {"LCS": {"norm": "auto"}, "HAM": {}, "OM": {"costs": "constant"}}[measure]
    table = case_frame(case).seq.discrepancy_over_time(
        settings["group"], window=settings["window"], measure=measure, **options
    )
    periods = table.unique("period", maintain_order=True)
    labels = zip(periods["period"], expected["positions"], strict=True)
    assert all(position.endswith(label) for label, position in labels)
    close(periods[STATISTICS], expected["stats"])
    close(table["discrepancy"], np.array(expected["discrepancy"])[:, :-1].ravel())
    close(periods["overall_discrepancy"], np.array(expected["discrepancy"])[:, -1])


def test_invented_people_match_traminer(people):
    frame = people.seq.weighted("w", kind="frequency")
    close(all_statistics(frame, "area"), np.ravel(list(R["one"].values())))
    close(frame.seq.center_distances("area")["center_distance"], R["to_center"])
    several = frame.seq.discrepancy(["area", "sex", "age"], permutations=0)
    close(several["pseudo_f"], R["several"]["f"])
    close(several["pseudo_r2"], R["several"]["r2"])
    windows = frame.seq.discrepancy_over_time("area", window=(-1, 1))
    close(windows.filter(group="u")[STATISTICS], R["windows"])


def naive_f(distances, weight, full, reduced):
    """Return F up to a factor and over its design effect, and the axes of the residuals."""
    centring = np.eye(len(weight)) - weight / weight.sum()
    root = np.sqrt(weight)[:, None]
    gower = root * (-0.5 * centring @ distances @ centring.T) * root.T
    hat, others = (root * x @ np.linalg.pinv(root * x) for x in (full, reduced))
    whole, rest = np.trace(hat @ gower), np.trace(others @ gower)
    residuals = (np.eye(len(weight)) - others) @ gower @ (np.eye(len(weight)) - others)
    squares = np.diag(hat - others) * np.diag(residuals)
    effect = squares.sum() / (squares / weight).sum()
    spectrum = np.linalg.eigvalsh(root * residuals * root.T)
    return (whole - rest) / (np.trace(gower) - whole) / effect, spectrum.sum() ** 2 / (
        spectrum @ spectrum
    )


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_exact_p_values_match_a_naive_enumeration(seed, squared, weighted):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(5, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=2).astype(np.float32).astype(float)
    weight = rng.uniform(0.5, 2, 5) if weighted else np.ones(5)
    x = np.column_stack([np.ones(5), [0, 0, 1, 1, 1], rng.normal(size=5)])
    frame = pl.DataFrame({"g": x[:, 1] == 1, "z": x[:, 2], "seq_weight": weight})
    frame = frame.seq.with_matrix(distances)

    def p_value(full, reduced):
        orders = map(list, itertools.permutations(range(5)))
        values, axes = np.transpose(
            [
                naive_f(distances[o][:, o] ** (1 + squared), weight, x[:, full], x[:, reduced])
                for o in orders
            ]
        )
        if weighted:
            variance = 2 / (9 * axes * (len(full) - len(reduced)))
            values = (np.cbrt(values / values.mean()) - 1 + variance) / np.sqrt(variance)
        return np.mean(values >= values[0] - 1e-9)

    close(frame.seq.discrepancy("g", squared=squared)["p_value"], p_value([0, 1], [0]))
    close(
        frame.seq.discrepancy(["g", "z"], squared=squared)["p_value"],
        [p_value([0, 1, 2], reduced) for reduced in ([0, 2], [0, 1], [0])],
    )


def test_tests_hold_their_level_and_find_what_was_planted():
    rng = np.random.default_rng(0)
    group, null, found = np.arange(60) % 2, [], []
    for _ in range(40):
        noise = rng.normal(size=(60, 4))
        moved, widened = noise + 2 * group[:, None], noise * (1 + 2 * group[:, None])
        frame = pl.DataFrame({"g": group, "inert": rng.permutation(group)})
        for name, points in {"moved": moved, "widened": widened}.items():
            frame = frame.seq.with_matrix(np.abs(points[:, None] - points).sum(axis=2), name=name)
        spread = frame.seq.homogeneity("g", permutations=39)["p_value", "p_value_bartlett"]
        inert = frame.seq.discrepancy("inert", distance="moved", permutations=39)
        null.append([*spread.row(0), inert["p_value"][0], inert["p_value_fbf"][0]])
        found.append(spread.row(1))
    assert (np.abs(np.mean(null, axis=0) - 0.5) < 0.15).all()
    assert np.max(found) == 1 / 40


def test_a_column_means_the_same_alone_and_among_others(people):
    def df(by):
        return people.seq.discrepancy(by, permutations=0)["df"][0]

    assert df("age") == df(["age", "sex"]) == 1
    assert df("C(age)") == df("C(age) + sex") == people["age"].n_unique() - 1
    clustered = people.seq.ward(4, name="type")
    assert clustered.seq.discrepancy("type", permutations=0)["df"].item() == 3
    coded = people.with_columns(sex=(pl.col("sex") == "m").cast(int))
    assert_frame_equal(coded.seq.discrepancy("sex"), people.seq.discrepancy("sex"))


def test_weights_that_hardly_differ_give_the_unweighted_tests(people):
    weighted = people.with_columns(seq_weight=1 + 1e-8 * pl.int_range(pl.len()))
    for method in ("one", "homogeneity"):
        assert_frame_equal(METHODS[method](weighted), METHODS[method](people))


def test_a_heavy_or_small_group_is_no_evidence():
    rng = np.random.default_rng(0)
    group = np.arange(60) < 8
    p_values = []
    for _ in range(40):
        points = rng.normal(size=(60, 30))
        frame = pl.DataFrame({"g": group, "x": rng.normal(size=60), "seq_weight": 1 + 4.0 * group})
        frame = frame.seq.with_matrix(np.abs(points[:, None] - points).sum(axis=2))
        tables = [frame.seq.discrepancy(by, permutations=39) for by in ("g", ["g", "x"])]
        tables.append(frame.seq.homogeneity("g", permutations=39))
        p_values.append([table["p_value"][0] for table in tables])
    assert (np.abs(np.mean(p_values, axis=0) - 0.5) < 0.15).all()


METHODS = {
    "one": lambda frame: frame.seq.discrepancy("area", permutations=40),
    "several": lambda frame: frame.seq.discrepancy("area * sex + age", permutations=40),
    "sampled": lambda frame: frame.seq.discrepancy("sex", permutations=40, sample=30),
    "homogeneity": lambda frame: frame.seq.homogeneity("area", permutations=40),
    "groups": lambda frame: frame.seq.group_discrepancy("area"),
    "windows": lambda frame: frame.seq.discrepancy_over_time("area"),
    "tree": lambda frame: frame.seq.tree(["area", "sex", "age"], min_size=6).seq.tree_nodes(),
}


@pytest.mark.parametrize("method", METHODS)
def test_frequency_weights_equal_repeated_rows(people, method):
    counted = people.with_columns(seq_count=pl.int_range(pl.len()) % 4 * 1.0)
    rows = np.repeat(np.arange(people.height), counted["seq_count"].cast(int))
    repeated = people[rows].reverse().lazy()
    assert_frame_equal(METHODS[method](counted), METHODS[method](repeated), check_exact=True)


@pytest.mark.parametrize("method", METHODS)
def test_recomputed_distances_in_little_memory_change_nothing(people, method):
    expected = METHODS[method](people.seq.weighted("w"))
    # One more sequence makes it another matrix, which is not stored.
    extended = pl.concat([LIVES, lives("ABCABCABC").select("seq")], how="diagonal")
    with ps.Config(memory_limit="10kB", threads=1):
        frame = extended.seq.distance("lcs", store=False).head(-1)
        assert_frame_equal(
            METHODS[method](frame.with_columns(seq_weight=pl.col("w") * 8)), expected
        )


def test_each_distance_is_reported(people):
    both = people.seq.distance("ham")
    table = both.seq.discrepancy(["area", "age"], permutations=19)
    alone = both.seq.discrepancy(["area", "age"], distance="seq_ham", permutations=19)
    assert table["distance"].to_list() == ["seq_lcs"] * 3 + ["seq_ham"] * 3
    assert_frame_equal(table.tail(3), alone)
    assert both.seq.center_distances().columns[-1] == "seq_ham_center_distance"


def test_a_large_study_is_exact_but_tested_on_a_subset(people):
    table = people.with_columns(seq_count=1000.0).seq.discrepancy("area", permutations=9)
    assert table.select("n", "n_tested", "sampled", "p_value").row(0) == (50_000, 5000, False, 0.1)
    close(table["pseudo_r2"], people.seq.discrepancy("area", permutations=0)["pseudo_r2"])


def test_n_counts_people_and_weight_weighs_them(people):
    frame = people.seq.weighted("w")
    weight = pl.col("w") / pl.col("w").mean()
    by_area = frame.with_columns(weight).group_by("area").agg(pl.len(), pl.col("w").sum())
    expected = by_area.sort("area")["len", "w"]
    close(frame.seq.group_discrepancy("area")["n", "weight"], expected)
    close(frame.seq.discrepancy_over_time("area").head(len(expected))["n", "weight"], expected)
    nodes = frame.seq.tree("area", min_size=0).seq.tree_nodes().filter("is_leaf")
    close(nodes.sort("weight")["n", "weight"], expected.sort("w"))
    for name in ("one", "several", "homogeneity", "groups", "windows", "tree"):
        table = METHODS[name](frame)
        assert table.columns.index("weight") == table.columns.index("n") + 1
        assert name == "windows" or not table["sampled"].any()


def test_a_null_in_what_is_tested_is_left_out():
    frame = lives("AA", "AB", "BB", "AA", "BB", g=[1, 1, 2, None, None]).seq.om(costs=2)
    groups = frame.seq.group_discrepancy("g")
    assert groups["group", "n", "discrepancy"].rows() == [(1, 2, 0.5), (2, 1, 0)]
    assert frame.seq.center_distances("g")["center_distance"].to_list() == [0.5, 0.5, 0, None, None]
    assert frame.seq.discrepancy("g")["n"].item() == frame.seq.homogeneity("g")["n"].item() == 3


def test_a_sample_estimates_the_statistics_of_everyone():
    frame = ps.datasets.careers(1500, periods=24).seq.om()
    close(
        all_statistics(frame, "career_type", sample=700), all_statistics(frame, "career_type"), 0.3
    )
    for by in ("career_type", ["career_type", "siblings"]):
        exact, estimate = (
            frame.seq.discrepancy(by, permutations=0, sample=n).head(1) for n in (None, 700)
        )
        close(estimate["n", "weight", "sampled"], [[700, 1500, True]])
        close(estimate["pseudo_f"], exact["pseudo_f"], 0.15)
    exact, estimate = (frame.seq.group_discrepancy("education", sample=n) for n in (None, 700))
    assert estimate["n"].sum() == 700
    close(estimate["weight", "sum_of_squares"], exact["weight", "sum_of_squares"], 0.1)


def test_one_seed_draws_the_same_people_in_every_method(people):
    scored = people.seq.quality("area", sample=25, seed=3)
    tested = people.seq.discrepancy("area", permutations=0, sample=25, seed=3)
    close(tested["pseudo_f", "pseudo_r2"], scored["pseudo_f", "pseudo_r2"], 1e-12)


def test_thousands_of_groups_match_the_definition():
    rng = np.random.default_rng(0)
    points = rng.integers(50, size=(40, 2))
    distances = np.abs(points[:, None] - points).sum(axis=2)
    rows = rng.integers(40, size=(5000, 3))
    frame = pl.DataFrame({"id": range(40)}).seq.with_matrix(distances)[rows.ravel()]
    frame = frame.with_columns(household=pl.int_range(pl.len()) // 3)
    within = distances[rows[:, :, None], rows[:, None]].sum(axis=(1, 2)) / 6
    close(frame.seq.group_discrepancy("household")["sum_of_squares"], within)


def test_a_term_that_follows_from_others_is_null(people):
    frame = people.with_columns(months=pl.col("age") * 12)
    with pytest.warns(ps.SeqWarning, match="'age', 'months'"):
        table = frame.seq.discrepancy(["area", "age", "months"], permutations=9)
    plain = frame.seq.discrepancy(["area", "age"], permutations=0)
    assert table["p_value"].is_null().to_list() == [False, True, True, False]
    close(table["pseudo_f"].drop_nulls(), plain["pseudo_f"][[0, 2]])


def test_degenerate_data_give_nulls_and_never_nan():
    same = lives(*["AB"] * 4, g=[1, 1, 2, 2], x=[1, 2, 3, 5]).seq.om()
    for table in (same.seq.discrepancy("g"), same.seq.discrepancy(["g", "x"])):
        assert table["pseudo_f", "pseudo_r2", "p_value"].count().row(0) == (0, 0, 0)
    assert same.seq.homogeneity("g")["levene", "bartlett"].row(0) == (None, None)
    apart = lives("AA", "AA", "BB", "BB", g=[1, 1, 2, 2]).seq.om().seq.discrepancy("g")
    assert apart["pseudo_f", "pseudo_r2", "p_value"].row(0) == (None, 1.0, 1 / 3)


def test_windows_follow_the_time_axis_and_skip_gaps():
    axis = pl.Series(["a", "a", "b", "a"], dtype=pl.Enum(list("abcd")))
    frame = lives("AAAA", "BB.B", "ABB", "AB", g=[1, 1, 2, 2], seq_start=axis)
    table = frame.seq.discrepancy_over_time("g")
    assert table["n"].to_list() == [2, 1, 1, 1, 1, 1]
    assert table["discrepancy"].to_list() == [1, 0, 0, 0, 0, 0]
    assert frame.seq.discrepancy_over_time("g", missing="state")["n"].to_list() == [2, 1] * 3


def test_the_chart_of_windows_holds_the_table(people):
    table = people.seq.discrepancy_over_time("area")
    upper, lower = table.seq.plot.discrepancy_over_time("levene").to_dict()["datasets"].values()
    close([row["value"] for row in upper], table.filter(group="u")["levene"])
    close([row["discrepancy"] for row in lower], table["discrepancy"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: frame.seq.discrepancy("aera"), "Did you mean"),
        (lambda frame: frame.seq.discrepancy("sex ~ age"), "covariates only"),
        (lambda frame: frame.seq.discrepancy("seq_lcs"), "distance column"),
        (lambda frame: frame.filter(sex="f").seq.discrepancy("sex"), "nothing to compare"),
        (
            lambda frame: frame.seq.weighted("w", kind="frequency").seq.discrepancy("sex"),
            "fractions",
        ),
        (lambda frame: frame.seq.homogeneity(["sex", "area"]), "one column"),
        (lambda frame: frame.seq.discrepancy_over_time("sex", window=(0, 7)), "does not fit"),
        (lambda frame: frame.seq.discrepancy_over_time("sex", window=3), "first and a last"),
        (lambda frame: frame.seq.plot.discrepancy_over_time(), "Call that first"),
    ],
)
def test_bad_input_is_explained(people, call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(people)
