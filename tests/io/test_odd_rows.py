"""Notes, units and totals never become people in silence, and unusual people stay people."""

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.io import cells, delimited

HEADER = "id,age,t1,t2,t3\n"
NUMBERED = "".join(f"{i},{20 + i},{'AB'[i % 2]},B,{'AC'[i % 3 == 0]}\n" for i in range(1, 15))
CODED = NUMBERED.translate(str.maketrans("ABC", "123"))
NAMED = "".join(f"p{line}\n" for line in NUMBERED.splitlines())
NAMES = "".join(
    f"Ann {'Lee' * len(line)}{line.lstrip('0123456789')}\n" for line in NUMBERED.split()
)

NOTES = {
    "source": (NUMBERED, "{}Source: survey 2020\n"),
    "padded": (NAMED, "{}\nData from the 2020 survey,,,,\nConfidential\n"),
    "database": (CODED, "{}(14 rows)\n"),
    "name of a pandas index": (NUMBERED, "id,,,,\n{}"),
    "comment": (NUMBERED, "# made by export\n{}"),
    "below names": (NAMES, "{}All names are made up\n"),
    "second title and header": (NUMBERED, "{}Wave 2\nID,AGE,T1,T2,T3\n"),
}
NOT_PEOPLE = {
    "note over several cells": (NUMBERED, "{}Source: survey, wave 3, 2020\n"),
    "units": (NUMBERED, ",years,state,state,state\n{}"),
    "one unit": (NAMED, ",-,,,\n{}"),
    "units above codes": (CODED, "number,years,code,code,code\n{}"),
    "units with an id": (NAMED, "p0,,state,state,state\n{}"),
    "questions": (NAMED, "Person ID,Age,Status 1,Status 2,Status 3\n{}"),
    "two more headers": (NUMBERED, "Who,How old,First,Second,Third\nq1,q2,q3,q4,q5\n{}"),
    "rule": (NUMBERED, "--,---,--,--,--\n{}"),
    "total": (CODED, "{}Total,385,21,28,22\n"),
    "total without a name": (CODED, "{},385,21,28,22\n"),
    "total in another language": (NAMED, "{}Yhteensä,385,14,14,14\n"),
    "total of one column": (NAMES, "{}Sum,385,,,\n"),
    "total on top": (CODED, "Total,385,21,28,22\n{}"),
    "total and mean": (CODED, "{}Total,385,21,28,22\nMean,27.5,1.5,2,1.6\n"),
    "total above a note": (CODED, "{}Total,385,21,28,22\n\nNote: all ages\n"),
}
PEOPLE = {
    "no data": "15,,,,\n",
    "no data, and another kind of id": "x15,,,,\n",
    "a state of their own": "15,40,Z,Z,Z\n",
    "three states of their own": "15,40,X,Y,Z\n",
    "another kind of id": "new person,40,A,B,Z\n",
    "no id": ",40,A,B,A\n",
}


@pytest.fixture(params=["text", "stream", "sheet"])
def read(request, tmp_path, monkeypatch):
    def read(body, header=HEADER, **options):
        path = tmp_path / ("a.xlsx" if request.param == "sheet" else "a.csv")
        if request.param == "sheet":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for row, line in enumerate((header + body).splitlines()):
                    sheet.write_row(row, 1, line.split(","))
        else:
            path.write_text(header + body, encoding="utf-8")
        return ps.scan(path, **options).collect()

    if request.param == "stream":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 200)
    return read


@pytest.mark.parametrize("kind", NOTES)
def test_notes_are_left_out_and_reported(kind, read):
    body, saved = NOTES[kind]
    with pytest.warns(ps.SeqWarning, match="left out as notes"):
        assert_frame_equal(read(saved.format(body)), read(body))
    assert read(saved.format(body), odd_rows="drop").height == 14
    assert read(saved.format(body), odd_rows="keep").height > 14


@pytest.mark.parametrize("kind", NOT_PEOPLE)
def test_units_and_totals_are_refused(kind, read):
    body, saved = NOT_PEOPLE[kind]
    with pytest.raises(ps.SeqError, match="is a total, units or a note"):
        read(saved.format(body))
    assert_frame_equal(read(saved.format(body), odd_rows="drop"), read(body))
    assert read(saved.format(body), odd_rows="keep").height > 14


@pytest.mark.parametrize("kind", PEOPLE)
def test_unusual_people_stay(kind, read):
    assert read(NUMBERED + PEOPLE[kind]).height == read(PEOPLE[kind] + NUMBERED).height == 15


def test_a_row_with_states_is_never_left_out_as_a_note(read):
    assert read("#1 a,30,A,B,A\n#2 b,31,B,B,A\n#3 c,,,,\n").height == 3
    for odd_rows in (None, "drop"):
        assert read(NUMBERED + "#no id,40,A,B,A\n" + NUMBERED, odd_rows=odd_rows).height == 29
        assert read(NUMBERED + "Note: ill,40,A,B,A\n", odd_rows=odd_rows).height == 15


def test_a_longer_name_without_data_is_a_person(read):
    assert read(NAMES + "Ann Mary van Lee,,,,\n").height == 15


@pytest.mark.parametrize(
    ("states", "rare"), [(["work", "edu"], "sick leave"), (["S1", "S2"], "out")]
)
def test_a_rare_state_alone_in_its_row_is_a_person(states, rare, read):
    body = "{0},{1},{1}\n{1},{0},{0}\n".format(*states) * 4
    assert read(f"{body}{rare},,\n", "t1,t2,t3\n")["t1"][-1] == rare


@pytest.mark.parametrize("units", ["number,state,state", "<dbl>,<chr>,<chr>"])
def test_units_above_very_few_people(units, read):
    with pytest.raises(ps.SeqError, match="Row 1 "):
        read(f"{units}\n1,A,B\n2,A,B\n", "id,t1,t2\n")


def test_totals_without_an_id_column(read):
    body = "1,2,2\n2,1,1\n" * 8
    with pytest.raises(ps.SeqError, match=r"Row 17 .* '24', '23', '25'"):
        read(body + "24,23,25\n", "t1,t2,t3\n")
    assert read(body + "9,9,9\n", "t1,t2,t3\n").height == 17


def test_stacked_tables_over_many_batches(read, monkeypatch):
    monkeypatch.setattr(cells, "_BATCH_CELLS", 1)
    table = CODED * 90
    saved = f"{table}Total,1,1,1,1\nSource: a\n{HEADER}{table},385,21,28,22\n"
    with pytest.raises(ps.SeqError, match="Row 1,261 "):
        read(saved)
    assert_frame_equal(read(saved, odd_rows="drop"), read(table * 2))


def test_files_from_r_joined_end_to_end(tmp_path):
    (tmp_path / "a.csv").write_text('"","t1","t2"\n"1","A","B"\n"","t1","t2"\n"2","B",NA\n')
    expected = pl.DataFrame({"id": [1, 2], "t1": ["A", "B"], "t2": ["B", None]})
    assert_frame_equal(ps.read(tmp_path / "a.csv"), expected)
    with pytest.raises(ps.SeqError, match="odd_rows"):
        ps.read(tmp_path / "a.csv", odd_rows="skip")
