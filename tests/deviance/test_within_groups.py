"""The one pass within clusters, against the whole square."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.core.groups import groups_of
from polars_seq.matrices.matrix import Matrix
from polars_seq.stats import within_groups as module
from polars_seq.stats.cases import load_cases
from polars_seq.stats.within_groups import within_groups


@given(st.integers(1, 200), st.integers(1, 3), st.integers(0, 12), st.integers(0, 99))
def test_totals_and_neighbours_are_those_of_the_square(n, k, depth, seed):
    rng = np.random.default_rng(seed)
    square = np.triu(rng.integers(1, 40, (n, n)), 1)
    square += square.T
    view = load_cases(pl.DataFrame({"id": range(n)}).seq.with_matrix(square), None).view
    square = view.block()
    codes = rng.integers(k, size=n)
    weight = rng.random(n)
    eligible = rng.random(n) < 0.8
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_LEAST_SIDE", int(rng.integers(1, 100)))
        patch.setattr(module, "_CELLS_WORTH_THREADS", rng.choice([0, np.inf]))
        found = within_groups(view, groups_of(pl.Series(codes)), weight, depth, eligible)
    for unit, row in enumerate(square):
        is_member = codes == codes[unit]
        assert found.totals[unit] == pytest.approx(row[is_member] @ weight[is_member])
        others = [j for j in np.flatnonzero(is_member & eligible) if j != unit]
        expected = sorted(row[others])[:depth]
        assert found.distances[unit, : len(expected)].tolist() == expected
        assert np.isinf(found.distances[unit, len(expected) : depth]).all()
        assert (found.nearest[unit, len(expected) : depth] == unit).all()
        nearest = found.nearest[unit, : len(expected)]
        assert row[nearest].tolist() == expected
        assert len(set(nearest) & set(others)) == len(expected)


def test_no_setting_changes_a_digit():
    careers = ps.datasets.careers(1500, periods=30, seed=5).with_columns(
        cluster=pl.col("id") % 10 == 0, seq_weight=1 + pl.col("id") % 7 / 3
    )
    found = []
    for store, settings in [
        (False, {"threads": 1}),
        (False, {"threads": 3, "memory_limit": "2MB"}),
        (True, {"threads": 2}),
    ]:
        ps.clear()
        with ps.Config(**settings):
            found.append(careers.seq.om(store=store).seq.flag_deviant())
    assert found[0].equals(found[1])
    assert found[0].equals(found[2])


def test_names_flags_and_sweep_compute_each_pair_once(monkeypatch):
    careers = ps.datasets.careers(6000, periods=40, seed=6).unique("work")
    careers = careers.with_columns(cluster=1).seq.om(store=False)
    computed = []
    fill = Matrix.fill

    def counting(self, rows, columns, *others):
        computed.append(len(rows) * len(columns))
        fill(self, rows, columns, *others)

    monkeypatch.setattr(Matrix, "fill", counting)
    careers.seq.name_clusters().seq.flag_deviant().seq.deviance_sweep()
    assert 0.5 < sum(computed) / careers.height**2 < 0.6
