"""In SQL an Enum has the order that it has in polars, or the query is refused."""

import polars as pl
import pytest

import polars_seq as ps

LEVELS = pl.Enum(["low", "mid", "high", "l'école"])
PEOPLE = pl.DataFrame(
    {
        "id": range(5),
        "edu": pl.Series(["high", "low", None, "mid", "l'école"], dtype=LEVELS),
        "parent": pl.Series(["mid", "high", "low", "mid", "low"], dtype=LEVELS),
        "other": pl.Series(["mid"] * 5, dtype=pl.Enum(["mid", "low"])),
        "text": ["mid"] * 5,
    }
).with_columns(both=pl.concat_list("parent", "parent"))
edu = pl.col("edu")
MID = pl.lit("mid", LEVELS)
FILLED = edu.fill_null("low")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("edu >= 'mid'", edu >= "mid"),
        ("edu<'high'", edu < "high"),
        ("'mid' < t.edu", edu > "mid"),
        ("edu <= ('l''école')", edu <= "l'école"),
        ("not edu > 'low'", edu <= "low"),
        ("edu between 'mid' and 'high'", (edu >= "mid") & (edu <= "high")),
        ("edu not between 'low' and parent", edu > pl.col("parent")),
        ("edu > parent", edu > pl.col("parent")),
        ("both_[1] >= 'high'", pl.col("parent") >= "high"),
        ("both_ >= ['high']", pl.col("parent") >= "high"),
        ("(parent, id) > ('mid', 0)", pl.col("id").is_in([1, 3])),
        ("coalesce(edu, 'low') >= 'mid'", FILLED >= "mid"),
        ("ifnull(edu, 'low') >= 'mid'", FILLED >= "mid"),
        ("case when edu is null then 'low' else edu end < 'high'", FILLED < "high"),
        (
            "greatest(parent, 'mid')",
            pl.when(pl.col("parent") > "mid").then("parent").otherwise(MID),
        ),
        ("max(parent) over () > 'mid'", pl.col("id") >= 0),
        ("(select list_sort([parent, 'mid'])[2]) = 'high'", pl.col("parent") == "high"),
        ("edu::varchar >= 'mid'", edu.cast(pl.String) >= "mid"),
        ("cast(edu as text) >= text", edu.cast(pl.String) >= "mid"),
        ("upper(edu) >= 'M'", edu.cast(pl.String) >= "m"),
        ("text >= 'low' and edu <> 'absent'", edu.is_not_null() | None),
        ("coalesce(edu, 'absent')", edu.cast(pl.String).fill_null("absent")),
    ],
)
def test_an_expression_gives_what_polars_gives(expression, expected):
    query = f"select 'Łódź; <', {expression} as found from t order by id"
    found = ps.sql(query, t=PEOPLE.rename({"both": "both_"}))["found"]
    assert found.to_list() == PEOPLE.select(expected).to_series().to_list()


@pytest.mark.parametrize(
    "query",
    [
        "select id from t where edu >= 'mid'",
        "select a_id as id from t_pairs where b_id = 0 and a_edu >= 'mid'",
        "with u as (select id, coalesce(edu, 'low') as e from t) select id from u where e > 'low'",
        "select id from t group by id having max(edu) >= 'mid'",
        "select a.id from t a join t b on a.edu >= 'mid' and a.id = b.id",
        "select id from t a where exists (from t b where b.id = a.id and a.edu > 'low')",
        "select 'é;'; create table u as from t where edu >= 'mid'; -- é; \n select id from u;;",
        "create view u as from t; select id from u where edu >= 'mid'; -- The end.",
        "begin; create table u as from t; delete from u where edu < 'mid' or edu is null; from u",
        "select id from t order by coalesce(edu, 'low') desc limit 3",
    ],
)
def test_a_filter_anywhere_in_a_query(query):
    for frame in (PEOPLE, PEOPLE.lazy()):
        assert sorted(ps.sql(query, t=frame)["id"]) == [0, 3, 4]


def test_aggregates_go_by_the_order():
    query = "select min(parent), max(parent), median(parent), list_max(list(parent)) from t"
    assert ps.sql(query, t=PEOPLE).row(0) == ("low", "high", "mid", "high")
    query = "select arg_max(id, parent), count(*) filter (edu > 'low') from t"
    assert ps.sql(query, t=PEOPLE).row(0) == (1, 3)


@pytest.mark.parametrize(
    "query",
    [
        "from t where edu >= 'middle'",
        "from t where edu >= text",
        "from t where edu >= other",
        "from t where edu >= lower('MID')",
        "from t where edu >= (select 'mid')",
        "from t where edu >= any(['mid'])",
        "from t where coalesce(edu, 'absent') >= 'mid'",
        "from t a join t b on a.edu < b.text",
        "select greatest(edu, text) from t",
        "create view u as from t where edu >= 'mid'; from u",
        "create macro above(x) as x >= 'mid'; from t where above(edu)",
        "pivot (from t where edu >= 'mid') on parent using count(*) group by text",
    ],
)
def test_what_would_be_alphabetical_is_refused(query):
    with pytest.raises(ps.SeqError, match="alphabetically"):
        ps.sql(query, t=PEOPLE)


def test_other_statements_and_errors_pass_through():
    assert ps.sql("pivot (from t where id > 2) on parent group by text", t=PEOPLE).height == 1
    with pytest.raises(ps.SeqError, match="absent"):
        ps.sql("from t where absent > 'mid'", t=PEOPLE)
    with pytest.raises(ps.SeqError, match=r"(?i)unterminated|syntax"):
        ps.sql("select 1; from t where edu > 'mid", t=PEOPLE)
