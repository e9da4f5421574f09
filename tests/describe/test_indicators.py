"""The indicators, as expressions and as one table."""

import itertools
import math
import re
import statistics
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.describe import expressions, profile
from tests.describe.samples import STATES, assert_close, invented, policies, texts
from tests.support import case_frame, lives, reference_cases

SEQ = pl.col("seq").seq
TRAMINER_NAMES = {
    "lgth": "length",
    "nonm": "n_observed",
    "dlgth": "n_spells",
    "trans": "n_transitions",
    "transp": "transition_share",
    "visited": "n_visited",
    "visitp": "visited_share",
    "recu": "recurrence",
    "meand": "mean_duration",
    "dustd": "duration_sd",
    "meand2": "mean_duration_unvisited",
    "dustd2": "duration_sd_unvisited",
    "entr": "entropy",
    "nsubs": "n_subsequences",
    "volat": "volatility",
    "cplx": "complexity",
    "turb": "turbulence",
    "turbn": "turbulence_normalized",
    "turb2": "turbulence_unvisited",
    "turb2n": "turbulence_unvisited_normalized",
    "ppos": "positive_share",
    "nvolat": "positive_spell_share",
    "vpos": "positive_volatility",
    "integr": "integration",
    "bad": "badness",
    "degrad": "degradation",
    "insec": "insecurity",
    "prec": "precarity",
}


def as_expression(name, missing="skip", positive=None, order=None, weights=None):
    """The expression for a column of `indicators`."""
    if name in ("length", "n_observed"):
        return getattr(SEQ, name)()
    with_states = {
        "positive_share": ("share_in", positive),
        "positive_spell_share": ("spell_share", positive),
        "positive_volatility": ("volatility", positive),
        "integration": ("integration", positive),
        **{each: (each, order) for each in ("badness", "degradation", "insecurity")},
    }
    if name in with_states:
        return getattr(SEQ, with_states[name][0])(with_states[name][1], missing=missing)
    if name == "precarity":
        return SEQ.precarity(order, weights=weights, missing=missing)
    flags = dict.fromkeys(re.findall("unvisited|normalize", name), True)
    return getattr(SEQ, re.sub("_unvisited|_normalized", "", name))(missing=missing, **flags)


def assert_like_traminer(frame, expected, weights=None, **options):
    table = frame.seq.indicators(**options)
    assert table.width - frame.width == len(expected)
    for theirs, values in expected.items():
        ours = TRAMINER_NAMES[theirs.lower()]
        assert_close(table[ours], values, ours)
        one = frame.select(as_expression(ours, weights=weights, **options))
        assert_close(one["seq"], values, ours)


@reference_cases("descriptives", lambda case: case["settings"]["analysis"] == "indicators")
def test_indicators_match_traminer(case):
    settings, frame = case["settings"], case_frame(case)
    if settings["missing"]["inner"] == "drop":
        frame = frame.with_columns(pl.col("seq").list.drop_nulls())
    assert_like_traminer(
        frame,
        case["expected"],
        missing="state" if settings["with_missing"] else "skip",
        positive=settings["positive"],
        order=settings["order"],
    )


def test_invented_sequences_match_traminer():
    frame, expected = invented("complete")
    assert_like_traminer(
        frame, expected["indicators"], "w", positive=["A", "C"], order=list("CADB")
    )
    frame, expected = invented("gaps")
    assert_like_traminer(frame, expected["indicators"], missing="state")


def runs(text):
    return [(state, len(list(cells))) for state, cells in itertools.groupby(text)]


def naive_indicators(text, order):
    """From the definitions, for a sequence whose missing cells are deleted or a state."""
    states, durations = zip(*runs(text), strict=True)
    length, n, size, times = len(text), len(states), len(order), Counter(text)
    padded = [*durations, *[0] * (size - len(times))]
    entropy = -sum(t / length * math.log(t / length, size) for t in times.values())
    changes = (n - 1) / max(length - 1, 1)
    phi = len({pick for r in range(n + 1) for pick in itertools.combinations(states, r)})
    uneven = [*[1] * (n - 1), length - n + 1]
    variance, level = statistics.pvariance, lambda state: order.index(state) / (size - 1)
    weights = [t / (length * (length + 1) / 2) for t in range(1, length + 1)]
    spell_at = [j for j, duration in enumerate(durations) for _ in range(duration)]
    moves = [0] + [level(b) - level(a) for a, b in itertools.pairwise(states)]
    degradation = sum(w * moves[j] for w, j in zip(weights, spell_at, strict=True))
    sides = runs([state in "AC" for state in text])
    return {
        "n_spells": n,
        "transition_share": changes,
        "recurrence": n / len(times),
        "duration_sd": statistics.pstdev(durations),
        "mean_duration_unvisited": statistics.mean(padded),
        "entropy": entropy,
        "n_subsequences": phi,
        "volatility": ((len(times) - 1) / (size - 1) + changes) / 2,
        "turbulence": math.log2(phi * (variance(uneven) + 1) / (variance(durations) + 1)),
        "turbulence_unvisited": math.log2(
            phi * (variance(uneven + [0] * (size - min(n, 2))) + 1) / (variance(padded) + 1)
        ),
        "positive_share": (times["A"] + times["C"]) / length,
        "positive_volatility": ((len(sides) > 1) + (len(sides) - 1) / max(length - 1, 1)) / 2,
        "integration": sum(w for w, state in zip(weights, text, strict=True) if state in "AC"),
        "badness": sum(w * level(state) for w, state in zip(weights, text, strict=True)),
        "insecurity": level(text[0]) * durations[0] / length
        + math.sqrt(changes * abs(entropy))
        + degradation,
    }


def analysed(text, missing):
    """The cells that indicators see, or None for a person without data."""
    if text and text.strip("."):
        return text if missing == "state" else text.replace(".", "")
    return None


@given(st.lists(st.none() | texts, max_size=6), policies)
def test_indicators_follow_their_definitions(rows, missing):
    order = "CADB" + "." * (missing == "state")
    table = lives(*rows, states=STATES).seq.indicators(
        positive=["A", "C"], order=[state.strip(".") or None for state in order], missing=missing
    )
    for text, row in zip(rows, table.drop("seq", "seq_start").rows(named=True), strict=True):
        if cells := analysed(text, missing):
            expected = naive_indicators(cells, order)
            assert {name: row[name] for name in expected} == pytest.approx(expected)
            assert all(math.isfinite(value) for value in row.values())
        else:
            assert set(row.values()) == {None}


@given(
    st.lists(st.none() | texts, max_size=6), policies, st.sampled_from(["A", "AB", "BAB", "CxA"])
)
def test_spells_and_patterns_agree_with_regular_expressions(rows, missing, pattern):
    steps = [["A", "B"] if step == "x" else step for step in pattern]
    regex = ["[AB]" if step == "x" else step for step in pattern]
    table = lives(*rows, states=STATES).select(
        durations=SEQ.durations(missing=missing),
        states=SEQ.spell_states(missing=missing),
        contains=SEQ.contains(steps, missing=missing),
        spread=SEQ.contains(steps, adjacent=False, missing=missing),
        starts=SEQ.starts_with(steps, missing=missing),
        ends=SEQ.ends_with(steps, missing=missing),
        time=SEQ.time_in("B", missing=missing),
        spells=SEQ.n_spells("B", missing=missing),
        longest=SEQ.longest_spell("B", missing=missing),
        first=SEQ.first_occurrence("B"),
        last=SEQ.last_occurrence("B"),
    )
    for text, row in zip(rows, table.rows(), strict=True):
        if not (cells := analysed(text, missing)):
            assert set(row) == {None}
            continue
        succession = "".join(state for state, _ in runs(cells))
        assert row == (
            [duration for _, duration in runs(cells)],
            [state.strip(".") or None for state in succession],
            bool(re.search("".join(regex), succession)),
            bool(re.search(".*".join(regex), succession)),
            bool(re.match("".join(regex), succession)),
            bool(re.search("".join(regex) + "$", succession)),
            text.count("B"),
            succession.count("B"),
            max(map(len, re.findall("B*", cells))),
            text.find("B") + 1 or None,
            text.rfind("B") + 1 or None,
        )


def test_spells_keep_their_places():
    frame = lives(".A.AB", None, "")
    skipped, kept = frame.select(a=SEQ.spells(), b=SEQ.spells(missing="state")).to_dict().values()
    assert skipped[0].struct.unnest().rows() == [("A", 2, 2), ("B", 5, 1)]
    assert kept[0].struct.unnest().rows()[:3] == [(None, 1, 1), ("A", 2, 1), (None, 3, 1)]
    assert skipped.to_list()[1:] == [None, []]


def test_occurrences_can_be_put_on_the_time_axis():
    years = pl.Enum(["2001", "2002", "2003", "2004"])
    frame = lives("AB", "AB", "AA", seq_start=pl.Series(["2001", "2003", "2001"], dtype=years))
    found = frame.select(SEQ.first_occurrence("B", start="seq_start"))["seq"]
    assert (found.to_list(), found.dtype) == (["2002", "2004", None], years)


def test_turbulence_survives_more_subsequences_than_a_float_holds():
    counts = [1, 2]  # Of two alternating states.
    while len(counts) <= 3000:
        counts.append(counts[-1] + counts[-2] + 1)
    table = lives("AB" * 1500).seq.indicators()
    assert table["turbulence"].item() == pytest.approx(math.log2(counts[3000]))
    assert table["turbulence_normalized"].item() == pytest.approx(1)


def test_states_may_be_numbers_and_many():
    states = [str(state) for state in range(300)]
    frame = pl.DataFrame({"seq": [["299", None, "255", "7"]]}, {"seq": pl.List(pl.Enum(states))})
    found = frame.select(a=SEQ.contains([299, 255]), b=SEQ.time_in(7), c=SEQ.n_visited())
    assert found.row(0) == (True, 1, 3)


def test_expressions_stream_and_work_in_every_context(monkeypatch):
    frame = ps.datasets.careers(400, periods=24).rename({"work": "seq"})
    known = frame.with_columns(e=SEQ.entropy(), t=SEQ.turbulence(normalize=True))
    pieces = pl.concat([part.lazy() for part in frame.iter_slices(70)], rechunk=False)
    streamed = pieces.with_columns(
        e=SEQ.entropy(), t=SEQ.turbulence(normalize=True, periods=24)
    ).collect(engine="streaming")
    assert_frame_equal(streamed, known, check_exact=True)
    assert_frame_equal(pieces.filter(SEQ.entropy() > 0.4).collect(), frame.filter(known["e"] > 0.4))

    batches, spells_of = [], profile.spells_of
    monkeypatch.setattr(
        "polars_seq.describe.profile.spells_of",
        lambda cells, **how: batches.append(len(cells.lengths)) or spells_of(cells, **how),
    )
    assert_frame_equal(
        frame.group_by("id").agg(e=SEQ.entropy().mean()).sort("id"), known["id", "e"].sort("id")
    )
    assert sum(batches) == 400
    assert len(batches) < 50
    batches.clear()
    pieces.seq.indicators(names=["entropy", "turbulence", "n_spells"]).collect()
    assert sum(batches) == 400


def test_a_lazy_table_is_computed_before_a_later_filter():
    frame = lives("ABAB", "AAB", "BBBBBA", "BCA", keep=[True, True, False, True], w=[1, 2, 3, 4])
    frame, options = frame.seq.weighted("w"), {"order": list("ABC"), "prefix": "^x.*$"}
    lazy = frame.lazy().seq.indicators(**options).filter("keep")
    assert_frame_equal(lazy.collect(), frame.seq.indicators(**options).filter("keep"))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (SEQ.contains(["A", "b"]), "'b' is not a state of 'seq'"),
        (SEQ.contains("AB"), "'AB' is not a state"),
        (SEQ.contains([]), "No state was given"),
        (SEQ.contains(["A", "A"]), "can never match"),
        (SEQ.contains({"A", "B"}), "no order"),
        (SEQ.ends_with("Z"), "not a state"),
        (SEQ.time_in(None), "needs missing='state'"),
        (SEQ.first_occurrence("Z"), "not a state"),
        (SEQ.first_occurrence("A", start="id"), "time axis"),
        (SEQ.badness(["A", "A"]), "lacks or repeats 'A', 'B'"),
        (expressions.entropy(pl.col("id")), r"List\(Enum\)"),
        (expressions.spells(pl.col("id")), r"List\(Enum\)"),
    ],
)
@pytest.mark.parametrize("rows", [0, 2])
def test_bad_states_are_errors_even_without_rows(expression, message, rows):
    with pytest.raises(ps.SeqError, match=message):
        lives("AB", "BB", id=[1, 2]).head(rows).select(expression)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": "badness"}, "needs order="),
        ({"names": ["entr"]}, "'entropy'"),
        ({"positive": "Z"}, "not a state"),
        ({}, "overwrite=True"),
    ],
)
def test_the_table_refuses_bad_arguments_before_collecting(options, message):
    frame = lives("AB") if options else lives("AB", entropy=[1])
    with pytest.raises(ps.SeqError, match=message):
        frame.lazy().seq.indicators(**options)


@given(
    st.lists(st.lists(st.sampled_from([1, 2, 31, 62, 63, 64, 65, 128]), max_size=5), max_size=5),
    st.sampled_from([3, 300]),
)
def test_spells_are_found_across_vector_chunks(rows, n_states):
    states = ["A", "B", *map(str, range(n_states - 2))]
    cells = ["".join("AB"[j % 2] * n for j, n in enumerate(row)) for row in rows]
    assert lives(*cells, states=states).select(SEQ.durations())["seq"].to_list() == rows
