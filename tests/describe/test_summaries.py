"""Distributions, mean times, transition rates, modes and frequent sequences."""

import itertools
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.describe.samples import STATES, assert_close, invented, policies, texts
from tests.support import case_frame, lives, reference_cases

SUMMARIES = [
    ps.state_distribution,
    ps.entropy_over_time,
    ps.modal_states,
    ps.mean_time,
    ps.transition_rates,
    ps.frequent_sequences,
]
PERIODS = [f"p{period}" for period in range(24)]
people = st.lists(
    st.tuples(
        st.none() | texts,
        st.integers(0, 3),
        st.sampled_from([0.0, 0.3, 1.0, 1.0, 2.0]),
        st.sampled_from([2, 10, None]),
    ),
    max_size=10,
)


@reference_cases("descriptives", lambda case: case["settings"]["analysis"] == "summaries")
def test_summaries_match_traminer(case):
    frame, expected = case_frame(case), case["expected"]
    options = {"missing": "state" if case["settings"]["with_missing"] else "skip"}

    assert_close(frame.seq.state_distribution(**options)["share"], expected["seqstatd"]["shares"])
    entropy = frame.seq.entropy_over_time(**options)
    assert_close(entropy["count"], expected["seqstatd"]["valid"])
    assert_close(entropy["entropy"], expected["seqstatd"]["entropy"])

    modes = frame.seq.modal_states(**options)
    assert [state or "*" for state in modes["state"]] == expected["seqmodst"]["states"]
    assert_close(modes["share"], expected["seqmodst"]["shares"])

    rates, transitions = frame.seq.transition_rates(**options), expected["seqtrate"]
    assert_close(rates["rate"], transitions["rates"])
    assert_close(rates["count"], transitions["counts"])
    assert_close(frame.seq.transition_rates(lag=3, **options)["rate"], transitions["rates_lag3"])
    if "rates_by_position" in transitions:
        by_period = frame.seq.transition_rates(by_period=True, **options)
        assert_close(by_period["rate"], transitions["rates_by_position"])

    frequent, table = frame.seq.frequent_sequences(), expected["seqtab"]
    weights = frame["seq_count"] if "seq_count" in frame else pl.repeat(1.0, len(frame), eager=True)
    assert_close(frequent["count"], table["weight"])
    assert_close(frequent["share"] * 100, table["percent"])
    everyone = frame.seq.frequent_sequences(top=None)
    counts = {tuple(sequence): count for sequence, count in everyone["seq", "count"].rows()}
    assert_close((counts[tuple(frame["seq"][row])] for row in table["rows"]), table["weight"])
    assert frame.seq.weighted(None).seq.frequent_sequences(top=None).height == table["n_distinct"]

    # TraMineR's variance is that of sampling weights, and its error divides by their raw total.
    times = case_frame(case, kind="sampling").seq.mean_time(**options)
    for column in ("mean", "sd", "share"):
        assert_close(times[column], expected["seqmeant"][column])
    assert_close(times["sd"] / math.sqrt(weights.sum()), expected["seqmeant"]["se"])
    if not case["settings"]["weights"]:
        assert_close(times["std_error"], expected["seqmeant"]["se"])


@pytest.mark.parametrize("name", ["complete", "gaps"])
def test_invented_sequences_match_traminer(name):
    frame, expected = invented(name)
    missing = expected["missing"]
    assert_close(frame.seq.state_distribution(missing=missing)["share"], expected["shares"])
    assert_close(frame.seq.entropy_over_time(missing=missing)["entropy"], expected["entropy"])
    assert_close(frame.seq.mean_time(missing=missing)["mean"], expected["mean"])
    assert_close(frame.seq.mean_time(missing=missing)["sd"], expected["sd"])
    assert_close(frame.seq.transition_rates(lag=2, missing=missing)["rate"], expected["rates_lag2"])


def staggered(rows):
    """The weighted frame, and the people who count, by group in the order of the results."""
    sequences, starts, weights, groups = zip(*rows, strict=True) if rows else [[]] * 4
    frame = lives(
        *sequences,
        states=STATES,
        seq_start=pl.Series([PERIODS[start] for start in starts], dtype=pl.Enum(PERIODS)),
        seq_count=pl.Series(weights, dtype=pl.Float64),
        g=pl.Series(groups, dtype=pl.Int64),
    )
    with_data = [row for row in rows if row[0] and row[0].strip(".")]
    assume(not with_data or any(row[2] for row in with_data))
    members = {g: [row[:3] for row in with_data if row[3] == g and row[2]] for g in (2, 10, None)}
    return frame, {group: rows for group, rows in members.items() if rows}


@given(people, policies)
def test_distribution_entropy_and_mode_follow_their_definitions(rows, missing):
    frame, groups = staggered(rows)
    states, labels, shares, entropies, modes = STATES + "." * (missing == "state"), [], [], [], []
    for (group, members), period in itertools.product(groups.items(), range(len(PERIODS))):
        counts = dict.fromkeys(states, 0.0)
        for text, start, weight in members:
            if 0 <= period - start < len(text) and text[period - start] in states:
                counts[text[period - start]] += weight
        total = sum(counts.values())
        labels += [(group, PERIODS[period], state.strip(".") or None) for state in states]
        shares += [count / total if total else None for count in counts.values()]
        terms = [-c / total * math.log(c / total, len(states)) for c in counts.values() if c]
        entropies.append(sum(terms) if total else None)
        mode = max(states, key=lambda state: round(counts[state], 9))
        modes.append(mode if total and mode != "." else None)

    result = frame.seq.state_distribution(by="g", missing=missing)
    assert result["g", "period", "state"].rows() == labels
    assert_close(result["share"], shares)
    assert_close(frame.seq.entropy_over_time(by="g", missing=missing)["entropy"], entropies)
    assert frame.seq.modal_states(by="g", missing=missing)["state"].to_list() == modes


@given(people, policies, st.integers(1, 5), st.booleans(), st.booleans())
def test_transition_rates_follow_their_definition(rows, missing, lag, by_period, changes_only):
    frame, groups = staggered(rows)
    states, counts = STATES + "." * (missing == "state"), Counter()
    for group, members in groups.items():
        for text, start, weight in members:
            for t, (a, b) in enumerate(zip(text, text[lag:], strict=False)):
                if a in states and b in states and not (changes_only and a == b):
                    counts[group, (start + t) * by_period, a, b] += weight
    periods = range(len(PERIODS) - lag if by_period else 1)
    keys = list(itertools.product(groups, periods, states, states))

    result = frame.seq.transition_rates(
        by="g", lag=lag, by_period=by_period, changes_only=changes_only, missing=missing
    )
    assert_close(result["count"], [counts[key] for key in keys])
    out = [sum(counts[*key[:3], b] for b in states) or 1 for key in keys]
    assert_close(result["rate"], [counts[key] / n for key, n in zip(keys, out, strict=True)])


@given(people, policies)
def test_mean_time_and_frequencies_follow_their_definitions(rows, missing):
    frame, groups = staggered(rows)
    states, expected, frequencies = STATES + "." * (missing == "state"), [], Counter()
    for group, members in groups.items():
        weights = np.array([weight for *_, weight in members])
        times = np.array([[text.count(state) for state in states] for text, *_ in members])
        mean, n = np.average(times, axis=0, weights=weights), weights.sum()
        sd = np.sqrt(weights @ (times - mean) ** 2 / (n - 1)) if n > 1 else mean * np.nan
        share = np.average(times / times.sum(axis=1, keepdims=True), axis=0, weights=weights)
        expected += zip(mean, sd, sd / math.sqrt(n), share, *[[n] * len(states)] * 2, strict=True)
        for text, start, weight in members:
            frequencies[group, text, PERIODS[start]] += weight

    assert_close(frame.seq.mean_time(by="g", missing=missing).drop("g", "state").rows(), expected)
    result = frame.seq.frequent_sequences(by="g", top=None)
    found = {
        (group, "".join(state or "." for state in sequence), start): count
        for group, sequence, start, count in result["g", "seq", "seq_start", "count"].rows()
    }
    assert found == pytest.approx(frequencies)
    assert (result.select(pl.col("count").diff().over("g"))["count"] <= 1e-9).all()
    assert_frame_equal(
        frame.seq.frequent_sequences(by="g", top=2), result.filter(pl.col("rank") <= 2)
    )


def test_sampling_errors_are_sandwich_errors():
    frame = lives("AAB", "ABB", "BBB", "AAA", w=[1, 2, 3, 6]).seq.weighted("w")
    shares, times = np.array([1, 2, 3, 6]) / 12, np.array([2, 1, 0, 3])
    scores = shares * (times - shares @ times)
    assert frame.seq.mean_time()["std_error"][0] == pytest.approx(np.sqrt(4 / 3 * scores @ scores))


@pytest.mark.parametrize("summary", SUMMARIES)
def test_row_order_never_changes_a_bit(summary):
    frame = ps.datasets.careers(300, periods=6).with_columns(w=np.random.default_rng(0).random(300))
    frame, by = frame.seq.weighted("w"), ["region", "cohort"]
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).lazy()
    assert_frame_equal(summary(shuffled, by=by), summary(frame, by=by), check_exact=True)


@pytest.mark.parametrize("summary", SUMMARIES)
def test_groups_equal_filtered_frames_and_the_unit_of_weights_is_irrelevant(summary):
    frame = ps.datasets.careers(200, periods=6).with_columns(w=pl.col("siblings") + 0.1)
    grouped = summary(frame.seq.weighted("w"), by=["region", "cohort"])
    chosen = {"region": "south", "cohort": "late"}
    alone = summary(frame.filter(**chosen).with_columns(pl.col("w") * 1e3).seq.weighted("w"))
    assert_frame_equal(
        grouped.filter(**chosen).drop(*chosen, "count", "weight", strict=False),
        alone.drop("count", "weight", strict=False),
    )


def test_a_group_without_a_state_keeps_the_alphabet():
    frame = lives("JJO", "EEJ", "OOO", "EJJ", "JJJ", "EOO", group=[10, 2, 1, 2, 10, 1])
    assert frame.seq.mean_time(by="group")["group"].unique(maintain_order=True).to_list() == [
        1,
        2,
        10,
    ]
    second = frame.filter(group=2)
    assert second.seq.state_distribution()["share"].to_list() == [1, 0, 0, 0.5, 0.5, 0, 0, 1, 0]
    assert_close(second.seq.costs()["cost"], [[0, 4 / 3, 2], [4 / 3, 0, 2], [2, 2, 0]])
    assert second.seq.transition_rates().filter(from_state="O")["rate"].to_list() == [0, 0, 0]
    entropies = second.select(pl.col("seq").seq.entropy())["seq"].to_list()
    assert entropies == pytest.approx([0.5793802] * 2)


@pytest.mark.parametrize("kind", ["sampling", "frequency"])
def test_zero_weights_count_for_nothing(kind):
    frame = lives("AAAA", "AABB", "BBBB", "AAAB", "CCCC", w=[1.0, 0, 1.5, 0.5, 0])
    frame = frame.seq.weighted("w", kind=kind)
    shares = frame.seq.state_distribution()
    assert_close(shares.filter(state="A")["share"], [0.5, 0.5, 0.5, 1 / 3])
    assert shares.filter(state="C")["share"].to_list() == [0] * 4
    for rows in (frame, frame.filter(pl.col("w") > 0)):
        assert_close(rows.seq.costs()["cost"], [[0, 17 / 9, 2], [17 / 9, 0, 2], [2, 2, 0]])


def test_bad_weights_are_named():
    frame = lives("AAAA", "AABB", "BBBB", id=["p1", "p2", "p3"], w=[1, -1, None])
    with pytest.raises(ps.SeqError, match=r"'p2' \(-1\).*'p3' \(None\)"):
        frame.seq.weighted("w")
    with pytest.raises(ps.SeqError, match=r"'p2' \(-1\).*'p3' \(None\)"):
        frame.rename({"w": "seq_weight"}).seq.state_distribution()


def test_states_with_dashes_stay_apart():
    kind = pl.List(pl.Enum(["part", "part-time", "time-job", "job"]))
    frame = pl.DataFrame({"seq": [["part-time", "job"], ["part", "time-job"]]}, {"seq": kind})
    assert frame.seq.frequent_sequences()["count"].to_list() == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: frame.seq.state_distribution(by="state"), "own called 'state'"),
        (lambda frame: frame.seq.mean_time(by="stat"), "Did you mean 'state'"),
        (lambda frame: frame.seq.mean_time(by="seq"), "cannot name groups"),
        (lambda frame: frame.seq.modal_states(missing="drop"), "'skip', 'state'"),
        (lambda frame: frame.seq.transition_rates(lag=3), "has 3 periods"),
        (lambda frame: frame.seq.transition_rates(lag=0), "whole number"),
        (lambda frame: frame.seq.frequent_sequences(top=0), "whole number"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(lives("AAB", "ABB", state=["Ohio", "Utah"]))


def test_a_result_too_large_is_refused():
    states = [str(state) for state in range(2000)]
    frame = lives(*["12"] * 30, states=states, id=range(30))
    with pytest.raises(ps.SeqError, match="limit"):
        frame.seq.transition_rates(by="id")
