"""Differences between groups, and event patterns, against fixtures/groups.R."""

import polars as pl
import pytest

from tests.against_r.people import (
    assert_close,
    assert_columns,
    counted,
    measured,
    results,
    with_domains,
)

R = results("groups.json")


def as_pattern(label):
    """From TraMineR's ``(a,b)-(c)``."""
    return [sorted(events.split(",")) for events in label[1:-1].split(")-(")]


def in_the_order_of(labels, table):
    row = {
        str(list(map(sorted, pattern))): i for i, pattern in enumerate(table["pattern"].to_list())
    }
    assert len(row) == len(labels)
    return table[[row[str(as_pattern(label))] for label in labels]]


def test_discrepancy_within_groups():
    found = [counted().seq.group_discrepancy(by)["discrepancy"] for by in (None, "area")]
    assert_close(pl.concat(found), R["discrepancy"])
    assert_columns(counted().seq.homogeneity("area", permutations=0), R["homogeneity"])


def test_tree_nodes():
    nodes = counted().seq.tree("sex").seq.tree_nodes()
    assert_close(nodes["discrepancy"].sort(), sorted(R["tree"]["discrepancy"]))
    assert_close(nodes["pseudo_r2"][0], R["tree"]["pseudo_r2"])


@pytest.mark.parametrize(
    ("events", "limits"),
    [("transition", {}), ("state", {"max_gap": 4}), ("period", {"window": 3, "min_start": 2})],
)
def test_frequent_patterns(events, limits):
    expected = R["patterns"][events]
    found = counted().seq.frequent_patterns(min_support=0.15, events=events, **limits)
    assert_close(in_the_order_of(expected["label"], found)["support"], expected["support"], 1e-8)


def test_discriminant_patterns():
    expected = dict(R["discriminant"])
    found = counted().seq.discriminant_patterns("area", min_support=0.15, permutations=0)
    assert_columns(in_the_order_of(expected.pop("label"), found), expected, 1e-8)


def test_has_pattern():
    found = measured().seq.has_pattern(as_pattern(R["has_pattern"]["label"]))
    assert found["has_pattern"].to_list() == R["has_pattern"]["present"]


def test_compare_groups():
    found = measured().seq.weighted("w").seq.compare_groups("sex", permutations=0)
    expected = R["comparison"]
    assert_columns(found, {"lrt": expected["lrt"], "unadjusted_delta_bic": expected["delta_bic"]})


def test_typical_states():
    expected = pl.DataFrame(R["implication"]).sort("sex", "period", "state")
    found = counted().seq.typical_states("sex", permutations=0).sort("sex", "period", "state")
    assert_close(found["implication"], expected["value"], 1e-8)


def test_linked_lives():
    frame = with_domains("work", "family")
    expected = R["linked"]
    found = frame.seq.linked_lives(["work", "family"])
    assert_columns(found, {f"linked_{name}": expected[name] for name in ("distance", "u", "v")})
    tested = frame.seq.linked_lives_test(["work", "family"], permutations=19)
    mean = sum(expected["distance"]) / frame.height
    assert_columns(tested, {"mean_distance": mean, "expected": expected["expected"]})
