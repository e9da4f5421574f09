"""The commands read what `read` reads, and their advice can be followed with their options."""

from pathlib import Path

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.cli import loading, main
from polars_seq.cli.arguments import build_parser

CASES = Path(__file__).parents[1] / "cases"
FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(files, options="", command="deviants"):
    """Return the command's frame, having checked that its script gives the same."""
    files = map(str, files if isinstance(files, list) else [files])
    script, _ = loading.load(
        build_parser().parse_args([command, *files, "--out", "r", *options.split()])
    )
    variables = {}
    exec(str(script), variables)
    assert variables["data"].equals(script.frames["data"])
    return variables["data"]


def test_codes_or_labels_in_options():
    path = CASES / "labelled_null_codes/work.dta"
    for options, second in {
        "--null-values=-9": ["school", "job", None],
        "--null-values=-9,2": ["school", None, None],
        "--null-values=-9 --states 1=S,2=J,3=H": ["S", "J", None],
        "--null-values=-9,-8 --no-labels": ["1", "2", None],
    }.items():
        frame = loaded(path, f"--periods s1:s3 {options}")
        assert frame["seq"][1].to_list() == second
        assert frame["id"].to_list() == [1, 2, 3, 4]
    larger = loaded(path.with_name("work40.dta"), "--periods s1:s6 --null-values=-9")
    assert len(larger.schema["seq"].inner.categories) == 3
    one_wave_bare = loaded(CASES / "cli_needs_labels_off/work.dta", "--periods s1:s3")
    assert one_wave_bare["seq"][0].to_list() == ["school", "school", "job"]


@pytest.mark.parametrize(
    ("text", "layout", "advice"),
    [
        ("1,1,2\n1,2,2\n", "--periods column_1:column_3", "--header-row 0"),
        ("id,s,t\n1,a,01/02/2024\n1,b,02/02/2024\n", "--state s --time t", "--no-day-first"),
        ("id,s\n1,a/1-b\n", "--text s", "--text-form states"),
    ],
)
@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
def test_advice_can_be_followed(text, layout, advice, capsys):
    Path("a.csv").write_text(text)
    assert main(["deviants", "a.csv", "--out", "r", *layout.split()]) == 1
    assert advice in capsys.readouterr().err
    assert loaded("a.csv", f"{layout} {advice}")["seq"].null_count() == 0


def test_periods_as_a_list():
    Path("a.csv").write_text("y00,y98,y99\nc,a,b\n")
    assert loaded("a.csv", "--periods y98,y99,y00")["seq"][0].to_list() == list("abc")


def test_a_varying_weight_is_named(capsys):
    options = ["--state", "state", "--time", "time", "--weights", "weight", "--out", "r"]
    assert main(["deviants", str(CASES / "varying_weight/panel.csv"), *options]) == 1
    assert "error: The weight 'weight' varies within a person" in capsys.readouterr().err


def test_files_that_hold_sequences_need_no_layout():
    assert loaded(FORMATS / "lives.rds").equals(ps.read(FORMATS / "lives.rds"))
    careers = ps.datasets.careers(5, periods=3)
    careers.write_parquet("a.parquet")
    assert loaded("a.parquet")["seq"].equals(careers["work"])


def test_two_domains_in_one_long_file():
    Path("a.csv").write_text("id,t,work,home\n1,1,a,x\n1,2,b,y\n")
    both = loaded("a.csv", "--state work --state home --time t", "joint")
    assert both["work", "home"].rows() == [(["a", "b"], ["x", "y"])]


def test_folders_globs_and_lists():
    long = pl.DataFrame({"id": [1, 2, 1, 2], "s": list("aabc"), "year": [1, 1, 2, 2]})
    for name in ("work", "home"):
        long.write_parquet(name, partition_by="year")
    layout = "--state s --time year"
    for files in ("work", "work/**/*.parquet", sorted(Path("work").rglob("*.parquet"))):
        assert loaded(files, layout)["seq"].to_list() == [["a", "b"], ["a", "c"]]
    both = loaded(["work/*/*.parquet", "home"], layout, "joint")
    assert both["work"].equals(both["home"])
