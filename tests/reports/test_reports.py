"""The reports, from Python and from the command line."""

import csv
import html
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.cli import main
from polars_seq.io.writing.spreadsheets import as_csv
from tests.support import SHARED, lives, needs_shared

CASES = Path(__file__).parents[1] / "cases"
AWKWARD = ["</script><script>alert(1)</script>", "a.b[0]", "=1+1", "o'neil", "东京"]
pytestmark = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_drawing(monkeypatch):
    """Most of a report's time goes into drawing, which other tests check."""
    monkeypatch.setattr("vl_convert.vegalite_to_svg", lambda spec: "<svg/>")
    monkeypatch.setattr("vl_convert.svg_to_png", lambda svg, ppi: b"")


@pytest.fixture
def careers():
    return ps.datasets.careers(90, periods=12, states=5, seed=4)


def cases_in(folder):
    return pl.read_csv(Path(folder) / "cases.csv")


def page_text(folder):
    return html.unescape((Path(folder) / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def awkward_report(tmp_path_factory):
    frame = ps.datasets.careers(120, periods=12, states=5, seed=2)
    relabelled = pl.col("work").list.eval(pl.element().to_physical().cat.to(pl.Enum(AWKWARD)))
    frame = frame.with_columns(
        relabelled,
        id=pl.format("=SUM({})", "id"),
        group=pl.col("cohort").cast(pl.String).replace(["early", "late"], AWKWARD[:2]),
    )
    folder = tmp_path_factory.mktemp("report")
    return folder, frame.seq.deviant_report(folder, k=2, formula="group")


def test_every_exhibit_is_a_file_and_labels_stay_text(awkward_report):
    folder, report = awkward_report
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert all(label in html.unescape(page) for label in AWKWARD)
    for exhibit in report.exhibits:
        is_table = isinstance(exhibit.content, pl.DataFrame)
        file = f"tables/{exhibit.name}.csv" if is_table else f"figures/{exhibit.name}.png"
        assert (folder / file).stat().st_size > 20
    for file in folder.rglob("*.csv"):
        with file.open(encoding="utf-8-sig", newline="") as text:
            assert not [cell for row in csv.reader(text) for cell in row if cell.startswith("=")]
    assert cases_in(folder)["id"][0] == "'=SUM(1)"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_draws_every_chart_offline(awkward_report, tmp_path):
    folder, report = awkward_report
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, "--enable-logging=stderr", "--dump-dom"]
    opened = subprocess.run(
        [*command, (folder / "report.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert "CONSOLE" not in opened.stderr
    charts = re.findall(r'<figure class="chart">(.*?)</figure>', opened.stdout, re.DOTALL)
    assert (
        len(charts)
        == sum(not isinstance(each.content, pl.DataFrame) for each in report.exhibits)
        >= 11
    )
    assert all("<svg" in chart and "role-mark" in chart for chart in charts)


def test_spreadsheet_text_stays_text():
    table = pl.DataFrame(
        {"=a": ["=1+1", "-5", "@x", " +y", None], "n": [-1.5, 2, 3, 4, 5], "l": [["=x"]] * 5},
        strict=False,
    )
    rows = list(csv.reader(as_csv(table).splitlines()))
    assert [row[0] for row in rows] == ["'=a", "'=1+1", "-5", "'@x", "' +y", ""]
    assert rows[1][1:] == ["-1.5", '["=x"]']


@pytest.mark.usefixtures("without_drawing")
class TestResults:
    def test_all_layouts_give_the_results_of_the_chain(self, careers):
        expected = careers.seq.weighted("id").seq.om(costs=1.5).seq.pam(3).seq.flag_deviant()
        careers.seq.to_wide().write_csv("wide.csv", separator=";")
        careers.seq.to_long().write_csv("long.csv")
        careers.seq.to_spells().write_parquet("spells.parquet")
        careers.seq.to_text(separator="|").drop(pl.selectors.list()).write_csv("text.csv")
        states = ",".join(careers["work"].dtype.inner.categories)
        layouts = {
            "wide.csv": "--periods 1:12",
            "long.csv": "--state state --time TIME",
            "spells.parquet": "--state state --start start --end end",
            "text.csv": "--text work_text --text-separator |",
        }
        for file, layout in layouts.items():
            options = f"--k 3 --weights id --costs 1,5 --out {file}.out --states"
            assert main(["deviants", file, *layout.split(), *options.split(), states]) == 0
            columns = ["id", "cluster", "deviant", "noise"]
            assert cases_in(f"{file}.out").select(columns).rows() == expected.select(columns).rows()

    def test_the_code_repeats_the_run_and_the_methods_state_the_settings(self, careers):
        careers.seq.to_wide().write_csv("o'neil.csv")
        careers.seq.costs().write_csv("costs.csv")
        options = (
            "--periods 2:11 --costs costs.csv --indel 1.25 --method ward --neighbors 4 --out out"
        )
        options += (
            " --mean-threshold p90 --formula cluster~cohort --reference cluster=2 --norm gmean"
        )
        assert main(["deviants", "o'neil.csv", *options.split()]) == 0
        runpy.run_path("out/analysis.py")
        assert cases_in("out-repeated").equals(cases_in("out"))
        stated = [
            "10 periods",
            "indel cost: 1.25",
            "gmean",
            "Ward",
            "4 neighbours",
            "percentile 90",
        ]
        stated += ["chosen among 2 to 15", "cluster = 2 ", "user's table"]
        assert [setting for setting in stated if setting not in page_text("out")] == []

    def test_a_users_columns_are_neither_replaced_nor_taken_for_results(self, careers, capsys):
        own = {"cluster": "region", "noise": "cohort", "seq": "siblings", "deviant": "id"}
        careers = careers.with_columns(seq_count=pl.col("id") % 3).seq.to_wide()
        careers.drop("seq_count").write_csv("plain.csv")
        careers.rename({old: new for new, old in own.items()}).write_csv("clashing.csv")
        for name, formula, person in [
            ("plain", "cohort+siblings+region", "id"),
            ("clashing", "noise+seq+own_cluster", "deviant"),
        ]:
            options = f"{name}.csv --periods 1:12 --formula {formula} --id {person} --out {name}"
            assert main(["deviants", *options.split()]) == 0
        assert "your column is called 'own_noise'" in capsys.readouterr().err
        assert cases_in("clashing").rename({"own_deviant": "id"}).equals(cases_in("plain"))
        plain, clashing = (
            pl.read_csv(f"{name}/tables/coefficients.csv") for name in ("plain", "clashing")
        )
        assert clashing["estimate"].equals(plain["estimate"])
        runpy.run_path("clashing/analysis.py")
        assert cases_in("clashing-repeated").equals(cases_in("clashing"))

    def test_the_findings_count_the_cases(self, careers):
        report = careers.seq.deviant_report("out", k=3)
        flags = report.cases.select("deviant", "far_from_cluster", "far_from_medoid", "noise")
        deviant, far, off_centre, noise = flags.sum().row(0)
        assert (
            f"{deviant} of 90 cases ({deviant / 90:.0%}) are deviant: {far} are far from their "
            f"cluster, {off_centre} far from its medoid and {noise} noise. A case can be "
            "several of these."
        ) in report.findings

    def test_a_joint_report_keeps_a_users_cluster(self):
        frame = ps.datasets.domains(1, n=40).with_columns(cluster=pl.col("id") % 2, own_cluster=7)
        options = {"sequences": ["d1", "d2"], "by": "cluster", "permutations": 0, "k": 3}
        report = frame.seq.joint_report("out", costs={"d1": "trate", "d2": 1.5}, **options)
        assert report.frame["own_own_cluster"].equals(frame["cluster"])
        assert pl.read_csv("out/tables/mantel_by_group.csv")["n"].to_list() == [20, 20]
        assert "and in d2_om, optimal matching (substitution cost: 1.5;" in report.methods

    def test_the_methods_state_how_the_file_was_read(self, careers):
        careers.seq.to_spells().write_csv("spells.csv")
        options = "--state state --start start --end end --trailing drop --last 9 --weights id"
        options += " --indel auto --null-values=-9"
        model = "--k 2 --formula siblings~cluster --out out"
        assert main(["deviants", "spells.csv", *options.split(), *model.split()]) == 0
        stated = [
            "read from spells.csv",
            "at the end dropped",
            "at the start kept",
            "weights in id",
        ]
        stated += ["as missing: '-9'", "the cost method's own"]
        stated += ["last period 9", "spells include their end", "linear model siblings~cluster"]
        assert [setting for setting in stated if setting not in page_text("out")] == []
        assert Path("out/figures/coefficients.svg").exists()

    def test_a_frames_own_distance_and_clusters_are_used(self, careers):
        frame = careers.seq.distance("ham").seq.linkage(3).drop("id")
        report = frame.lazy().seq.deviant_report("out", subtypes=2)
        assert report.cases["cluster"].equals(frame["cluster"])
        assert report.cases.columns[0] == "row"
        assert "own column 'work_ham'" in report.methods
        with pytest.raises(ps.SeqError, match="no effect"):
            frame.seq.deviant_report("other", distance="work_ham", costs=2)

    @pytest.mark.parametrize("method", ["clara", "ward_d", "complete"])
    def test_other_methods(self, careers, method):
        assert (
            careers.seq.deviant_report("out", k=4, method=method).cases["cluster"].n_unique() == 4
        )

    @pytest.mark.parametrize("rows", [["AB"] * 7, ["AB", "BB"], ["AB", "BB", "BA", None]])
    def test_tiny_data(self, rows):
        report = lives(*rows).seq.deviant_report("out")
        assert report.cases["cluster"].is_null().to_list() == [row is None for row in rows]
        assert any("no data" in note for note in report.notes) == (None in rows)

    def test_earlier_output_is_replaced_only_on_request(self, careers):
        careers.seq.deviant_report("out", k=2, formula="cohort")
        Path("out/tables/mine.csv").write_text("keep")
        with pytest.raises(ps.SeqError, match="overwrite=True"):
            careers.seq.deviant_report("out", k=3)
        with pytest.raises(ps.SeqError, match="distinct sequences"):
            careers.seq.deviant_report("out", k=300, overwrite=True)
        assert cases_in("out")["cluster"].max() == 2
        careers.seq.deviant_report("out", k=3, overwrite=True)
        assert not Path("out/tables/coefficients.csv").exists()
        assert Path("out/tables/mine.csv").read_text("utf-8") == "keep"

    def test_the_demo_never_overwrites(self, capsys):
        assert main(["demo", "--n", "150"]) == main(["demo", "--n", "200"]) == 0
        assert cases_in("polars-seq-demo").height == 150
        assert cases_in("polars-seq-demo-2").height == 200
        assert "are deviant" in capsys.readouterr().out

    def test_domains_in_separate_files_are_matched_by_id(self, capsys):
        work, family, other = (
            str(CASES / "domains_ids" / f"{name}.csv")
            for name in ("work", "family", "family_other_ids")
        )
        options = ["--periods", "t1:t3", "--costs", "2", "--k", "2", "--out", "out"]
        assert main(["joint", work, other, *options]) == 1
        assert re.search(r"p4.*p9.*--join inner", capsys.readouterr().err, re.DOTALL)
        assert main(["joint", work, family, *options]) == 0
        mantel = pl.read_csv("out/tables/mantel.csv")
        assert mantel.select("a", "b", "r").rows() == [("work_om", "family_om", pytest.approx(0.4))]
        runpy.run_path("out/analysis.py")
        assert cases_in("out-repeated").equals(cases_in("out"))

    def test_domains_in_one_file(self):
        frame = ps.datasets.domains(1, n=60).with_columns(half=pl.col("id") % 2)
        names = ["d1", "d2", "d3"]
        frame.select(
            "half", *(pl.col(name).cast(pl.List(pl.String)).list.join("-") for name in names)
        ).write_csv("all.csv")
        options = (
            "--text d1 --text d2 --text d3 --names a,b,c --k 5 --by half --domain-weights 1,1,2 "
            "--out out"
        )
        assert main(["joint", "all.csv", *options.split(), "--permutations", "9"]) == 0
        assert pl.read_csv("out/tables/mantel_by_group.csv").height == 6
        assert cases_in("out")["cluster"].n_unique() == 5

    def test_a_joint_report_uses_the_frames_own_distances(self):
        frame = ps.datasets.domains(1, n=40).seq.om(["d1", "d2"], costs=2)
        assert "own distance columns" in frame.seq.joint_report("out", permutations=0).methods
        with pytest.raises(ps.SeqError, match="two or more"):
            frame.seq.joint_report("other", sequences="d1")

    @needs_shared
    def test_the_real_files(self):
        mvad = ["deviants", str(SHARED / "data" / "mvad.csv"), "--periods", "Sep.93:Jun.99"]
        assert (
            main(
                [
                    *mvad,
                    "--k",
                    "4",
                    "--formula",
                    "male + gcse5eq * funemp + Grammar",
                    "--method",
                    "pam",
                    "--out",
                    "mvad",
                ]
            )
            == 0
        )
        wide = ps.read(mvad[1])
        chain = wide.seq.from_wide(wide.columns[16:]).seq.om().seq.pam(4).seq.flag_deviant()
        assert (
            cases_in("mvad").select("id", "cluster", "deviant").rows()
            == chain.select("id", "cluster", "deviant").rows()
        )
        pairfam = [
            str(SHARED / "data" / f"pairfam_{name}_by_month.csv") for name in ("activity", "family")
        ]
        assert main(["joint", *pairfam, "--periods", "1:264", "--out", "pairfam"]) == 0
        assert cases_in("pairfam").height == 1027


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("deviants absent.csv --periods t1:t4", "absent.csv"),
        ("deviants wide.csv --periods t1:t9", "'t9'"),
        ("deviants wide.csv", "laid out"),
        ("deviants wide.csv --periods t1:t4", "--missing state"),
        ("deviants wide.csv --periods t1:t4 --missing state --k 9", "distinct sequences"),
        ("deviants wide.csv --periods t1:t4 --missing state --k 0", "--k must be"),
        ("deviants wide.csv --periods t1:t4 --missing state --subtypes 0", "--subtypes must be"),
        ("deviants wide.csv --periods t1:t4 --every 2", "--every does not apply"),
        ("deviants wide.csv --periods t1:t4 --weights wait", "'wait'"),
        ("deviants wide.csv --periods t1:t4 --costs rates", "neither a file"),
        ("deviants wide.csv --periods t1:t4 --costs 1 --costs 2", "given 2 times"),
        ("deviants wide.csv --periods t1:t4 --formula age", "'age'"),
        ("deviants wide.csv --periods t1:t4 --formula wage~cluster", "'wage'"),
        ("deviants wide.csv --periods t1:t4 --reference a=2", "Give --formula too"),
        ("deviants wide.csv --periods t1:t4 --reference 2", "VARIABLE=LEVEL"),
        ("deviants wide.csv --periods t1:t4 --states A=a", "'B'"),
        ("deviants wide.csv --periods t1:t4 --memory-limit lots", "not a size"),
        ("deviants wide.csv --periods t1:t4 --out wide.csv", "not a folder"),
        ("deviants cases.csv --periods t1:t4 --out . --overwrite", "replace the input"),
        ("joint wide.csv --periods t1:t4", "several"),
        ("joint wide.csv wide.csv --periods t1:t4 --names a", "2 different names"),
    ],
)
def test_a_mistake_gives_a_short_message(arguments, message, capsys):
    for name in ("wide.csv", "cases.csv"):
        shutil.copy(CASES / "missing_and_empty" / "wide.csv", name)
    command, *rest = arguments.split()
    assert main([command, "--out", "out", *rest]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("polars-seq: error: ")
    assert message in error
    assert not Path("out").exists()


def test_messages_speak_in_the_commands_terms(capsys):
    wide = str(CASES / "states_awkward_names" / "wide.csv")
    options = "--periods t1:t3 --missing state --k 1 --mean-threshold 1 --subtypes 99 --out out"
    assert main(["deviants", wide, *options.split()]) == 1
    said = capsys.readouterr().err
    assert "--null-values=%,*,NA" in said
    assert "--subtypes 99, but" in said


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(MemoryError, 1, "lower --memory-limit"), (KeyboardInterrupt, 130, "Interrupted")],
)
def test_the_machines_failures_are_short_too(failure, status, message, monkeypatch, capsys):
    def fail(options):
        raise failure

    monkeypatch.setattr("polars_seq.cli.commands.demo", fail)
    assert main(["demo"]) == status
    assert message in capsys.readouterr().err


@pytest.mark.usefixtures("without_drawing")
def test_a_file_that_cannot_be_replaced_is_named(careers):
    Path("out/report.html/taken").mkdir(parents=True)
    with pytest.raises(ps.SeqError, match="cannot be written to out"):
        careers.seq.deviant_report("out", k=2, overwrite=True)


def test_sql_on_a_study(careers, capsys):
    ps.Study("study").save("careers", careers.seq.om())
    query = "select count(*) as n, '=1' as label from careers"
    assert main(["sql", "study", query]) == 0
    assert capsys.readouterr().out == "n,label\n90,'=1\n"
    assert main(["sql", "study", query, "--format", "table"]) == 0
    assert "90" in capsys.readouterr().out
    assert main(["sql", "study", "select nothing"]) == main(["sql", "absent", query]) == 1


def test_the_program_exits_without_a_traceback():
    done = subprocess.run(
        [sys.executable, "-m", "polars_seq", "deviants"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1


def test_findings_count_people_and_name_weighted_shares():
    careers = ps.datasets.careers(80, periods=24).with_columns(w=1 + pl.col("id") % 2 * 9)
    typed = careers.seq.weighted("w").seq.om().seq.distance("lcp").seq.pam(2, distance="work_lcp")
    report = typed.seq.deviant_report("weighted", subtypes=1)
    deviant = report.frame.filter("deviant")
    share = deviant["w"].sum() / careers["w"].sum()
    assert f"{deviant.height} of 80 cases ({share:.0%}, weighted) are deviant" in str(report)
    largest = report.frame.group_by("cluster").agg(pl.col("w").sum())["w"].max()
    assert f"({largest / careers['w'].sum():.0%})" in str(report)
    assert "own column 'work_lcp'" in report.methods
