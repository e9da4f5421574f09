"""No method takes a person's copies for people."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_seq as ps
from benchmarks.calibration import generators
from polars_seq.core.columns.stacks import TAKE_A_STACK
from polars_seq.stats.pooling import pooled_p_values
from tests.contract import people
from tests.contract.methods import ENTRIES, gappy, public
from tests.contract.results import differences, plain

pytestmark = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
METHODS = [name for name in ENTRIES if not name.startswith("expr.")]
TAKING = [name for name in METHODS if name.replace("plot.", "plots.") in TAKE_A_STACK]
# They write or draw each row, or rank the rows.
BY_ROW = {"impute", "per_person", "write", "seriate", "plot.index", "plot.flagged_index"}
BY_ROW |= {"matrix", "plot.joint_index", "preview", "write_table"}
# Barnard and Rubin's degrees of freedom are a little below those of complete data.
BY_FREEDOM = pl.selectors.matches("^(df|p_value|conf_.*)$")


def tripled(frame):
    return pl.concat(frame.with_columns(seq_imputation=number) for number in (1, 2, 3))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def stack():
    imputed = gappy(people.ordinary()).drop("cluster").seq.impute(4, covariates=["x", "g"])
    return imputed.seq.om().seq.pam(3).seq.flag_deviant(mean_threshold=1.2)


def test_every_other_method_refuses_a_stack_by_name():
    frame = tripled(people.ordinary())
    for name in set(METHODS) - set(TAKING):
        with pytest.raises(ps.SeqError, match=rf"{name.split('.')[-1]}\(\) cannot pool"):
            public(name)(frame)
    with pytest.raises(ps.SeqError, match=r"null_test\(\) cannot pool"):
        frame.lazy().seq.null_test()


@pytest.mark.parametrize("name", sorted(set(TAKING) - BY_ROW))
def test_copies_of_complete_data_give_the_result_of_the_people(name):
    entry = ENTRIES[name]
    sample = people.ordinary().seq.weighted("copies")
    frame = entry.prepare(sample)
    expected = entry.call(frame)
    found = entry.call(tripled(frame))
    if name == "joint_analysis":
        assert found.findings == expected.findings
        tables = ("mantel", "cronbach", "pca", "fit", "by_k", "mds", "dispersion")
        expected, found = ([getattr(each, t) for t in tables] for each in (expected, found))
    elif entry.row_by_row:
        found = found.filter(seq_imputation=2).drop("seq_imputation")
    if name == "medoids":  # Each is a row of the stack.
        found = found.drop("seq_imputation")
    if name == "survival":
        expected, found = ([each.curves, each.cox, each.tests] for each in (expected, found))
        expected, found = ([t.drop(BY_FREEDOM) for t in each] for each in (expected, found))
        expected, found = (
            [t.drop("^hazard_ratio_.*$") for t in each] for each in (expected, found)
        )
    elif isinstance(found, pl.DataFrame) and "estimable" in found.columns:
        expected, found = (t.drop(BY_FREEDOM, "^.*_ratio_.*$") for t in (expected, found))
    assert differences(plain(found), plain(expected))[:5] == []


def test_regressions_follow_rubins_rules(stack):
    pooled = stack.seq.regression("y ~ x + cluster")
    fits = [stack.filter(seq_imputation=i).seq.regression("y ~ x + cluster") for i in range(1, 5)]
    estimates = np.array([fit["estimate"] for fit in fits])
    within = np.mean([fit["std_error"] ** 2 for fit in fits], axis=0)
    total = within + 1.25 * estimates.var(axis=0, ddof=1)
    share = 1 - within / total
    assert share.max() > 0.001
    old = 3 / share**2
    observed = 45 / 47 * 44 * (1 - share)
    freedom = old * observed / (old + observed)
    np.testing.assert_allclose(pooled["estimate"], estimates.mean(axis=0))
    np.testing.assert_allclose(pooled["df"], freedom)
    high = estimates.mean(axis=0) + stats.t.ppf(0.975, freedom) * np.sqrt(total)
    np.testing.assert_allclose(pooled["conf_high"], high)
    assert pooled["n"].to_list() == [48] * 4


def test_a_category_that_an_imputation_lacks_is_not_estimable():
    frame = tripled(people.ordinary())
    lone = (pl.col("id") < 3) & (pl.col("seq_imputation") == 2)
    frame = frame.with_columns(cluster=pl.when(lone).then(4).otherwise("cluster"))
    table = frame.seq.regression("y ~ cluster")
    assert table["estimable"].to_list() == [True, True, True, False]


def test_disagreeing_tests_pool_to_less_evidence():
    agreeing, disagreeing = pooled_p_values(np.array([[0.02, 0.0001], [0.02, 0.02], [0.02, 0.35]]))
    assert agreeing == 0.02
    assert disagreeing > 0.1


def test_survival_curves_are_the_mean_of_the_imputations(stack):
    followed = stack.with_columns(died=pl.col("x") < 0.5)
    options = {"event": "died", "landmark": -3}
    pooled = followed.seq.survival("y", **options).curves.filter(cluster=1)
    heights = []
    for part in followed.partition_by("seq_imputation"):
        curve = part.seq.survival("y", **options).curves.filter(cluster=1)
        steps = np.searchsorted(curve["time"], pooled["time"], side="right")
        heights.append(np.append(1, curve["estimate"])[steps])
    np.testing.assert_allclose(pooled["estimate"], np.mean(heights, axis=0))


def test_copies_are_never_neighbours(stack):
    near = stack.seq.nearest_neighbors(3)
    assert not near.select(pl.col("nearest").list.contains(pl.col("id")).any()).item()
    alone = stack.filter(seq_imputation=3).seq.flag_deviant(mean_threshold=1.2, prefix="own_")
    assert alone["own_neighbor_distance"].equals(alone["neighbor_distance"], check_names=False)
    assert alone["own_deviant"].equals(alone["deviant"], check_names=False)


def test_new_clusters_drop_the_flags_of_a_stack(stack):
    assert "deviant" not in stack.seq.pam(2, overwrite=True).columns


def test_index_plots_count_people(stack):
    assert "n = 48" in str(stack.seq.plot.index().to_dict())


def test_per_person_gives_the_likeliest_values(stack):
    found = stack.seq.per_person()
    assert found["id"].to_list() == list(range(48))
    for row in found.iter_rows(named=True):
        copies = stack.filter(id=row["id"])
        for name in ("cluster", "deviant"):
            counts = copies[name].value_counts()["count"]
            assert (
                row[f"{name}_certainty"] == (copies[name] == row[name]).mean() == counts.max() / 4
            )
        assert row["a"] in copies.filter(cluster=row["cluster"])["a"].to_list()
        assert row["mean_distance"] == pytest.approx(copies["mean_distance"].mean())
    assert found.seq.quality().height == 1
    with pytest.raises(ps.SeqError, match="before filtering"):
        stack.slice(1).seq.per_person()


def test_a_person_without_data_has_no_certainty():
    stack = pl.DataFrame(
        {"id": [1, 2] * 2, "seq_imputation": [1, 1, 2, 2], "cluster": [1, None] * 2}
    )
    assert stack.seq.per_person()["cluster_certainty"].to_list() == [1, None]


@pytest.mark.parametrize("kept", [[1, 2, 3], [2, 4], [1]])
@pytest.mark.parametrize(
    "call", [ps.mean_time, ps.per_person, lambda rows: rows.lazy().seq.regression("y ~ x")]
)
def test_an_imputation_that_a_filter_emptied_is_not_forgotten(stack, kept, call):
    marked = stack.with_columns(rare=(pl.col("id") < 12) & pl.col("seq_imputation").is_in(kept))
    with pytest.raises(ps.SeqError, match=f"Only {len(kept)} of the 4 imputations.*by="):
        call(marked.filter("rare"))
    assert marked.seq.mean_time(by="rare").filter("rare")["n"][0] == 12 * len(kept) / 4


def test_whole_imputations_and_parts_of_all_of_them_count_people(stack):
    def n(frame):
        return frame.seq.mean_time()["n"][0]

    assert n(stack.filter(seq_imputation=3)) == n(stack.filter(pl.col("seq_imputation") > 1)) == 48
    assert n(stack.filter(cluster=2)) == (stack["cluster"] == 2).sum() / 4
    assert n(stack.filter(pl.col("id") < 12, seq_imputation=3).drop("seq_imputation")) == 12
    assert stack.head(3).seq.to_text().height == 3


def test_a_stack_from_elsewhere_shows_an_emptied_imputation_by_its_numbers():
    frame = tripled(people.ordinary()).filter(pl.col("id") < 9 * (pl.col("seq_imputation") - 1))
    with pytest.raises(ps.SeqError, match="Only 2 of the 3 imputations"):
        frame.seq.mean_time()


def two_domains(alike, seed):
    generator = np.random.default_rng(seed)
    a, b = (generators.chain(generator, 60, periods=12, stay=0.9) for _ in "ab")
    b = a if alike else b
    return generators.frame_of(a=a, b=b, odd=np.arange(60) % 2).with_columns(id=pl.int_range(60))


def stacked(*frames):
    numbered = (frame.with_columns(seq_imputation=m + 1) for m, frame in enumerate(frames))
    return pl.concat(numbered).seq.om(["a", "b"])


def test_a_joint_verdict_does_not_rest_on_one_imputation():
    stack = stacked(two_domains(True, 0), *(two_domains(False, seed) for seed in (1, 2, 3)))
    options = {"k": 3, "permutations": 39, "by": "odd"}
    assert stack.filter(seq_imputation=1).seq.joint_analysis(**options).verdict == "joint"
    found = stack.seq.joint_analysis(**options)
    assert [found.verdict, *found.subgroups["verdict"]] == ["no_evidence"] * 3
    assert found.frame["cluster"].equals(found.frame.seq.ward(3, distance="joint", name="c")["c"])
    assert found.dispersion.filter(distance="joint")["n"].sum() == 60
    each = [part.seq.mantel_difference(by="odd") for part in stack.partition_by("seq_imputation")]
    differences = [table["difference"][0] for table in each]
    within = np.mean([(t["conf_high"][0] - t["difference"][0]) ** 2 for t in each]) / 1.959964**2
    total = within + 1.25 * np.var(differences, ddof=1)
    margin = stats.t.ppf(0.975, 3 / (1 - within / total) ** 2) * np.sqrt(total)
    assert found.difference["conf_high"][0] == pytest.approx(np.mean(differences) + margin)


def test_the_copies_in_a_large_stack_join_the_first_imputations_clusters(monkeypatch):
    monkeypatch.setattr("polars_seq.domains.conclusions.memberships.MOST_UNSAMPLED", 10)
    stack = stacked(two_domains(True, 0), two_domains(True, 1)).with_columns(w=pl.col("id") % 9)
    found = stack.seq.weighted("w").seq.joint_analysis(k=3, permutations=19).frame
    first = found.filter(seq_imputation=1).seq.ward(3, distance="joint", name="own")
    assert first.seq.agreement(["cluster", "own"])["adjusted_rand"][0] == pytest.approx(1)
    assert found["cluster"].null_count() == 0


def test_the_neighbours_of_every_imputation_count_towards_the_memory_limit(stack):
    with ps.Config(memory_limit="200kB"):
        assert stack.filter(seq_imputation=1).seq.nearest_neighbors(40).height == 48
        with pytest.raises(ps.SeqError, match="40 neighbours for 192 rows do not fit"):
            stack.seq.nearest_neighbors(40)
