"""The permutation routine: who is permuted, and how p-values are counted."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.stats.cases import load_cases
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test
from tests.support import lives


def people(frame, limit=MAX_PEOPLE):
    return load_cases(frame, None).sample(limit, 0).one_by_one()


def sequences(people):
    return people.view.index[people.unit].tolist()


@pytest.mark.parametrize("limit", [6, 100])
def test_frequency_weights_are_repeated_rows_in_any_order(limit):
    frame = lives("AB", "BB", "AA", "BA", count=[3, 0, 5, 2]).seq.om(costs=2)
    repeated = frame[[2, 0, 3, 2, 2, 0, 3, 2, 0, 2]]
    counted = people(frame.seq.weighted("count", kind="frequency"), limit=limit)
    assert sequences(counted) == sequences(people(repeated, limit=limit))
    assert (counted.n, counted.sampled) == (min(limit, 10), limit < 10)


def test_huge_counts_are_sampled_without_being_expanded():
    frame = lives("AB", "BB", count=[3e12, 1e12]).seq.om().seq.weighted("count", kind="frequency")
    chosen = people(frame)
    assert len(chosen.unit) == 5000
    assert chosen.unit.mean() == pytest.approx(0.25, abs=0.03)


def test_sampling_weights_follow_their_people_and_fractional_counts_are_refused():
    frame = lives("BB", "AB", "AB", "AA", w=[1.0, 4.5, 0.5, 0.0]).seq.om(costs=2)
    chosen = people(frame.with_columns(pl.col("w") * 7).seq.weighted("w"))
    assert sequences(chosen) == [1, 1, 2]
    np.testing.assert_allclose(chosen.row_weights.values, [0.25, 2.25, 0.5])
    with pytest.raises(ps.SeqError, match="fractions"):
        people(frame.seq.weighted("w", kind="frequency"))


def agreement(draws):
    return (draws == np.arange(draws.shape[2])).sum(axis=2)


def test_few_people_get_an_exact_test():
    test = permutation_test(agreement, 4, permutations=999, seed=0)
    assert test.p_value.tolist() == [1 / 24]
    assert test.quantile(0.95).tolist() == [2]


def test_batches_and_threads_change_nothing_but_the_seed_does():
    def null(seed, batch, threads):
        with ps.Config(threads=threads):
            options = {"permutations": 50, "shuffles": 2, "batch": batch}
            return permutation_test(agreement, 30, seed=seed, **options).null

    np.testing.assert_array_equal(null(0, 1, 1), null(0, 7, 3))
    assert not np.array_equal(null(0, 7, 1), null(1, 7, 1))
    assert not np.array_equal(*null(0, 7, 1).T)
