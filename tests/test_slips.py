"""What a newcomer is likely to type either works, or gets an error that names the remedy."""

import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps
from polars_seq.cli import main
from polars_seq.cli.arguments import build_parser
from polars_seq.cli.loading import load


@pytest.fixture(scope="module")
def careers():
    return ps.datasets.careers(120, periods=12).seq.om().seq.pam(3)


@pytest.mark.parametrize(
    "call",
    [
        lambda frame: ps.from_wide(frame, cs.all()),
        lambda frame: ps.from_wide(frame, "t1:t2"),
        lambda frame: ps.joint_partitions(frame, 2),
        lambda frame: ps.pam(frame, 2),
        lambda frame: ps.joint_analysis(frame),
        ps.compare_partitions,
        ps.joint_fit,
        ps.matrix,
        ps.ward_tree,
    ],
)
def test_a_pandas_frame(call):
    with pytest.raises(ps.SeqError, match=r"not pandas\.DataFrame\. Convert it with ps\.read"):
        call(pd.DataFrame({"t1": ["a"], "t2": ["b"]}))


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda c: c.filter(id=-1).seq.pam(2, name="k"), "no rows.*filter"),
        (lambda c: c.lazy().filter(id=-1).seq.pam(2, name="k"), "no rows.*filter"),
        (lambda c: c.drop("cluster").seq.flag_deviant(), r"call pam\(\)"),
        (lambda c: c.seq.flag_deviant().seq.flag_deviant(), "another prefix="),
        (lambda c: c.seq.plot.index("cluster"), "by='cluster'"),
        (lambda c: c.seq.from_wide(range(1, 3), name="x"), "by name, never by position"),
        (lambda c: c.seq.weighted(c["siblings"]), r"not a Series.*with_columns\(\)"),
        (lambda c: c.seq.from_wide(["region"], name="x", states=["N", "S"]), "a mapping"),
    ],
)
def test_the_error_names_the_remedy(careers, slip, remedy):
    with pytest.raises(ps.SeqError, match=remedy):
        slip(careers)


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda c: c.seq.turbulence, r"as df.with_columns\(pl.col\('seq'\).seq.turbulence"),
        (lambda c: c.seq.entropy, r"as df.seq.plot.entropy\(\) or df.with_columns"),
        (lambda c: c.seq.plot.pam, r"as df.seq.pam\(\)"),
        (lambda c: pl.col("work").seq.om, r"as df.seq.om\(\)"),
        (lambda c: c.seq.alphabet, "inner.categories"),
    ],
)
def test_a_name_in_the_wrong_namespace(careers, slip, remedy):
    with pytest.raises(AttributeError, match=remedy):
        slip(careers)


def test_a_range_of_period_columns():
    wide = pl.DataFrame({"t1": "a", "t10": "d", "sex": "f", "t2": "b", "t3": "c", "t1:t2": "z"})
    assert wide.seq.from_wide("t2:t10")["seq"].to_list() == [["b", "c", "d"]]
    assert wide.seq.from_wide("t1:t2")["seq"].to_list() == [["z"]]


def test_a_named_cluster_is_still_known_by_its_number(careers):
    named = careers.seq.name_clusters()
    plain, found = (
        frame.seq.multinomial("cluster ~ siblings", reference={"cluster": 2})
        for frame in (careers, named)
    )
    assert found["estimate"].to_list() == pytest.approx(plain["estimate"].to_list())
    twice = careers.seq.name_clusters(["1 job", "2 jobs", "2 spells"])
    with pytest.raises(ps.SeqError, match="reference gives 2"):
        twice.seq.multinomial("cluster ~ siblings", reference={"cluster": 2})


def test_findings_name_a_domain_by_its_sequences_unless_that_is_ambiguous():
    lives = ps.datasets.domains(1, n=60, periods=12).seq.om(["d1", "d2"])
    lives = lives.seq.distance("lcs", sequence="d1").seq.om("d3", name="housing")
    result = lives.seq.joint_analysis(k=3, permutations=0)
    assert "d1_om, d2, d1_lcs and housing form a block" in str(result)
    assert result.blocks == [["d1_om", "d2_om", "d1_lcs", "housing"]]


def test_the_command_takes_states_by_priority(tmp_path, capsys):

    file = tmp_path / "spells.csv"
    file.write_text("id,state,from,to\n1,job,1,3\n1,school,2,4\n")
    command = ["deviants", str(file), "--state", "state", "--start", "from", "--end", "to"]
    command += ["--out", str(tmp_path / "out"), "--overlap"]
    for rule, n_job in {"job,school": 3, "school": 1, "earlier_start": 3}.items():
        script, _ = load(build_parser().parse_args([*command, rule]))
        expected = ["job"] * n_job + ["school"] * (4 - n_job)
        assert script.frames["data"]["seq"].to_list() == [expected]
    assert main([*command, "later"]) == 1
    assert "'later_start'" in capsys.readouterr().err


def test_a_long_heading_of_coefficients_breaks_between_the_outcomes(careers, tmp_path):
    named = careers.seq.name_clusters(["1 training > employment", "2 FE > employment", "3 HE"])
    named.seq.multinomial("cluster ~ siblings").seq.plot.coefficients().save(tmp_path / "a.svg")
    assert ">vs 1 training &gt; employment<" in (tmp_path / "a.svg").read_text(encoding="utf-8")
