"""Histograms and ranks of distances, against counting and SciPy."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

import polars_seq as ps
from polars_seq.stats import sorted_pairs
from polars_seq.stats.cases import load_cases
from polars_seq.stats.ranking import average_ranks, histogram

DRAWS = {
    "smooth": lambda rng, size: rng.random(size) * 100,
    "whole": lambda rng, size: rng.integers(0, 6, size) * 2.0,
    "neighbouring floats": lambda rng, size: 1 + rng.integers(0, 70, size) * 2.0**-23,
    "wide": lambda rng, size: 10.0 ** rng.integers(-44, 38, size),
    "zero": lambda rng, size: -np.zeros(size),
}


def view_of(square):
    frame = pl.DataFrame({"id": range(len(square))}).seq.with_matrix(square)
    return load_cases(frame, None).view


@given(st.integers(1, 25), st.sampled_from(list(DRAWS)), st.integers(0, 99), st.booleans())
def test_weights_and_ranks_equal_counting(n, kind, seed, capped):
    rng = np.random.default_rng(seed)
    i, j = np.triu_indices(n, 1)
    distances = DRAWS[kind](rng, len(i)).astype(np.float32)
    view, weight = view_of(squareform(distances)), rng.integers(0, 4, n) / 2
    values, weights = np.append(distances, 0), np.append(weight[i] * weight[j], 2.5)

    with (
        ps.Config(memory_limit=1000 if capped and kind != "wide" else "1GB"),
        mock.patch.object(sorted_pairs, "_BUCKET_KEYS", [5, 10**5][seed % 2]),
    ):
        table, ranks = histogram(view, weight, 2.5), average_ranks(view, weight, 2.5)

    assert table.tolist() == [[v, weights[values == v].sum()] for v in np.unique(values)]
    expected = [weights[values < v].sum() + weights[values == v].sum() / 2 for v in values]
    assert ranks.of(values).tolist() == expected
    assert ranks.total == weights.sum()


def test_ranks_of_distinct_sequences_equal_scipys_on_all_the_rows():
    frame = ps.datasets.careers(120, periods=8, states=3).seq.om()
    cases = load_cases(frame, None)
    assert len(cases) < 100
    ranks = average_ranks(cases.view, cases.weight, (cases.weight**2 - cases.self_weight).sum() / 2)
    square = frame.seq.matrix()
    expected = rankdata(squareform(square)) - 0.5
    np.testing.assert_array_equal(squareform(ranks.of(square), checks=False), expected)


@pytest.mark.parametrize("config", [{"threads": 1}, {"threads": 3}, {"memory_limit": "100kB"}])
def test_settings_change_nothing(config, monkeypatch):
    frame = ps.datasets.careers(200, periods=30, seed=71)
    weight = np.random.default_rng(0).random(200)
    monkeypatch.setattr(sorted_pairs, "_BUCKET_KEYS", 100)
    monkeypatch.setattr("polars_seq.stats.ranking._PIECE", 37)
    view = load_cases(frame.seq.om(store=False), None).view
    with ps.Config(**config):
        found = histogram(view, weight[: len(view)])
    monkeypatch.undo()
    np.testing.assert_array_equal(found, histogram(view, weight[: len(view)]))


def test_ranges_narrow_when_positions_need_more_of_the_key():
    distances = DRAWS["wide"](np.random.default_rng(0), 45).astype(np.float32)
    passes = sorted_pairs._passes(view_of(squareform(distances)), 20)
    ranges = [(edges[0] << 14, edges[-1] << 14, count) for edges, count in passes]
    assert all(high - low <= 2 ** (64 - 2 * 20) for low, high, _ in ranges)
    bits = distances.view(np.uint32)
    assert [count for *_, count in ranges] == [
        ((bits >= a) & (bits < b)).sum() for a, b, _ in ranges
    ]
    assert sum(count for *_, count in ranges) == 45
