"""A plan, carried out on the tokens themselves, must spell out each query."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from polars_seq.measures.kernels.om_plan import make_plan
from polars_seq.measures.kernels.om_sweeps import LONG_SPELL, TALLEST_SWEEP

spells = st.tuples(st.integers(0, 2), st.sampled_from([1, 1, 2, 4, 5, 9, 17, 40, 41]))
lives = st.lists(spells, max_size=5).map(lambda life: [s for s, n in life for _ in range(n)])


def planned(queries):
    lengths = np.array([len(query) for query in queries])
    codes = np.zeros((len(queries), max(1, lengths.max())), dtype=np.uint8)
    for row, query in zip(codes, queries, strict=True):
        row[: len(query)] = query
    return make_plan(codes, lengths)


def spelled_out(plan, n_wanted):
    rows, spelled = {0: []}, {}
    for query, joins, start, height, run, source, target in plan.steps.tolist():
        if query >= n_wanted:
            continue
        own = plan.tokens[start : start + (height if run < height else 1)].tolist()
        tokens = rows[source] + (own if run < height else own * height)
        assert height <= TALLEST_SWEEP or (run == height >= LONG_SPELL and source != target)
        if joins:
            assert query not in spelled
            spelled[query] = tokens + rows[target][::-1]
        else:
            assert 0 < target < plan.n_rows
            rows[target] = tokens
    return [spelled[query] for query in range(n_wanted)]


@settings(max_examples=150)
@given(st.lists(lives, min_size=1, max_size=40), st.booleans(), st.floats(0, 1))
def test_a_plan_spells_out_the_queries_that_are_wanted(queries, is_sorted, share_wanted):
    queries = sorted(queries) if is_sorted else queries
    plan = planned(queries)
    n_wanted = round(share_wanted * len(queries))
    assert spelled_out(plan, n_wanted) == queries[:n_wanted]
    assert plan.n_rows <= 3 + 3 * len(queries)


def test_long_beginnings_and_ends_are_aligned_once_and_short_ones_are_not_kept():
    plan = planned([[0] * 30 + [state] + [1] * 30 for state in range(2, 12)])
    assert plan.steps[:, 3].sum() == 30 + 10 + 30
    plan = planned([[0, 2, 1], [0, 3, 1]])
    assert len(plan.steps) == 2
