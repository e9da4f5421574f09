"""What `impute` draws, and what it leaves alone."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from benchmarks.calibration import generators
from benchmarks.suites.imputation import blanked, brier_score
from polars_seq.cli import main
from polars_seq.sequences.reshape.grids import grid_of
from tests.support import SHARED, lives, needs_shared

GAP = generators.MISSING


def drawn(stack, shape, name="life"):
    return grid_of(stack, name, shape[1])[0].reshape(-1, *shape)


def share_right(codes, holes, m=3, covariates=(), **columns):
    frame = generators.frame_of(life=np.where(holes, GAP, codes), **columns)
    found = drawn(frame.seq.impute(m, covariates=covariates), codes.shape)
    return (found[:, holes] == codes[holes]).mean()


@pytest.mark.parametrize("seed", range(4))
def test_gaps_are_filled_and_nothing_else_changes(seed):
    generator = np.random.default_rng(seed)
    codes = generators.chain(generator, 60, periods=15, stay=0.8)
    codes[generator.random(codes.shape) < 0.2 * (seed + 1)] = GAP
    codes[0] = GAP
    frame = generators.frame_of(life=codes, x=generator.normal(size=60))
    stack = frame.seq.impute(3, covariates="x", seed=seed)
    assert stack["seq_imputation"].to_list() == [1] * 60 + [2] * 60 + [3] * 60
    assert stack.select("id", "x").equals(pl.concat([frame.select("id", "x")] * 3))
    found = drawn(stack, codes.shape)
    assert (found[:, codes != GAP] == codes[codes != GAP]).all()
    assert ((found < 4).all(axis=(0, 2)) == (codes != GAP).any(axis=1)).all()
    assert (found[0] != found[1]).any()
    with ps.Config(threads=1):
        again = frame.reverse().seq.impute(3, covariates="x", seed=seed)
    assert again.sort("seq_imputation", "id").equals(stack)


def test_a_bridge_has_the_probabilities_of_the_chain():
    moves = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]])
    generator = np.random.default_rng(0)
    codes = np.zeros((9000, 4), dtype=np.int64)
    for period in range(1, 4):
        limits = moves.cumsum(axis=1)[codes[:, period - 1]]
        codes[:, period] = (generator.random((9000, 1)) > limits).sum(axis=1)
    codes[:1000] = [0, GAP, GAP, 2]
    found = drawn(generators.frame_of(life=codes).seq.impute(10), codes.shape)[:, :1000]
    for a, b in itertools.product(range(3), repeat=2):
        exact = moves[0, a] * moves[a, b] * moves[b, 2] / np.linalg.matrix_power(moves, 3)[0, 2]
        share = ((found[..., 1] == a) & (found[..., 2] == b)).mean()
        assert share == pytest.approx(exact, abs=0.025)


def test_it_learns_from_the_spell_the_covariates_and_the_other_domains():
    generator = np.random.default_rng(1)
    holes = (np.arange(400) % 3 == 0)[:, None] & (np.arange(30) >= 20)
    cycles = (np.arange(30) + generator.integers(12, size=(400, 1))) // 6 % 2
    assert share_right(cycles, holes) > 0.85

    group = generator.integers(2, size=400)
    by_group = (np.arange(30) >= 22) * (1 + group[:, None])
    assert share_right(by_group, holes, group=group) < 0.7
    assert share_right(by_group, holes, covariates="group", group=group) > 0.93

    noise = generators.chain(generator, 400, periods=30, stay=0.8)
    assert share_right(noise, holes) < 0.5
    assert share_right(noise, holes, other=noise) > 0.9


@pytest.mark.parametrize("kind", ["sampling", "frequency"])
def test_weights_enter_the_model(kind):
    frame = lives(*["AB"] * 100, *["AC"] * 100, *["A."] * 100, w=[9] * 100 + [1] * 200)
    stack = frame.seq.weighted("w", kind=kind).seq.impute(10).filter(pl.col("id") > 200)
    assert (stack["seq"].list.last() == "B").mean() == pytest.approx(0.9, abs=0.05)


def test_parameters_are_drawn_anew():
    stack = lives(*["AB"] * 10, *["AC"] * 10, *["A."] * 500).seq.impute(60)
    shares = stack.group_by("seq_imputation").agg((pl.col("seq").list.last() == "B").mean())
    # A posterior of Beta(10, 10) has an SD of 0.11; with fixed parameters it would be 0.02.
    assert 0.07 < shares["seq"].std() < 0.15


def test_rules_are_honoured():
    frame = lives(*["ABCC", "AABC", "ABBA"] * 3, "A..C", "C...", "..CC", "A.CC", "AB.A")
    stack = frame.seq.impute(50, forbidden=[("A", "C")], absorbing={"seq": ["C"]})
    moves = {pair for row in stack["seq"] for pair in itertools.pairwise(row)}
    assert not moves & {("A", "C"), ("C", "A"), ("C", "B")}
    with pytest.raises(ps.SeqError, match="no allowed transitions"):
        lives("AACC", "C..A").seq.impute(absorbing="C")
    with pytest.warns(ps.SeqWarning, match="1 observed transition"):
        lives("AACC", "CA..").seq.impute(absorbing="C")


def test_short_sequences_are_extended_only_on_request():
    frame = lives("AABB", "A.B", "AB")
    assert frame.seq.impute(1)["seq"].list.len().to_list() == [4, 3, 2]
    assert frame.seq.impute(1, extend=True)["seq"].list.len().to_list() == [4, 4, 4]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (lives("A.B", "B.A"), {}, "two periods in a row"),
        (lives("AB.", "ABA", id=[1, 1]), {}, "nulls or repeats"),
        (lives("AB.", seq_imputation=[1]), {}, "Impute the frame that"),
        (lives("AB."), {"absorbing": "Z"}, "the states are"),
        (lives("AB."), {"forbidden": ("A", "B")}, "a list such as"),
        (lives("AB."), {"covariates": "sex"}, "no column 'sex'"),
    ],
)
def test_bad_input_is_refused(frame, options, cause):
    with pytest.raises(ps.SeqError, match=cause):
        frame.seq.impute(**options)


@needs_shared
@pytest.mark.parametrize(("mask", "noise"), [("inner", 0.002), ("attrition", 0)])
def test_the_brier_score_reaches_that_of_seqimpute(mask, noise):
    cases = json.loads((SHARED / "further" / f"imputation_{mask}.json").read_text("utf-8"))
    whole = ps.read(SHARED / "data" / "mvad.csv").seq.from_wide(cases[0]["columns"], name="work")
    frame = blanked(whole, mask)
    score = brier_score(whole, frame, frame.seq.impute(200))
    assert score < min(case["expected"]["brier"] for case in cases) + noise


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize(
    ("missing", "said"),
    [("impute", "imputed 10 times"), ("observed", "clusters"), ("state", "follow missingness")],
)
def test_the_command_takes_each_route(missing, said, tmp_path, capsys):
    generator = np.random.default_rng(2)
    codes, _ = generators.types(generator, 90, 2, periods=12)
    codes[:30, 4:] = GAP
    frame = generators.frame_of(life=codes, x=generator.integers(2, size=90))
    frame.seq.to_wide().write_csv(tmp_path / "panel.csv")
    first, *_, last = frame.seq.to_wide().drop("id", "x").columns
    arguments = [
        "deviants",
        str(tmp_path / "panel.csv"),
        "--periods",
        f"{first}:{last}",
        "--k",
        "3",
    ]
    assert not main(
        [*arguments, "--missing", missing, "--formula", "x", "--out", str(tmp_path / "r")]
    )
    assert said in capsys.readouterr().out
    assert pl.read_csv(tmp_path / "r" / "cases.csv").height == 90
    is_pooled = "estimates = stack" in (tmp_path / "r" / "analysis.py").read_text("utf-8")
    assert is_pooled == (missing == "impute")


def test_the_joint_report_imputes_every_domain(tmp_path):
    codes = generators.chain(np.random.default_rng(3), 60, periods=10, stay=0.8)
    codes[:20, 6:] = GAP
    frame = generators.frame_of(a=codes, b=codes[::-1].copy())
    report = frame.seq.joint_report(tmp_path / "r", missing="impute", k=2, permutations=19)
    assert report.frame["b"].explode().null_count() == 0
    assert "imputed 10 times" in report.findings[-1]
    assert report.cases.height == report.frame.height == 60
    pooled = frame.seq.impute(10).seq.om(["a", "b"]).seq.mantel(permutations=19)
    shown = pl.read_csv(tmp_path / "r" / "tables" / "mantel.csv")
    for name in ("r", "p_value", "n"):
        assert shown[name][0] == pytest.approx(pooled[name][0], rel=1e-4)
    repeated = {"data": frame, "ps": ps, "pl": pl}
    exec(report.code.partition("# The whole report")[0], repeated)
    assert repeated["result"].findings == report.findings[:-1]


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize(("report", "least"), [(ps.cluster_report, None), (ps.deviant_report, 5)])
def test_other_reports_cluster_the_stack(report, least, tmp_path):
    codes, _ = generators.types(np.random.default_rng(4), 90, 2, periods=12)
    codes[:30, 6:] = GAP
    with ps.Config(**({"min_cell": least} if least else {})):
        found = report(generators.frame_of(life=codes), tmp_path / "r", missing="impute", k=2)
    assert "stack = stack.seq.pam" in found.code or "stack = stack.seq.ward" in found.code
    assert ("of the people are in the same cluster" in str(found)) == (least is None)
