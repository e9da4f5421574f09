"""Ids and rare cells are planted, and every file is searched for them."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.cli import main
from polars_seq.disclosure.cells import hidden_cells, rounded_down
from polars_seq.disclosure.tables import coarse_curves
from tests.support import lives

pytestmark = [
    pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning"),
    pytest.mark.usefixtures("specifications"),
]
HIDDEN = "(hidden)"
SMALL = r"(?<![\d.,])[1-9]"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planted(n=400):
    """Careers in which three people have a rare state, two a rare region, and two no data."""
    careers = ps.datasets.careers(n, periods=12, states=4, seed=3).seq.to_wide(prefix="m")
    row = pl.int_range(pl.len())
    months = pl.col("^m\\d+$").cast(pl.String)
    return careers.with_columns(
        pl.when(row >= 3).then(pl.when(row < n - 2).then(months)).otherwise(pl.lit("PRISON")),
        id=pl.format("SECRET{}", "id"),
        region=pl.when(row.is_in([7, 8]))
        .then(pl.lit("ISLET"))
        .otherwise(pl.col("region").cast(pl.String)),
        income=pl.when(row != 20).then(row * 7 % 101 + 0.5),
    )


def texts_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.name: path.read_text("utf-8-sig") for path in files}


def is_small(values):
    return any(0.01 < value < 9.99 for value in values if value is not None)


def check_chart(specification):
    """Turn a distribution's embedded shares back into people, by the n of each panel."""
    text = json.dumps(specification)
    sizes = [int(n.replace(",", "")) for n in re.findall(r"n = ([\d,]+)", text)]
    assert sizes
    assert not is_small(sizes)
    rows = [row for data in specification["datasets"].values() for row in data if "share" in row]
    assert rows
    assert not is_small(row["share"] * sizes[row["panel"]] for row in rows)


def check_folder(folder):
    texts = texts_in(folder)
    assert "cases.csv" not in texts
    for name, text in texts.items():
        assert not re.search("SECRET|PRISON|ISLET|data:image", text), name
        assert not re.search(rf"{SMALL} (further )?(person|people|rows?|cases?|sequences?)\b", text)
        assert not re.search(rf"n = {SMALL}(?![\d,])", text), name
        if re.fullmatch(r"(clusters|distribution)(_\d)?\.svg", name):
            check_chart(json.loads(text))
    for path in Path(folder).glob("tables/*.csv"):
        table = pl.read_csv(path, infer_schema_length=None)
        for name in {"n", "count", "weight", "n_missing"} & set(table.columns):
            assert not is_small(table[name]), path
        if "statistic" in table.columns:
            counts = table.filter(pl.col("statistic").is_in(["n", "missing"]))
            assert not is_small(counts["value"].cast(pl.Float64)), path


def test_by_default_only_the_file_of_cases_names_anybody(capsys):
    spells = planted(40).head(38).seq.from_wide("m1:m12").seq.to_spells()
    spells = spells.with_columns(pl.col("start", "end").cast(pl.String).cast(pl.Int64))
    empty = spells.head(1).with_columns(start=777, end=777)
    spells = pl.concat([spells.with_columns(pl.col("end") + 1), empty], how="vertical_relaxed")
    spells.with_row_index("wage").write_csv("spells.csv")
    options = "--state state --start start --end end --closed left --last 12 --k 2 --out out"
    assert main(["deviants", "spells.csv", *options.split()]) == 0
    assert "SECRET" in capsys.readouterr().err
    texts = texts_in("out")
    assert [name for name, text in texts.items() if "SECRET" in text] == ["cases.csv"]
    assert "varying within a person: &#39;wage&#39;" in texts["report.html"]


def test_a_warning_is_kept_off_the_page_unless_it_is_marked_public(monkeypatch):
    from polars_seq.core.errors import warn
    from polars_seq.reports import wording

    monkeypatch.setattr(wording, "about_weights", lambda frame: warn("id SECRET1") or "")
    report = lives("AB", "BB").seq.cluster_report("out")
    assert "id SECRET1" in report.notes
    assert "SECRET" not in texts_in("out")["report.html"]
    assert "not repeated here" in texts_in("out")["report.html"]


def test_a_killed_run_leaves_nothing_hidden(monkeypatch):
    seen = []
    replace = Path.replace

    def draw(svg, ppi):
        seen.extend(Path().rglob("*"))
        return b""

    def move(path, target):
        assert not list(Path().rglob(".*"))
        return replace(path, target)

    monkeypatch.setattr("vl_convert.svg_to_png", draw)
    monkeypatch.setattr(Path, "replace", move)
    lives("AB", "BB").seq.cluster_report("out")
    assert not seen
    monkeypatch.setattr(Path, "replace", replace)
    Path("out/cases.csv.unfinished").write_text("SECRET1")
    with ps.Config(min_cell=10):
        lives(*["AB"] * 20).seq.cluster_report("out", overwrite=True)
    assert not list(Path("out").glob("cases*"))


@pytest.mark.parametrize("formula", ["region+income", "cohort+income"])
def test_the_report_on_deviant_cases(formula, capsys):
    planted().write_csv("wide.csv")
    options = f"--periods m1:m12 --k 3 --formula {formula} --min-cell 10 --out out"
    assert main(["deviants", "wide.csv", *options.split()]) == 0
    check_folder("out")
    said = capsys.readouterr().out
    assert "398 sequences" in said
    assert ("regression is not shown" in said) == ("region" in formula)
    sizes = dict(pl.read_csv("out/tables/clusters.csv").select("group", "n").rows())
    assert sum(sizes.values()) == 398
    # Nothing is left over when the cells that are shown are taken from their total.
    states = pl.read_csv("out/tables/clusters_states.csv")
    for cluster, _, total in states.group_by("cluster", "period").agg(pl.sum("count")).rows():
        assert total == sizes[cluster]
    assert HIDDEN in states["state"]
    assert "ps.Config(min_cell=10)" in Path("out/analysis.py").read_text("utf-8")


def test_a_small_cluster_is_merged_and_no_medoid_names_one():
    frame = planted().seq.from_wide("m1:m12").seq.om().seq.pam(3)
    own = pl.when(pl.int_range(pl.len()) < 3).then(4).otherwise("cluster")
    frame = frame.with_columns(cluster=own).seq.name_clusters()
    assert "4 PRISON" in frame["cluster"]
    with ps.Config(min_cell=10):
        frame.seq.deviant_report("out", formula="cohort")
        frame.seq.describe_report("described", by="cluster", summarize=["region", "income"])
    for folder in ("out", "described"):
        check_folder(folder)
    assert pl.read_csv("out/tables/clusters.csv")["group"].str.slice(0, 1).to_list() == [*"12("]


def test_names_come_from_the_commonest_states_and_differ():
    rows = ["WWSSSW"] * 15 + ["WWSSSS"] * 14 + ["WSSSSS"] * 30 + ["WWWPPP"] * 3 + ["WWWWWW"] * 2
    frame = lives(*rows, cluster=[1] * 29 + [2] * 30 + [3] * 5).seq.om()
    frame = pl.concat([frame, frame.head(40).with_columns(cluster=pl.lit(4, pl.Int64))])
    by_medoid = frame.seq.name_clusters()
    assert "3 W > P" in by_medoid["cluster"]
    with ps.Config(min_cell=10):
        names = frame.seq.name_clusters()["cluster"].dtype.categories.to_list()
        assert by_medoid.seq.name_clusters()["cluster"].dtype.categories.to_list() == names
        assert " > " not in by_medoid.seq.plot.distribution(by="cluster").to_json()
        report = frame.seq.cluster_report("out")
        assert names[1] in report.frame.seq.plot.distribution(by="cluster").to_json()
    assert names == ["1", "2 mostly W > S (83% S)", "3", "4 mostly W > S (62% S)"]
    assert report.frame["cluster"].dtype.categories.to_list() == names


def test_the_joint_report():
    frame = ps.datasets.domains(1, n=150, periods=12).with_columns(
        d2=pl.when(pl.col("id") > 2).then("d2"),
        place=pl.when(pl.col("id") > 8).then(pl.lit("town")).otherwise(pl.lit("ISLET")),
        id=pl.format("SECRET{}", "id"),
    )
    with ps.Config(min_cell=10):
        report = frame.seq.joint_report("out", k=4, by="place", permutations=19)
    check_folder("out")
    assert "Fewer than 10 rows without every domain" in str(report)
    assert "subgroups are not shown" in str(report)


def pinned(show, n_cells, least):
    """Yield the counts on which all the lines agree that look the same to a reader."""
    most = 7 * least
    lines = np.array(list(itertools.product(range(most + 1), repeat=n_cells)), dtype=float)
    lines = lines[(lines.sum(axis=1) >= least) & (lines.sum(axis=1) <= most)]
    with ps.Config(min_cell=least):
        shown_lines = show(lines)
    alike = {}
    for line, shown in zip(lines, shown_lines, strict=True):
        assert not [n for n in [*shown, line.sum() - shown.sum()] if 0 < n < least]
        alike.setdefault((*shown, line.sum()), []).append(line)
    for candidates in map(np.array, alike.values()):
        yield candidates[0][np.ptp(candidates, axis=0) == 0], candidates


def test_no_small_count_can_be_worked_out_from_a_line():
    for known, candidates in pinned(lambda lines: lines * ~hidden_cells(lines), 4, 4):
        assert not [n for n in known if 0 < n < 4], candidates


@pytest.mark.parametrize(("n_states", "least"), [(2, 10), (3, 5), (4, 3), (4, 4)])
def test_no_two_periods_give_a_small_difference(n_states, least):
    for known, candidates in pinned(rounded_down, n_states, least):
        assert not [n for n in known if n % least and n != candidates[0].sum()], candidates


@pytest.mark.parametrize("weighted", ["no", "counts", "fractions", "stack"])
def test_three_deaths_do_not_follow_from_a_report(weighted):
    rows, counts = ["WWW", "SWS", "DDD", "WDD"], [300, 41, 120, 3]
    frame = lives(*np.repeat(rows, counts).tolist())
    if weighted == "stack":
        frame = pl.concat(frame.with_columns(seq_imputation=number) for number in (1, 2, 3))
    elif weighted != "no":
        counts = np.add(counts, 0.25 * (weighted == "fractions"))
        frame = lives(*rows, w=counts).seq.weighted("w", kind="frequency")
    with ps.Config(min_cell=10):
        (data,) = frame.seq.plot.distribution().to_dict()["datasets"].values()
    # A fraction of a person may be hidden too.
    people = {np.ceil(round(row["share"] * np.sum(counts), 1)) for row in data}
    assert {n for n in people if n > 20} == {40, 120, 290, 330}


def test_people_are_counted_whatever_their_weights_and_gaps():
    rows = ["AAA", "ABB", "CCB", "AA"]
    counts = [30, 12, 2, 3]
    repeated = lives(*np.repeat(rows, counts).tolist(), w=[1] * 42 + [500] * 5)
    frames = {
        "repeated": repeated,
        "sampled": repeated.seq.weighted("w"),
        "counted": lives(*rows, w=counts).seq.weighted("w", kind="frequency"),
    }
    shown = {}
    for name, frame in frames.items():
        with ps.Config(min_cell=10):
            frame.seq.describe_report(name)
        shown[name] = pl.read_csv(f"{name}/tables/distribution_states.csv")
    assert shown["repeated"].select("period", "state", "count").rows() == [
        (1, "A", 30), (1, HIDDEN, 17),
        (2, "A", 20), (2, "B", 10), (2, HIDDEN, 17),
        (3, "A", 20), (3, "B", 10), (3, HIDDEN, 17),
    ]  # fmt: skip
    assert shown["counted"].equals(shown["repeated"])
    assert shown["sampled"]["state"].equals(shown["repeated"]["state"])


def test_a_state_that_domains_share_masks_nothing():
    work = ["A"] * 40 + ["B"] * 3 + ["D"] * 12
    frame = lives(*work).with_columns(home=lives(*["X"] * 43, *["D"] * 12)["seq"])
    frame = frame.seq.time_axis(start=1)
    with ps.Config(min_cell=10):
        frame.seq.describe_report("out")
        chart = frame.seq.plot.distribution(["seq", "home"], colors={"seq": ["red"] * 3})
    assert '"B"' not in chart.to_json()
    shown = pl.read_csv("out/tables/distribution_states_1.csv").select("state", "count").rows()
    assert shown == [("A", 30), ("D", 10), (HIDDEN, 15)]


def test_charts_are_made_safe_or_refused():
    frame = planted().seq.from_wide("m1:m12").seq.om().seq.pam(3).seq.flag_deviant()
    allowed = {"distribution", "mean_time", "modal_states"}
    with ps.Config(min_cell=10):
        for name in allowed:
            chart = getattr(frame.lazy().seq.plot, name)(by="region", colors={"PRISON": "red"})
            assert not re.search("PRISON|ISLET", chart.to_json())
        with pytest.raises(ps.SeqError, match=r"distribution\(entropy=...\) is refused"):
            frame.seq.plot.distribution(entropy=True)
        check_chart(ps.plots.distribution(frame, by="region").to_dict())
        for name in set(ps.plots.__all__) - allowed - {"survival"}:
            with pytest.raises(ps.SeqError, match=f"{name}.*min_cell=10"):
                getattr(ps.plots, name)(frame)
        with pytest.raises(ps.SeqError, match=r"plot.index\(\) is refused"):
            frame.seq.plot.index()
        with pytest.raises(ps.SeqError, match=r"plot.crosstab\(\) is refused"):
            frame.seq.plot.crosstab("region")
        with ps.Config(min_cell=0):
            assert "PRISON" in frame.seq.plot.index().to_json()


def test_only_known_tables_without_small_cells_are_written():
    frame = planted().with_columns(cluster=pl.int_range(pl.len()) % 2)
    with ps.Config(min_cell=10):
        for table in (
            frame.seq.crosstab("cohort"),
            frame.seq.summary_table("cohort", by="cluster"),
        ):
            assert table.seq.write_table("a.tex", overwrite=True).exists()
        for table in (
            frame,
            frame.seq.crosstab("region"),
            frame.seq.crosstab("region", wide=True),
            frame.seq.summary_table("income"),
            frame.with_columns(ill=(pl.col("region") == "ISLET") * 1).seq.summary_table("ill"),
            frame.seq.regression("siblings ~ income"),
        ):
            with pytest.raises(ps.SeqError, match=r"write_table\(\) of this table is refused"):
                ps.write_table({"Model": table}, "b.tex")


def test_survival_curves_step_by_many_people_at_round_times():
    generator = np.random.default_rng(0)
    people = pl.DataFrame(
        {
            "cluster": [1] * 300 + [2] * 200 + [3] * 4,
            "time": generator.exponential(40, 504),
            "died": generator.random(504) < 0.6,
        }
    )
    curves = people.seq.survival("time", event="died", landmark=0).curves
    with ps.Config(min_cell=10):
        coarse = coarse_curves(curves)
        chart = curves.seq.plot.survival().to_json()
        with pytest.raises(ps.SeqError, match="at_risk"):
            curves.seq.plot.survival(at_risk=True)
    assert "At risk" not in chart
    assert not any(f"{time:.6f}"[:-1] in chart for time in people["time"])
    assert set(coarse["cluster"]) == {1, 2}
    for (cluster,), steps in coarse.group_by("cluster"):
        own = people.filter(cluster=cluster)
        start = 0
        for end, at_risk, events, censored, estimate in steps[:, 1:6].rows():
            during = own.filter(pl.col("time").is_between(start, end, closed="right"))
            assert at_risk == (own["time"] > start).sum()
            assert (events, censored) == (during["died"].sum(), (~during["died"]).sum())
            assert not is_small([events, censored, at_risk - events - censored])
            exact = curves.filter(pl.col("time") <= end, cluster=cluster)["estimate"][-1]
            assert estimate == pytest.approx(exact, abs=0.001)
            start = end


def test_safe_names_are_replaced_when_clusters_are_named_again():
    clustered = ps.datasets.careers(200, periods=12).seq.om().seq.pam(3)
    with ps.Config(min_cell=5):
        safe = clustered.seq.name_clusters()
    with ps.Config(min_cell=0):
        assert safe.seq.name_clusters()["cluster"].equals(clustered.seq.name_clusters()["cluster"])
