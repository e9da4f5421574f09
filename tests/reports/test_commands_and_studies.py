"""Describing, clustering, covariate files, studies and new cohorts, from the command line."""

import runpy
from pathlib import Path

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.cli import main

pytestmark = [
    pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning"),
    pytest.mark.usefixtures("specifications"),
]
CAREERS = ps.datasets.careers(90, periods=12, states=5, seed=4)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CAREERS.select("id", "work", "work_start").seq.to_wide(prefix="m").write_csv("work.csv")
    people = CAREERS.select("cohort", "siblings", ID=pl.col("id").cast(pl.String))
    stranger = people.head(1).with_columns(ID=pl.lit("x"))
    pl.concat([people.reverse(), stranger]).write_parquet("people.parquet")


def run(line):
    return main(line.split())


def test_a_typology_is_saved_and_a_new_cohort_joins_it():
    options = "--periods m1:m12 --covariates people.parquet --summarize cohort"
    assert run(f"cluster work.csv {options} --k 3 --method pam --save-study study --out out") == 0
    fitted = CAREERS.seq.om().seq.pam(3)
    assert pl.read_csv("out/cases.csv")["cluster"].to_list() == fitted["cluster"].to_list()
    assert "deviant" not in Path("out/report.html").read_text("utf-8")
    assert ps.Study("study").table("lives")["cohort"].equals(CAREERS["cohort"])
    summary = pl.read_csv("out/tables/summary_table.csv").filter(group="All", statistic="n")
    assert sorted(summary["value"]) == sorted(CAREERS["cohort"].value_counts()["count"])

    new = ps.datasets.careers(40, periods=12, states=5, seed=9)
    new.seq.to_long().write_csv("new.csv")
    assert run("assign study new.csv --state state --time time --out new") == 0
    found = pl.read_csv("new/cases.csv")
    expected = new.seq.assign(fitted)
    assert [int(name.split()[0]) for name in found["cluster"]] == expected["cluster"].to_list()
    assert found["cluster_distance"].to_list() == pytest.approx(expected["cluster_distance"])
    for folder in ("out", "new"):
        runpy.run_path(f"{folder}/analysis.py")
        assert pl.read_csv(f"{folder}-repeated/cases.csv").equals(
            pl.read_csv(f"{folder}/cases.csv")
        )
    assert run("assign study new.csv --state state --time time --min-cell 5 --out safe") == 0
    assert not Path("safe/cases.csv").exists()


def test_a_new_cohort_joins_a_joint_typology():
    lives = ps.datasets.domains(1, n=50, periods=12)
    for name in ("d1", "d2"):
        lives.select("id", name, f"{name}_start").seq.to_wide().write_csv(f"{name}.csv")
    options = "--k 3 --permutations 0 --save-study study --out out"
    assert run(f"joint d1.csv d2.csv --periods 1:12 {options}") == 0
    assert run("assign study d2.csv d1.csv --periods 1:12 --out new") == 0
    expected = lives.seq.assign(ps.Study("study").table("lives"))
    assert pl.read_csv("new/cases.csv")["cluster"].to_list() == expected["cluster"].to_list()


def test_describing_measures_no_distance():
    options = "--periods m1:m12 --covariates people.parquet --by cohort --summarize siblings"
    assert run(f"describe work.csv {options} --out out") == 0
    times = pl.read_csv("out/tables/mean_time.csv")["mean"]
    assert sorted(times) == pytest.approx(sorted(CAREERS.seq.mean_time(by="cohort")["mean"]))
    assert ".om(" not in Path("out/analysis.py").read_text("utf-8")
    assert not Path("out/cases.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--covariates few.csv", "no row for id 3, 4"),
        ("--covariates twice.csv", "repeats"),
        ("--join inner", "--covariates"),
        ("--save-study out/study", "may not lie in"),
        ("--study-table mine", "--save-study"),
        ("--summarize id", "names people"),
        ("--min-cell 2", "--min-cell must be 3 or more"),
        ("--min-cell 100", "nothing can be shown"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(options, message, capsys):
    Path("few.csv").write_text("id,age\n1,30\n2,40\n")
    Path("twice.csv").write_text("id,age\n1,30\n1,40\n")
    assert run(f"cluster work.csv --periods m1:m12 --out out {options}") == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_the_code_is_as_a_person_would_write_it():
    assert run("cluster work.csv --periods m1:m12 --k 3 --method ward --costs 2 --out out") == 0
    code = Path("out/analysis.py").read_text("utf-8")
    assert 'data = ps.read("work.csv").seq.from_wide("m1:m12")\n' in code
    assert "lives = data.seq.om(costs=2).seq.ward(3).seq.name_clusters()\n" in code
    assert max(map(len, code.splitlines())) <= 88
