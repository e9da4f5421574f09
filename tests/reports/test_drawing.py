"""Other processes draw a report's figures. The files are the same, and no process is left."""

import json

import psutil
import pytest

import polars_seq as ps
from polars_seq.reports import converter


@pytest.fixture
def careers():
    return ps.datasets.careers(40, periods=8)


@pytest.fixture
def laid_out_here(monkeypatch):
    charts = []
    lay_out = converter.lay_out

    def noted(specification):
        charts.append(specification)
        return lay_out(specification)

    monkeypatch.setattr(converter, "lay_out", noted)
    return charts


def figures(careers, folder, threads=2):
    before = set(psutil.Process().children())
    try:
        with ps.Config(threads=threads):
            careers.seq.describe_report(folder, by="cohort")
    finally:
        assert set(psutil.Process().children()) <= before
    return {path.name: path.read_bytes() for path in (folder / "figures").glob("*.png")}


def test_the_pictures_are_those_of_one_process(careers, tmp_path, laid_out_here):
    ahead = figures(careers, tmp_path / "ahead")
    assert not laid_out_here
    assert ahead == figures(careers, tmp_path / "here", threads=1)
    assert len(ahead) == len(laid_out_here) == 2


@pytest.mark.parametrize(
    "program", ["raise SystemExit(1)", "print('Welcome')", "import sys; sys.stdin.readline()"]
)
def test_what_a_failed_process_leaves_is_drawn_here(program, careers, tmp_path, monkeypatch):
    expected = figures(careers, tmp_path / "here", threads=1)
    (tmp_path / "program.py").write_text(program)
    monkeypatch.setattr(converter, "__file__", str(tmp_path / "program.py"))
    assert figures(careers, tmp_path / "failed") == expected


def test_other_scripts_are_drawn_where_fonts_can_be_registered(careers, tmp_path, laid_out_here):
    figures(careers.seq.recode({"school": "школа"}), tmp_path)
    assert len(laid_out_here) == 2


def test_nine_clusters_do_not_stand_in_one_row(tmp_path, specifications):
    with ps.Config(threads=1):
        ps.datasets.careers(90, periods=12).seq.deviant_report(tmp_path, k=9)
    table, _ = json.loads((tmp_path / "figures" / "flagged.svg").read_text("utf-8"))["vconcat"]
    assert [block["columns"] for block in table["vconcat"]] == [5, 4]


def test_a_refusal_leaves_no_process(careers, tmp_path):
    with pytest.raises(ps.SeqError, match="cohort"):
        figures(careers.drop("cohort"), tmp_path)
