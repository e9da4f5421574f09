"""Spells and events with a population, follow-up and deaths, against a diary kept day by day."""

import datetime as dt
from contextlib import contextmanager

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.cli.arguments import build_parser
from polars_seq.cli.loading import load
from polars_seq.sequences.reshape import long_table
from polars_seq.sequences.reshape.episodes import events, periods
from tests.sequences import diary

DATES = st.dates(dt.date(2023, 11, 10), dt.date(2024, 5, 20))
PERSON = st.fixed_dictionaries(
    {"index": st.dates(dt.date(2023, 12, 27), dt.date(2024, 2, 2))}
    | dict.fromkeys(["entry", "censor", "died"], st.none() | DATES)
)
PEOPLE = st.lists(PERSON, min_size=4, max_size=4)
OVERLAPS = st.sampled_from(["later_start", "earlier_start", "last_row", ["c", "a"]])
RULES = st.sampled_from(["longest", "first", "last", "priority"])
PRIORITIES = st.sampled_from([["b"], ["c", "b", "a"]])
SETTING = st.fixed_dictionaries(
    dict.fromkeys(["origin", "entry", "lazy", "small_batches"], st.booleans())
    | {"censor": st.sampled_from(["censor", dt.date(2024, 3, 14), None])}
)
quiet = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")


@contextmanager
def arranged(people, setting, fills=True):
    """Yield the options that spells and events share, and the people as the diary takes them."""
    if fills and setting["origin"]:  # Then everyone's observed time must be stated.
        whole = {"entry": dt.date(2023, 1, 1), "censor": dt.date(2025, 1, 1)}
        people = [person | {key: person[key] or whole[key] for key in whole} for person in people]
        setting = setting | {"entry": True, "censor": setting["censor"] or "censor"}
    schema = dict.fromkeys(people[0], pl.Date)
    options = {
        "population": pl.DataFrame(people, schema).with_columns(id=pl.int_range(4)).reverse(),
        "every": "1mo",
        "entry": "entry" if setting["entry"] else None,
        "censor": setting["censor"],
        "absorbing": {"dead": "died"},
    }
    if setting["origin"]:
        options |= {"origin": "index", "first": -1, "last": 3}
    else:
        options |= {"first": "2023-12", "last": "2024-04"}
    seen = [
        {
            "origin": person["index"] if setting["origin"] else dt.date(2024, 1, 1),
            "entry": person["entry"] if setting["entry"] else None,
            "censor": person.get(setting["censor"], setting["censor"]),
            "died": person["died"],
        }
        for person in people
    ]
    with pytest.MonkeyPatch.context() as patch:
        for module in (long_table, periods, events) if setting["small_batches"] else ():
            patch.setattr(module, "BATCH_ROWS", 3)
        yield options, seen


def months(person):
    return [diary.month_days(person["origin"], month) for month in range(-1, 4)]


def end_deaths(seen, last_days=None):
    last_days = last_days or [person["censor"] for person in seen]
    diary.end_deaths(seen, last_days, [months(person)[-1][-1] for person in seen])


def by_diary(spells, person, overlap, fill, rule, priority):
    lived = [
        [diary.state_on(day, spells, person, overlap, fill) for day in month]
        for month in months(person)
    ]
    return [diary.summarised(states, rule, priority or ()) for states in lived]


def sequences(frame):
    return [row or [None] * 5 for row in frame.lazy().collect()["seq"].to_list()]


@quiet
@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            DATES,
            st.none() | st.integers(0, 70),
            st.sampled_from([*"aabbcc", None, "dead"]),
        ),
        max_size=10,
    ),
    PEOPLE,
    SETTING,
    OVERLAPS,
    RULES,
    PRIORITIES,
    st.sampled_from([None, "work", "a"]),
    st.sampled_from(["both", "left"]),
)
def test_spells_match_a_diary(drawn, people, setting, overlap, rule, priority, fill, closed):
    drawn = [*drawn, (0, dt.date(2024, 1, 31), 1, "b")]
    rows = [
        (who, start, None if length is None else start + length * diary.DAY, state)
        for who, start, length, state in drawn
    ]
    schema = {"id": pl.Int64, "start": pl.Date, "end": pl.Date, "state": pl.String}
    table = pl.DataFrame(rows, schema, orient="row")
    priority = priority if rule == "priority" else None
    with arranged(people, setting, fills=bool(fill)) as (options, seen):
        found = (table.lazy() if setting["lazy"] else table).seq.from_spells(
            "state",
            states=[*"abc", "dead"],
            overlap=overlap,
            rule=rule,
            priority=priority,
            fill=fill,
            closed=closed,
            open_end="extend",
            **options,
        )
    latest = max(date for row in rows for date in row[1:3] if date)
    running = [
        who for who, _, end, state in rows if not end and (state or fill) and state != "dead"
    ]
    last_days = [person["censor"] or (latest if setting["origin"] else None) for person in seen]
    is_cut = any(seen[who]["censor"] is None for who in running)
    if setting["origin"] and is_cut:
        seen = [
            person | {"censor": person["censor"] or latest, "cut": not person["censor"]}
            for person in seen
        ]
    lived = []
    for number, person in enumerate(seen):
        own = [
            (start, end - (closed == "left") * diary.DAY if end else dt.date.max, state)
            for who, start, end, state in rows
            if who == number
        ]
        deaths = [start for start, _, state in own if state == "dead"] + [person["died"]]
        person["died"] = min(filter(None, deaths), default=None)
        if person.get("cut") and person["died"] and person["died"] > latest:
            person["censor"] = person["died"]  # Known to die later, and unobserved until then.
            own = [(start, min(end, latest), state) for start, end, state in own]
            own.append((latest + diary.DAY, dt.date.max, None))
        lived.append([spell for spell in own if spell[2] != "dead"])
    end_deaths(seen, last_days)
    expected = [
        by_diary(*own, overlap, fill, rule, priority) for own in zip(lived, seen, strict=True)
    ]
    assert sequences(found) == expected


EVENTS = st.lists(
    st.tuples(st.integers(0, 2), DATES, st.integers(0, 45), st.sampled_from("abc")),
    min_size=1,
    max_size=14,
)


def event_table(drawn, setting):
    table = pl.DataFrame(drawn, ["id", "time", "days", "kind"], orient="row")
    return table.lazy() if setting["lazy"] else table


@quiet
@settings(max_examples=100)
@given(EVENTS, PEOPLE, SETTING, OVERLAPS, RULES, PRIORITIES, st.integers(0, 20), st.booleans())
def test_supplies_match_a_diary(drawn, people, setting, overlap, rule, priority, grace, stockpile):
    priority = priority if rule == "priority" else None
    with arranged(people, setting) as (options, seen):
        found = event_table(drawn, setting).seq.from_events(
            "kind",
            states=list("abc"),
            supply="days",
            grace=grace,
            stockpile=stockpile,
            overlap=overlap,
            rule=rule,
            priority=priority,
            **options,
        )
    end_deaths(seen)
    expected = []
    for number, person in enumerate(seen):
        spells = diary.supplied([row[1:] for row in drawn if row[0] == number], grace, stockpile)
        expected.append(by_diary(spells, person, overlap, "none", rule, priority))
    assert sequences(found) == expected


@quiet
@settings(max_examples=60)
@given(EVENTS, PEOPLE, SETTING, st.none() | PRIORITIES)
def test_counts_and_kinds_match_a_diary(drawn, people, setting, priority):
    table = event_table(drawn, setting)
    rule = "priority" if priority else "longest"
    with arranged(people, setting) as (options, seen):
        counts = table.seq.from_events(bins=[0, 1, 3], **options)
        kinds = table.seq.from_events(
            "kind", states=list("abc"), rule=rule, priority=priority, fill="-", **options
        )
    end_deaths(seen)
    for number, person in enumerate(seen):
        backgrounds = by_diary([], person, "last_row", "-", "longest", None)
        expected_counts = []
        expected_kinds = []
        for month, background in zip(months(person), backgrounds, strict=True):
            observed = [day for day in month if diary.state_on(day, [], person, "", "-") == "-"]
            own = sorted(
                (row[1], row[3]) for row in drawn if row[0] == number and row[1] in observed
            )
            kind = diary.summarised([kind for _, kind in own] or ["-"], rule, priority or ())
            count = ["0", "1-2", "1-2", "3+"][min(len(own), 3)]
            expected_counts.append(count if background == "-" else background)
            expected_kinds.append(kind if background == "-" else background)
        assert sequences(counts)[number] == expected_counts
        assert sequences(kinds)[number] == expected_kinds


def spells(*rows):
    return pl.DataFrame(rows, ["id", "start", "end", "state"], orient="row")


def text(frame):
    return frame.seq.to_text(separator="", missing=".")["seq_text"].to_list()


TWO = pl.DataFrame({"id": [1, 2], "sex": ["f", "m"]})


def test_two_sick_days_are_not_two_sick_months():
    table = spells((1, "2024-01-31", "2024-02-01", "s"))
    options = {"every": "1mo", "population": TWO, "fill": "w"}
    with pytest.warns(ps.SeqWarning, match="1 spell too short"):
        assert text(table.seq.from_spells("state", **options)) == ["ww", "ww"]
    marked = table.seq.from_spells("state", rule="priority", priority="s", **options)
    assert (text(marked), marked["sex"].to_list()) == (["ss", "ww"], ["f", "m"])


def test_people_without_a_spell_never_vanish_unnoticed():
    table = spells((1, 1, 1, "s"), (1, 3, 3, "s"))
    joined = TWO.join(table, on="id", how="left")
    with pytest.warns(ps.SeqWarning, match="1 of 2 people got a null sequence.*fill="):
        unfilled = joined.seq.from_spells("state")
    with pytest.warns(ps.SeqWarning, match="stays null for 1 person.*fill='w'"):
        unfilled.seq.recode({None: "w"})
    assert text(joined.seq.from_spells("state", fill="w")) == ["sws", "www"]
    with pytest.warns(ps.SeqWarning, match="'w' may be undercounted.*population="):
        table.seq.from_spells("state", fill="w")


@pytest.mark.parametrize("end", [None, "9999-12-31"])
def test_open_spells_invent_no_follow_up(end):
    table = spells((1, "2020-01-01", "2023-12-31", "a"), (2, "2023-10-01", end, "b"))
    table = table.with_columns(index="start")
    options = {"every": "1mo", "origin": "index", "last": 35, "open_end": "extend"}
    expected = ["a" * 36, "bbb" + "." * 33]
    with pytest.warns(ps.SeqWarning, match="1 person run past .* 2023-12-31"):
        assert text(table.seq.from_spells("state", **options)) == expected
    for censor in ("2023-12-31", "2023-12", 2023, dt.date(2023, 12, 31)):
        assert text(table.seq.from_spells("state", censor=censor, **options)) == expected


@pytest.mark.parametrize("starts", [["2023-10-01"], ["2023-08-01", "2023-09-01", "2023-10-01"]])
def test_open_spells_invent_no_follow_up_where_nobody_reaches_the_last_period(starts):
    table = spells(*((number, start, None, "b") for number, start in enumerate(starts)))
    options = {"every": "1mo", "origin": "index", "last": 35, "open_end": "extend"}
    with pytest.warns(ps.SeqWarning, match="run past .* 2023-10-01"):
        lives = table.with_columns(index="start").seq.from_spells("state", rule="first", **options)
    assert text(lives) == [("b" * n).ljust(36, ".") for n in range(len(starts), 0, -1)]


def test_an_open_spell_is_cut_alike_in_a_table_of_any_size():
    few = spells((1, 0, 9, "a"), (1, 10, None, "b")).with_columns(born=0)
    many = pl.concat([few, few.with_columns(id=pl.lit(2, pl.Int64), start=pl.Series([0, 10]))])
    options = {"origin": "born", "first": 9, "last": 12, "open_end": "extend"}
    for table in (few, many):
        with pytest.warns(ps.SeqWarning, match="run past"):
            assert set(text(table.seq.from_spells("state", **options))) == {"ab.."}
    assert text(few.seq.from_spells("state", censor=12, **options)) == ["abbb"]


def test_a_late_death_does_not_extend_the_lives_of_the_others():
    people = TWO.with_columns(died=pl.Series([None, 9]))
    options = {"population": people, "fill": "w", "absorbing": {"d": "died"}}
    assert text(spells((1, 1, 2, "s")).seq.from_spells("state", **options)) == ["ss", "ww"]


@pytest.mark.parametrize("censor", [3, "last_seen"])
def test_the_dead_do_not_outlast_the_register(censor):
    """Half die in their second period, whenever they enter."""
    people = pl.DataFrame({"id": range(4), "at": [0, 0, 2, 2], "died": [None, 1, None, 3]})
    people = people.with_columns(last_seen=pl.col("died").fill_null(3))
    options = {"population": people, "origin": "at", "entry": "at", "absorbing": {"d": "died"}}
    lives = spells((0, 0, 0, "w")).seq.from_spells("state", fill="w", censor=censor, **options)
    assert text(lives) == ["wwww", "wddd", "ww..", "wd.."]
    assert lives.seq.state_distribution().filter(state="d")["share"].to_list() == [0, *[0.5] * 3]


def test_time_outside_the_register_is_not_filled():
    table = spells((1, 10, 11, "s"))
    options = {"population": TWO.with_columns(at=10), "origin": "at", "fill": "w"}
    with pytest.raises(ps.SeqError, match=r"2 people have periods before .* 10: pass entry="):
        table.seq.from_spells("state", first=-1, **options)
    with pytest.raises(ps.SeqError, match=r"2 people have periods after .* 11: pass censor="):
        table.seq.from_spells("state", last=2, **options)
    with pytest.raises(ps.SeqError, match="pass censor="):  # Two of its ten days are recorded.
        table.seq.from_spells("state", every=10, **options)
    with pytest.raises(ps.SeqError, match=r"without any event is '0'.*pass censor="):
        table.seq.from_events(time="start", last=1, population=options["population"], origin="at")
    assert text(table.seq.from_spells("state", **options)) == ["ss", "ww"]
    bounded = table.seq.from_spells("state", entry=9, censor=12, first=-2, last=3, **options)
    assert text(bounded) == [".wssw.", ".wwww."]


def test_the_default_window_is_the_observed_time():
    people = TWO.with_columns(came=pl.Series([0, 2]), left=pl.Series([4, 3]))
    table = spells((1, 2, 9999, "s"))
    frame = table.seq.from_spells("state", population=people, fill="w", entry="came", censor="left")
    assert text(frame) == ["wwsss", "..ww."]


def test_what_follows_a_death_is_no_overlap():
    table = spells((1, 1, 6, "a"), (1, 3, None, "d"), (1, 5, 6, "b"))
    assert text(table.seq.from_spells("state", absorbing="d")) == ["aadddd"]


def test_ids_match_across_types_and_outsiders_are_counted():
    table = spells(("1", 1, 2, "s"), ("9", 1, 5, "s"))
    with pytest.warns(ps.SeqWarning, match="1 person outside population"):
        frame = table.seq.from_spells("state", population=TWO.lazy(), fill="w")
    assert (frame["id"].to_list(), text(frame)) == ([1, 2], ["ss", "ww"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": pl.concat([TWO, TWO])}, "1, 2 repeats in population"),
        ({"population": TWO.with_columns(id=pl.col("id") + 5)}, "No 'id' of the table"),
        ({"population": TWO.drop("id")}, "no column 'id'"),
        ({"fill": "S"}, "Spell it alike"),
        ({"fill": ["a", "b"]}, "must name a state"),
        ({"absorbing": "dead"}, "absorbing must list states among 's'"),
        ({"absorbing": {"dead": "died"}}, "no column 'died'"),
        ({"censor": "last_seen"}, "neither a column nor a time"),
        ({"censor": "end"}, "different column"),
        ({"censor": "row"}, "censor 'row' differs"),
        ({"rule": "priority"}, "in priority=, or in overlap="),
        ({"priority": ["s"]}, "is for rule='priority'"),
    ],
)
def test_mistakes_with_spells_are_named(options, message):
    table = spells((1, 1, 2, "s"), (1, 3, 4, "s")).with_row_index("row")
    with pytest.raises(ps.SeqError, match=message):
        table.seq.from_spells("state", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": [1, 2]}, "must rise from 0"),
        ({"bins": [0, 1], "supply": 3}, "bins= is for counts"),
        ({"grace": 3}, "grace= is for events that last"),
        ({"fill": "x"}, "fill= is for"),
        ({"absorbing": "0"}, "map a new state"),
        ({"supply": "days"}, "id 1 have a supply that is no number"),
        ({"supply": 30, "time": "month"}, "runs from its day"),
    ],
)
def test_mistakes_with_events_are_named(options, message):
    table = pl.DataFrame({"id": 1, "time": [1, 2], "days": [3, -1], "month": "2024-01"})
    with pytest.raises(ps.SeqError, match=message):
        table.seq.from_events(**options)


def test_a_register_from_partitioned_files_and_from_the_command_line(tmp_path):
    register = ps.datasets.register(300)
    assert register.spells["id"].n_unique() < 250
    assert register.spells["end"].has_nulls()
    assert register.spells.is_duplicated().any()
    register.people.write_parquet(tmp_path / "people.parquet")
    register.spells.write_parquet(tmp_path / "spells", partition_by="state")
    orders = [
        ["hospital", "pension", "sick", "unemployed"],
        ["unemployed", "sick", "pension", "hospital"],
    ]
    line = (
        "joint spells spells --out out --names a,b --state state --start start --end end "
        "--every 1mo --open-end extend --population people.parquet --censor last_seen "
        "--absorbing dead=died --rule priority --fill work --fill home "
    ) + " ".join(f"--overlap {','.join(order)}" for order in orders)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        script, names = load(build_parser().parse_args(line.split()))
        repeated = {}
        exec(str(script), repeated)
    assert repeated["data"].equals(script.frames["data"])
    for name, order, fill in zip(names, orders, ["work", "home"], strict=True):
        expected = register.spells.seq.from_spells(
            "state",
            every="1mo",
            open_end="extend",
            population=register.people,
            censor="last_seen",
            absorbing={"dead": "died"},
            rule="priority",
            overlap=order,
            fill=fill,
        )
        assert script.frames["data"][name].to_list() == expected["seq"].to_list()
        assert expected["seq"].list.len().unique().to_list() == [60]
