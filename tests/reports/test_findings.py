"""What the report on deviant cases concludes, on data where the truth is known."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from benchmarks.calibration import generators
from polars_seq.reports.deviants.regression import _about_changes

pytestmark = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")


@pytest.fixture(autouse=True)
def without_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("polars_seq.reports.deviants.report.write_report", lambda *_: None)


def tables_of(report):
    return {e.name: e.content for e in report.exhibits if isinstance(e.content, pl.DataFrame)}


def test_noise_has_no_types_but_gets_a_summary():
    codes = generators.independent(np.random.default_rng(0), 100, periods=12)
    report = generators.frame_of(work=codes).seq.deviant_report("out")
    assert report.choice.beats_null is False
    assert report.frame["cluster"].n_unique() == report.choice.k
    assert "no evidence of types" in str(report)
    assert "only a summary" in str(report)
    assert "one Markov chain" in str(report)


def test_planted_types_deviant_cases_and_effects_are_found():
    generator = np.random.default_rng(0)
    codes, labels = generators.types(generator, 300, 3)
    codes[:20] = generators.independent(generator, 20)
    x = generator.normal(labels / 2)
    g = generator.choice(["u", "v"], 300)
    x[:20] += np.where(g[:20] == "v", 6, -6)
    frame = generators.frame_of(work=codes, x=x, g=g)
    report = frame.seq.deviant_report("out", k=3, formula="x ~ cluster + g")
    assert report.choice.beats_null
    assert "more than chance explains" in str(report)
    is_outlier = report.frame["deviant_kind"] == "outlier"
    assert is_outlier[:20].all()
    assert f"{is_outlier.sum()} are outlying" in str(report)
    assert "summary" not in str(report)
    tables = tables_of(report)
    means = tables["summary_table"].filter(variable="x", statistic="mean")["value"]
    by_cluster = report.frame.group_by("cluster").agg(pl.col("x").mean()).sort("cluster")["x"]
    assert means.to_list() == pytest.approx([x.mean(), *by_cluster])
    assert "g=v (from" in str(report)
    assert "rests on the deviant cases" in str(report)
    assert tables["finer_partitions"]["k"].max() == report.frame["subtype"].n_unique()


def test_a_dominant_sequence_is_named_and_own_clusters_are_recognised():
    codes, _ = generators.types(np.random.default_rng(0), 200, 2, periods=18, sd=2)
    codes[:160] = 0
    frame = generators.frame_of(work=codes).seq.distance("lcs").seq.pam(3)
    report = frame.seq.deviant_report("out")
    assert "exact copies of their cluster's medoid" in str(report)
    assert not report.frame.seq.medoids()["deviant"].any()
    assert (report.choice.k, report.choice.method) == (3, "pam")
    assert "longest common subsequence" in report.methods
    assert "exactly those of partitioning around medoids" in report.methods
    by_the_letter = frame.seq.deviant_report("out", baseline="all")
    assert "exact copies" not in str(by_the_letter)
    assert by_the_letter.frame["deviant"].sum() > report.frame["deviant"].sum()


def test_a_given_matrix_gets_no_simulation():
    careers = ps.datasets.careers(60, periods=12)
    frame = careers.seq.with_matrix(careers.seq.om().seq.matrix())
    report = frame.seq.deviant_report("out", k=2)
    assert report.choice.beats_null is None
    assert "was not tested" in str(report)
    assert "is not known" in str(report)


def test_a_lost_estimate_is_no_change_of_sign():
    table = pl.DataFrame(
        {
            "sample": ["all"] * 3 + ["without_deviant"] * 3,
            "outcome": 2,
            "term": list("abcabc"),
            "estimate": [0.1, 0.1, 0.1, -0.1, None, None],
            "std_error": 1.0,
            "p_value": [0.9, 0.9, 0.9, 0.9, None, None],
        }
    )
    words = _about_changes(table.seq.coefficient_changes())
    assert "One coefficient changes sign." in words
    assert "2 coefficients cannot be estimated" in words


def test_the_order_of_the_states_changes_no_cluster_and_separation_is_noted_once():
    codes, labels = generators.types(np.random.default_rng(0), 90, 3, periods=12, sd=1.5)
    frame = generators.frame_of(work=codes, x=labels == 0)
    backwards = pl.col("work").cast(pl.List(pl.String)).cast(pl.List(pl.Enum(list("DCBA"))))
    one = frame.seq.deviant_report("out", formula="x")
    other = frame.with_columns(backwards).seq.deviant_report("out")
    assert one.frame["cluster"].equals(other.frame["cluster"])
    assert 'ties="labels"' in other.code
    assert sum("separation" in note for note in one.notes) == 1


def test_a_cluster_of_mostly_deviant_cases_is_named():
    generator = np.random.default_rng(0)
    codes, labels = generators.types(generator, 200, 2)
    codes[:30] = generators.independent(generator, 30)
    cluster = np.where(np.arange(200) < 30, "rest", labels.astype(str))
    frame = generators.frame_of(work=codes, cluster=cluster).seq.om()
    assert "most members are deviant: “rest” (100%)." in str(frame.seq.deviant_report("out"))
    assert "most members" not in str(frame[30:].seq.deviant_report("out"))
