import datetime as dt
import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import polars_seq as ps
from tests.patterns import naive
from tests.patterns.naive import by_pattern, key
from tests.support import lives

DATED = {"event": "what", "time": "when"}
people = st.lists(
    st.tuples(
        st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc")), max_size=8),
        st.integers(1, 3),
    ),
    min_size=1,
    max_size=6,
)
time_limits = st.fixed_dictionaries(
    {},
    optional={
        "max_gap": st.integers(0, 3),
        "window": st.integers(0, 5),
        "min_start": st.integers(0, 2),
        "max_start": st.integers(2, 5),
        "max_end": st.integers(2, 6),
    },
)


def log_of(persons):
    rows = [
        (person, *event, weight)
        for person, (events, weight) in enumerate(persons)
        for event in events or [(None, None)]
    ]
    schema = {"id": pl.Int64, "when": pl.Int64, "what": pl.String, "w": pl.Int64}
    return pl.DataFrame(rows[::-1], schema, orient="row").seq.weighted("w", kind="frequency")


def labels(frame, **options):
    return set(frame.seq.frequent_patterns(**options)["label"])


@settings(max_examples=120, deadline=None, derandomize=True)
@given(people, time_limits, st.sampled_from([0.01, 0.25, 0.5]))
def test_the_search_agrees_with_trying_every_choice_of_events(persons, limits, least):
    own = [naive.occurrences(events, 4, **limits) for events, _ in persons]
    weights = np.array([weight for _, weight in persons])
    times = {pattern: np.array([each[pattern] for each in own]) for pattern in sum(own, Counter())}
    times = {p: n for p, n in times.items() if weights @ (n > 0) >= least * weights.sum()}
    frame = log_of(persons)
    options = {"min_support": least, "max_events": 4, **limits, **DATED}
    table = frame.seq.frequent_patterns(count="occurrences", **options)
    assert table.height == len(times)
    expected = {pattern: (weights @ (n > 0), weights @ n) for pattern, n in times.items()}
    assert by_pattern(table, "n", "count") == expected

    def is_closed(pattern):
        same = (other for other, n in times.items() if ((n > 0) == (times[pattern] > 0)).all())
        return not any(other != pattern and naive.is_part(pattern, other) for other in same)

    closed = frame.seq.frequent_patterns(closed=True, **options)
    assert set(by_pattern(closed)) == set(filter(is_closed, times))
    for pattern in table["pattern"].tail(1):
        flagged = frame.seq.has_pattern(pattern, **limits, **DATED).filter("has_pattern")
        assert set(flagged["id"]) == set(np.flatnonzero(times[key(pattern.to_list())]))


def test_each_way_of_making_events():
    frame = lives("AAB")
    assert labels(frame) == {"A", "A>B", "A → A>B"}
    assert labels(frame, events="state") == {"A", "B", "A → B"}
    assert labels(frame, events="period", closed=True) == {"A → endA + B"}
    assert labels(frame, events={("A", "B"): ["x", "y"]}) == {"x", "y", "x + y"}
    assert labels(frame, events={}) == set()


def test_gaps_and_late_starts():
    frame = lives(".A.A.B", None, "...")
    assert labels(frame, min_support=1) == {"A", "A>B", "A → A>B"}
    assert labels(frame, min_start=5) == labels(frame, min_start="6") == {"A>B"}
    assert labels(frame, missing="state", max_events=1) == {"*", "*>A", "A>*", "*>B"}
    assert frame.seq.has_pattern("B>A")["has_pattern"].to_list() == [False, None, None]
    late = pl.DataFrame({"t1": [None], "t2": ["A"]}).seq.from_wide(["t1", "t2"], leading="drop")
    assert labels(late, min_start="2") == {"A"}
    assert labels(late, max_start=0) == set()


def test_limits_on_dates_and_on_decimals():
    days = [dt.date(2020, 1, 1), dt.date(2020, 1, 31)]
    log = pl.DataFrame({"id": 1, "what": ["a", "b"], "when": days})
    for frame in (log, log.cast({"when": pl.String})):
        assert "a → b" in labels(frame, max_gap=dt.timedelta(30), max_end=days[1], **DATED)
        assert "a → b" not in labels(frame, max_gap=dt.timedelta(29), **DATED)
        assert labels(frame, min_start=days[1], **DATED) == {"b"}
    with pytest.raises(ps.SeqError, match="timedelta"):
        labels(log, window=30, **DATED)
    assert "a → b" in labels(log.with_columns(when=pl.Series([0.7, 0.8])), window=0.1, **DATED)


def test_groups_are_searched_apart_and_the_unit_of_weights_does_not_matter():
    frame = ps.datasets.careers(150, periods=24).with_columns(w=pl.col("siblings") / 7)
    table = frame.seq.weighted("w").seq.frequent_patterns(by="region")
    south = frame.filter(region="south").with_columns(pl.col("w") * 1000).seq.weighted("w")
    columns = ["pattern", "support", "n"]
    assert_frame_equal(
        table.filter(region="south")[columns], south.seq.frequent_patterns()[columns]
    )


def test_adjusted_p_values_are_those_of_every_permutation():
    frame = lives("AB", "ABC", "AB", "AC", "C", "CB", g=[0, 0, 0, 1, 1, 2])
    table = frame.seq.discriminant_patterns("g")
    holds = [frame.seq.has_pattern(each)["has_pattern"].to_numpy() for each in table["pattern"]]

    def scores(groups):
        tables = (stats.contingency.crosstab(groups, own).count for own in holds)
        return [stats.chi2_contingency(each).statistic for each in tables]

    largest = np.array([max(scores(g)) for g in set(itertools.permutations(frame["g"]))])
    np.testing.assert_allclose(table["statistic"], scores(frame["g"]))
    expected = [(largest >= own - 1e-9).mean() for own in table["statistic"]]
    np.testing.assert_allclose(table["p_value"], expected)
    assert table["permutations"][0] == 719


@pytest.mark.parametrize("permutations", [0, 39])
def test_a_real_difference_is_found_and_random_splits_seldom_are(permutations):
    careers = ps.datasets.careers(600, periods=24)

    def differs(group):
        frame = careers.with_columns(g=group).with_columns(w=1 + 30 * pl.col("g"))
        table = frame.seq.weighted("w").seq.discriminant_patterns("g", permutations=permutations)
        return table["p_value"].min() <= 0.05

    assert differs(pl.col("education") == "tertiary")
    assert sum(map(differs, np.random.default_rng(0).integers(2, size=(20, 600)))) <= 3


def test_no_frequent_pattern_gives_an_empty_table():
    frame = lives("A", "B", g=[1, 2])
    assert frame.seq.frequent_patterns(min_support=1).shape == (0, 6)
    assert frame.seq.discriminant_patterns("g", min_support=1).is_empty()


def test_a_search_that_explodes_is_refused_on_a_sample(monkeypatch):
    codes = np.random.default_rng(0).choice(list("ABC"), (2500, 40))
    frame = lives(*map("".join, codes))
    monkeypatch.setattr("polars_seq.patterns.search.holders_of", None)  # The search never starts.
    with pytest.raises(ps.SeqError, match="More than 2,000 patterns"):
        frame.seq.frequent_patterns(max_patterns=2000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.frequent_patterns(min_support=5), "at most 1"),
        (lambda f: f.seq.frequent_patterns(time="g"), "three columns"),
        (
            lambda f: f.seq.frequent_patterns(event="g", time="g", events="state"),
            "one or the other",
        ),
        (lambda f: f.seq.frequent_patterns(events={("A", "Z"): "x"}), "has the key"),
        (lambda f: f.seq.frequent_patterns(min_start=2, max_end=1), "nothing could occur"),
        (lambda f: f.seq.frequent_patterns(event="id", time="t"), "no 't'"),
        (lambda f: f.seq.frequent_patterns(event="g", time="g", by="g"), "varies for id 1"),
        (lambda f: f.seq.discriminant_patterns("id"), "1 group"),
        (lambda f: f.seq.has_pattern("A>b"), "no event 'A>b'"),
        (lambda f: f.seq.has_pattern([]), "list of events"),
        (lambda f: f.seq.recode({"C": "A>B"}).seq.frequent_patterns(), "two different events"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(lives("AB", "C", g=[1, 2], id=[1, 1], t=[1, None]))


def test_the_chart_shows_each_groups_share():
    table = lives("AB", "AB", "A", "AB", g=list("uuvv")).seq.discriminant_patterns("g")
    chart = table.filter(label="A>B").seq.plot.patterns().to_dict()
    (values,) = chart["datasets"].values()
    assert [(row["group"], row["support"]) for row in values] == [("u", 1), ("v", 0.5)]


def test_clusters_of_the_same_sequences_are_described_but_not_tested():
    frame = ps.datasets.domains(n=60).seq.om("d1").seq.pam(3)
    with pytest.warns(ps.SeqWarning, match="these same sequences"):
        own = frame.seq.discriminant_patterns("cluster", sequence="d1")
    assert own["p_value"].count() == 0
    assert own["statistic"][0] > 30
    other = frame.seq.discriminant_patterns("cluster", sequence="d2", permutations=19)
    assert other["p_value"][0] == 0.05
