"""Layouts, edits and counts against fixtures/reshaping.R."""

import numpy as np
import polars as pl
import pytest

from tests.against_r.people import STATES, as_text, assert_close, results, with_domains
from tests.support import lives

R = results("reshaping.json")
EVERYONE = with_domains("work").seq.weighted("w", kind="frequency")
FEW = with_domains("work").head(20)
GAPPY = lives(*R["gappy"], name="work", states=STATES)
WORK = pl.col("work").seq


def test_wide():
    cells = [[None if cell == "." else cell for cell in row] for row in R["gappy"]]
    wide = pl.DataFrame(cells, {f"t{period}": pl.String for period in range(1, 19)}, orient="row")
    trimmed = wide.seq.from_wide(wide.columns, leading="drop", trailing="drop")
    assert as_text(trimmed["seq"]) == R["without_ends"]
    assert trimmed.seq.to_wide().rows() == wide.rows()


def test_long():
    long = pl.DataFrame(R["long"])
    assert as_text(long.drop_nulls().seq.from_long("state")["seq"]) == R["gappy"]
    assert GAPPY.seq.to_long().select("id", "state").rows() == long.select("id", "state").rows()


@pytest.mark.parametrize("form", ["states", "spells"])
def test_text(form):
    texts = R[f"{form}_text"]
    assert FEW.seq.to_text(form=form)["work_text"].to_list() == texts
    assert as_text(pl.DataFrame({"x": texts}).seq.from_text("x")["seq"]) == as_text(FEW["work"])


def test_lists():
    lists = pl.DataFrame({"work": [text.split("-") for text in R["states_text"]]})
    assert lists.seq.from_lists()["work"].equals(FEW["work"])


def test_spells():
    found = FEW.seq.to_spells().select("id", "start", "end", "state").cast(pl.String)
    assert found.rows() == pl.DataFrame(R["spells"]).cast(pl.String).rows()


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
def test_overlapping_spells():
    found = pl.DataFrame(R["episodes"]).seq.from_spells("state", overlap="last_row")
    assert as_text(found["seq"]) == R["last_row_wins"]


def test_counts_of_events():
    found = pl.DataFrame(R["events"]).seq.from_events(
        every=4, bins={"0": 0, "1": 1, "2": 2}, population=FEW.select("id").head(8)
    )
    assert as_text(found["seq"]) == R["event_counts"]


def test_edits():
    assert as_text(FEW.seq.recode({"A": "X", "C": "X"})["work"]) == R["recoded"]
    assert as_text(FEW.seq.window(first=4, last=11)["work"]) == R["window"]


@pytest.mark.parametrize(
    ("every", "rule", "options"),
    [(3, "first", {}), (3, "last", {}), (6, "longest", {"ties": "alphabet"})],
)
def test_coarsen(every, rule, options):
    assert as_text(FEW.seq.coarsen(every, rule=rule, **options)["work"]) == R["coarser"][rule]


def test_missing_summary():
    complete = GAPPY.seq.missing_summary().filter(kind="complete")["n"].item()
    assert GAPPY.height - complete == R["people_with_gaps"]
    assert GAPPY.seq.missing_summary(per="period")["missing"].to_list() == R["missing_by_period"]


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("durations", WORK.durations()),
        ("time_in", WORK.time_in("B")),
        ("first_occurrence", WORK.first_occurrence("B")),
        ("last_occurrence", WORK.last_occurrence("B")),
        ("contains", WORK.contains(["C", "B"])),
        ("starts_with", WORK.starts_with(["B", "C"])),
        ("ends_with", WORK.ends_with(["A", "D"])),
    ],
)
def test_expressions(name, expression):
    assert FEW.select(expression).to_series().to_list() == R[name]


def test_expressions_of_spells():
    assert as_text(FEW.select(WORK.spell_states()).to_series()) == R["spell_states"]
    assert FEW.select(WORK.longest_spell()).to_series().to_list() == list(map(max, R["durations"]))
    spells = FEW.select(WORK.spells()).to_series().to_list()
    assert [[spell["duration"] for spell in row] for row in spells] == R["durations"]
    assert ["".join(spell["state"] for spell in row) for row in spells] == R["spell_states"]


def test_modal_states():
    found = EVERYONE.seq.modal_states()
    assert "".join(found["state"]) == R["modal"]["states"]
    assert_close(found["share"], R["modal"]["shares"], 1e-8)


def test_frequent_sequences():
    found = EVERYONE.seq.window(last=4).seq.frequent_sequences(top=5)
    assert as_text(found["work"]) == R["commonest"]["sequences"]
    assert_close(found["count"], R["commonest"]["Freq"], 1e-8)
    assert_close(100 * found["share"], R["commonest"]["Percent"], 1e-8)


def test_crosstab():
    found = EVERYONE.seq.crosstab("area", columns="type")
    for name, expected in R["crosstab"].items():
        assert_close(found[name], np.ravel(expected), 1e-8)


def test_summary_table():
    table = with_domains("work").seq.weighted("w").seq.summary_table(["wage", "area"], by="sex")
    everyone = table.filter(group="All")
    expected = R["summary"]
    assert_close(everyone.filter(statistic="sd")["value"], [expected["sd"]], 1e-8)
    assert_close(everyone.filter(statistic="share")["value"], expected["shares"], 1e-8)
    means = table.filter(statistic="mean")["value"]
    assert_close(means, [expected["mean"], *expected["mean_by_sex"]], 1e-8)
