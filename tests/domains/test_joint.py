"""Joint distances against a plain recurrence, and domains that do not line up."""

from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.domains import naive
from tests.support import lives, square_costs

IDS = Path(__file__).parents[1] / "cases" / "domains_ids"
pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")


def check_multichannel(seed, n, n_states, lengths, round_costs):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.choice([0.5, 1, 2, 9], shape) if round_costs else rng.uniform(0.1, 3, shape)

    domains = naive.random_domains(rng, n, n_states, lengths)
    tables = [(upper := np.triu(draw(size, size), 1)) + upper.T for size in n_states]
    indels, weights = [draw(size) for size in n_states], draw(len(n_states))
    frame = naive.as_frame(domains, n_states)
    frame = frame.seq.om(
        cs.list(),
        costs=[square_costs(table, list(map(str, range(len(table))))) for table in tables],
        indel=[{str(state): cost for state, cost in enumerate(own)} for own in indels],
        store=False,
    )
    found = frame.seq.joint(domain_weights=weights).seq.matrix("joint")
    expected = naive.multichannel(domains, [t.tolist() for t in tables], indels, weights.tolist())
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@given(st.integers(0, 999), st.lists(st.integers(1, 4), min_size=2, max_size=4), st.booleans())
def test_multichannel_om_is_the_plain_recurrence(seed, n_states, round_costs):
    check_multichannel(seed, 6, n_states, (0, 1, 3, 9, 17), round_costs)


@pytest.mark.parametrize("round_costs", [True, False])
def test_seven_domains_of_ten_states(round_costs):
    check_multichannel(0, 12, [10] * 7, (20, 34), round_costs)


@pytest.mark.parametrize("round_costs", [True, False])
def test_long_spells_and_shared_ends(round_costs):
    check_multichannel(1, 9, [2, 1, 2], (70, 75), round_costs)


def test_more_combined_states_than_sixteen_bits_hold():
    grids = np.random.default_rng(0).integers(10, size=(7, 2400, 30))
    frame = naive.as_frame(grids.tolist(), [10] * 7).seq.om(cs.list(), costs=1.5, store=False)
    found = frame.seq.joint(store=False).head(4).seq.matrix("joint")
    table = (1.5 - 1.5 * np.eye(10)).tolist()
    expected = naive.multichannel(grids[:, :4].tolist(), [table] * 7, [[1] * 10] * 7, [1] * 7)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    with pytest.raises(ps.SeqError, match=r"combine into 7\d,\d+ states.*how='costs'"):
        frame.seq.joint(how="states")


def test_a_sum_keeps_true_ties_and_takes_any_measure():
    frame = naive.random_lives(0, n_states=(2, 2), lengths=(12,)).drop(cs.string())
    frame = frame.seq.distance("ham", sequence="d0", costs=0.1)
    frame = frame.seq.distance("ham", sequence="d1", costs=0.3)
    tenths = np.rint(10 * frame.seq.matrix("d0_ham")) + np.rint(10 * frame.seq.matrix("d1_ham"))
    found = frame.seq.joint(how="distances").seq.matrix("joint")
    np.testing.assert_array_equal(found, (tenths / 10).astype(np.float32))
    mean = frame.seq.joint(how="distances", link="mean").seq.matrix("joint")
    np.testing.assert_allclose(mean, found / 2)


def test_combined_states_are_om_on_pasted_states_whatever_the_domains_measure():
    work, home = ["AAB.", "ABB.", "BB.A", "AAAA"], ["xy..", "xxyx", "yy.x", "xxxy"]
    frame = lives(*work, name="work").hstack(lives(*home, name="home"))
    frame = frame.seq.distance("ham", sequence="work", missing="state")
    frame = frame.seq.om("home", missing="state")
    pasted = [
        [None if a == b == "." else a + b for a, b in zip(*pair, strict=True)]
        for pair in zip(work, home, strict=True)
    ]
    expected = lives(*pasted).seq.om(missing="state").seq.matrix()
    np.testing.assert_allclose(frame.seq.joint(how="states").seq.matrix("joint"), expected)


@pytest.mark.parametrize("norm", ["maxlength", "gmean", "maxdist", "yujianbo"])
def test_a_domain_joined_with_its_copy_keeps_its_normalised_distance(norm):
    frame = lives("AAB", "ABBC", "CC", "BACCA").with_columns(copy="seq")
    frame = frame.seq.time_axis(start=1).seq.om(["seq", "copy"], costs=1.5, norm=norm).seq.joint()
    np.testing.assert_allclose(frame.seq.matrix("joint"), frame.seq.matrix("seq_om"), rtol=1e-6)


@pytest.mark.parametrize("how", ["costs", "states", "distances"])
def test_row_order_storage_and_laziness_change_nothing(how):
    frame, order = naive.random_lives(1), np.random.default_rng(0).permutation(30)
    with ps.Config(memory_limit=20_000):
        shuffled = frame[order].lazy().seq.joint(how=how, store=False).collect()
        recomputed = shuffled.seq.matrix("joint")
    stored = frame.seq.joint(how=how)[order]
    assert_frame_equal(shuffled, stored)
    np.testing.assert_array_equal(recomputed, stored.seq.matrix("joint"))


def test_a_joint_handle_goes_stale_with_its_domains():
    frame = naive.random_lives(1).seq.joint()
    with pytest.raises(ps.SeqError, match=r"'joint' is stale.*'d1'"):
        frame.with_columns(pl.col("d1").list.reverse()).seq.matrix("joint")
    assert "joint" not in frame.seq.om("d1", costs=2, overwrite=True).columns


def domain_file(file, name):
    return ps.read(IDS / file).seq.from_wide(["t1", "t2", "t3"], name=name)


def test_files_are_matched_by_id_not_by_position():
    both = domain_file("work.csv", "work").seq.join_domains(domain_file("family.csv", "family"))
    both = both.seq.om(["work", "family"], costs=2)
    assert both.seq.joint().seq.matrix("joint")[np.triu_indices(4, 1)].tolist() == [
        6,
        10,
        4,
        4,
        6,
        10,
    ]
    assert both.seq.mantel(permutations=999).row(0)[2:4] == pytest.approx((0.4, 1 / 3))
    assert both.seq.mantel(method="spearman")["r"].item() == pytest.approx(0.4333333)


def test_people_in_only_one_file_are_named():
    work, family = domain_file("work.csv", "work"), domain_file("family_other_ids.csv", "family")
    with pytest.raises(ps.SeqError, match=r"'p4'.*'p9'"):
        work.seq.join_domains(family)
    kept = work.seq.om().join(family.seq.om(), on="id", how="full", coalesce=True).sort("id")
    assert kept["id"].to_list() == ["p1", "p2", "p3", "p4", "p9"]
    lacking = "2 people.*'work_om' is null for id 'p9'; 'family_om' is null for id 'p4'"
    with pytest.warns(ps.SeqWarning, match=lacking):
        assert kept.seq.joint()["joint"].is_null().to_list() == [False] * 3 + [True] * 2
    with pytest.warns(ps.SeqWarning, match=lacking):
        assert kept.seq.mantel()["n"].item() == 3


def two_generations(child_periods):
    def domain(name, periods):
        cells = {str(t): ["a", "b" if i else "a", "b"] for i, t in enumerate(periods)}
        return pl.DataFrame(cells).seq.from_wide(cs.all(), name=name)

    return domain("parent", [1960, 1961]).hstack(domain("child", child_periods)).seq.om(cs.list())


def test_other_periods_are_aligned_only_on_request():
    frame = two_generations([1990, 1991])
    for how in ("costs", "states"):
        with pytest.raises(ps.SeqError, match=r"'1960' to '1961'.*'1990' to '1991'.*'position'"):
            frame.seq.joint(how=how)
    with pytest.raises(ps.SeqError, match="different periods"):
        frame.seq.state_association()
    by_position = frame.seq.joint(align="position").seq.matrix("joint")
    np.testing.assert_allclose(by_position, 2 * frame.seq.matrix("parent_om"))


def test_other_time_axes_are_summed_only_with_weights():
    frame = two_generations([1960, 1961, 1962, 1963])
    with pytest.raises(ps.SeqError, match=r"2 periods.*4 periods.*window\(\)"):
        frame.seq.joint(align="position")
    with pytest.raises(ps.SeqError, match=r"different time axes.*domain_weights="):
        frame.seq.joint(how="distances")
    summed = frame.seq.joint(how="distances", domain_weights={"child_om": 0.5, "parent_om": 1})
    expected = frame.seq.matrix("parent_om") + frame.seq.matrix("child_om") / 2
    np.testing.assert_allclose(summed.seq.matrix("joint"), expected, rtol=1e-6)


def test_sequences_that_start_or_close_up_differently_are_refused():
    wide = pl.DataFrame({"id": [7, 8], "a1": [None, "x"], "a2": ["x", "y"], "a3": ["y", "y"]})
    wide = wide.with_columns(b1="a2", b2="a3", b3="a1")

    def domains(**ends):
        frame = wide.seq.from_wide(cs.matches(r"a\d"), name="a", **ends)
        return frame.seq.from_wide(cs.matches(r"b\d"), name="b", **ends)

    with pytest.raises(ps.SeqError, match=r"different periods for 1 person \(id 7\)"):
        domains(leading="drop", trailing="drop").seq.om(["a", "b"]).seq.joint()
    with pytest.raises(ps.SeqError, match=r"different gaps.*\(id 7\)"):
        domains().seq.om(["a", "b"], missing="drop").seq.joint()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distances": "d0_om"}, "two or more"),
        ({"distances": ["d0", "d1"]}, r"call om\("),
        ({"how": "sum"}, "not known"),
        ({"domain_weights": [1, 2]}, "one number for each"),
        ({"domain_weights": [1, -1, 1]}, "at least 0"),
        ({"domain_weights": [0, 0, 0]}, "positive weight"),
        ({"how": "states", "domain_weights": [1, 1, 2]}, "cannot weight"),
        ({"costs": 2}, "for how='states'"),
        ({"how": "distances", "norm": "maxlength"}, "normalise each"),
        ({"name": "d0_om", "overwrite": True}, "one of the domains"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ps.SeqError, match=message):
        naive.random_lives(0).seq.joint(**options)


def test_aligning_needs_sequences_and_compatible_measures():
    frame = naive.random_lives(0)
    with pytest.raises(ps.SeqError, match="no one sequence column that 'd0_om'"):
        frame.drop("d0").seq.joint()
    with pytest.raises(ps.SeqError, match="not by 'ham', 'om'"):
        frame.seq.distance("ham", sequence="d0").seq.joint(["d0_ham", "d1_om"])
    with pytest.raises(ps.SeqError, match="normalised in different ways"):
        frame.seq.om("d0", norm="maxlength", overwrite=True).seq.joint()
