"""A distance remembers how it was made, and measures other sequences in the same way."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.distances.remeasuring import measure_again, sequences_of
from polars_seq.matrices.handles import lookup
from polars_seq.measures.catalogue import MEASURES

LIVES = ps.datasets.domains(1, n=40).with_columns(w=1 + pl.int_range(40) % 3).seq.weighted("w")
COSTS = LIVES.seq.costs("d1")
NEEDED = {"twed": {"nu": 0.1}, "omstran": {"otto": 0.5, "transindel": "prob", "costs": COSTS}}


def on_half(frame, name):
    half = frame.head(20)
    entry, rows = lookup(half[name])
    return measure_again(entry, sequences_of(entry, rows), half["w"].to_numpy() / 2).square()


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        *((name, NEEDED.get(name, {})) for name in list(MEASURES)[:16]),
        ("om", {"costs": COSTS, "norm": "auto"}),
        ("om", {"costs": "indelslog", "indel": "auto"}),
        ("om", {"indel": dict(LIVES.seq.indels("d1").rows())}),
        ("euclid", {"breaks": [(1, 3), (4, 6)]}),
    ],
)
def test_measuring_again_equals_a_new_call(measure, options):
    def measured(frame):
        return frame.seq.distance(measure, sequence="d1", name="d", **options)

    expected = measured(LIVES.head(20)).seq.matrix()
    np.testing.assert_allclose(on_half(measured(LIVES), "d"), expected, rtol=1e-5)


@pytest.mark.parametrize("how", ["costs", "states", "distances"])
def test_joint_distances_through_a_study(how, tmp_path):
    def measured(frame):
        return frame.seq.om(["d1", "d2"], norm="auto").seq.joint(how=how)

    ps.Study(tmp_path).save("t", measured(LIVES).head(30))
    saved = ps.Study(tmp_path).table("t")
    expected = measured(LIVES.head(20)).seq.matrix("joint")
    np.testing.assert_allclose(on_half(saved, "joint"), expected, rtol=1e-5)
    assert "'d2_om' was optimal matching" in lookup(saved["joint"])[0].description


def test_equal_costs_from_a_method_and_from_a_table_are_told_apart():
    plain = LIVES.seq.weighted(None)
    by_method = plain.seq.om("d1")["d1_om"]
    by_table = plain.seq.om("d1", costs=plain.seq.costs("d1"))["d1_om"]
    assert by_method.equals(plain.seq.distance("om", sequence="d1", indel=1)["d1_om"])
    assert lookup(by_method)[0].description == (
        "optimal matching (substitution cost: 2 less the transition rates between the two states; "
        "indel cost: 1; no missing states; no normalisation)"
    )
    assert "the user's table" in lookup(by_table)[0].description


def test_a_given_matrix_and_a_replaced_function_are_refused():
    with pytest.raises(ps.SeqError, match="with_matrix"):
        on_half(LIVES.seq.with_matrix(1 - np.eye(40)), "distance")
    ps.register_measure("ends", lambda x, y: 1.0 + (x[-1] != y[-1]), compiled=False)
    frame = LIVES.seq.distance("ends", sequence="d1")
    np.testing.assert_array_equal(on_half(frame, "d1_ends"), frame.head(20).seq.matrix())
    ps.register_measure("ends", lambda x, y: 5.0, compiled=False)
    with pytest.raises(ps.SeqError, match="not the one that made"):
        on_half(frame, "d1_ends")
