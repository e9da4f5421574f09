import re
import shutil
import subprocess
from html import unescape

import docx
import polars as pl
import pytest

import polars_seq as ps
from tests.support import lives

AWKWARD = [
    r"\input{x} 50% & $5_a^b #1 ~",
    "<script>alert(1)</script>",
    "[a] *b -- c|d",
    "(é) χ² ≥ 1",
    "{{ 7 * 7 }}",
]
PEOPLE = pl.DataFrame(
    {
        "g": [1, 1, 1, 2, 2, 2],
        "sex": ["f", "m", None, "f", "m", "m"],
        "age": [20.0, 30.0, 25.0, 41.0, 39.0, 44.0],
        "w": [3, 1, 1, 1, 1, 2],
    }
)


def cells_of(path):
    """Read a table back. A cell that spans several columns comes once."""
    if path.suffix == ".docx":
        rows = docx.Document(path).tables[0].rows
        return [[cell.text for cell in dict.fromkeys(row.cells)] for row in rows]
    rows = re.findall(r"<tr.*?</tr>", path.read_text(encoding="utf-8"), re.DOTALL)
    return [list(map(unescape, re.findall(r"<t[dh][^>]*>(.*?)</t", row))) for row in rows]


@pytest.fixture(params=[".docx", ".html"])
def path(request, tmp_path):
    return tmp_path / f"table{request.param}"


def test_table_1(path):
    table = PEOPLE.seq.weighted("w").seq.summary_table(["sex", "age"], by="g")
    table.lazy().seq.write_table(path, labels={"sex": "Sex", "sex=f": "Women", 2: "Two"})
    assert cells_of(path) == [
        ["", "All", "1", "Two"],
        ["Sex, n (%)"],
        ["Women", "2 (50.0)", "1 (75.0)", "1 (25.0)"],
        ["m", "3 (50.0)", "1 (25.0)", "2 (75.0)"],
        ["Missing, n", "1", "1", "0"],
        ["age, mean (SD)", "31.4 (11.0)", "23.0 (4.9)", "42.0 (2.6)"],
        ["N", "6", "3", "3"],
    ]


def test_models_stand_side_by_side(path):
    formulas = {"M1": "age ~ g", "M2": "age ~ sex"}
    models = {name: PEOPLE.seq.regression(formula) for name, formula in formulas.items()}
    ps.write_table(models, path, fit={"M1": PEOPLE.seq.fit_statistics("age ~ g")}, digits=1)
    rows = cells_of(path)
    assert rows[0] == ["", "M1", "M2"]
    assert rows[2:7] == [
        ["g", "16.3**", ""],
        ["", "(3.2)", ""],
        ["sex (ref. f)"],
        ["m", "", "7.2"],
        ["", "", "(9.4)"],
    ]
    assert rows[7][0] == "Intercept"
    assert rows[9] == ["N", "6", "5"]
    assert ["R²", "0.865", ""] in rows
    with pytest.raises(ps.SeqError, match="same frame and formula"):
        models["M2"].seq.write_table(path, fit=PEOPLE.seq.fit_statistics("age ~ g"), overwrite=True)


def test_odds_ratios_come_with_their_intervals_and_level(tmp_path):
    model = PEOPLE.seq.multinomial("g ~ sex", confidence=0.9)
    path = model.seq.write_table(tmp_path / "t.html", ratios=True, digits=2)
    # The log odds ratio is ln 2, and its variance 1 + 1 + 1 + 1/2.
    assert cells_of(path)[2:4] == [["m", "2.00"], ["", "[0.09, 43.40]"]]
    assert "Odds ratios, with 90% confidence" in path.read_text(encoding="utf-8")


def test_any_other_frame_is_written_row_for_row(path):
    frame = lives("AAB", None, year=[2020, None], n=[1200.0, 3.0], p_value=[1e-9, 0.5])
    frame = frame.drop("seq_start")
    frame.with_columns(tiny=pl.Series([-1.2e-5, -1e-12]), ok=True).seq.write_table(path)
    assert cells_of(path)[1:] == [
        ["A 2 → B 1", "2020", "1,200", "<0.001", "−0.000012", "yes"],
        ["–", "–", "3", "0.500", "0.000000", "yes"],
    ]


def test_text_stays_text(path):
    pl.DataFrame({AWKWARD[1]: AWKWARD}).seq.write_table(path, title=AWKWARD[1], notes=AWKWARD)
    assert cells_of(path) == [[text] for text in [AWKWARD[1], *AWKWARD]]
    assert b"<script" not in path.read_bytes()


def test_control_characters_become_spaces(tmp_path):
    path = pl.DataFrame({"a": ["x\0y\n\nz"]}).seq.write_table(tmp_path / "t.docx")
    assert cells_of(path)[1] == ["x y z"]


def test_latex_escapes_text(tmp_path):
    path = pl.DataFrame({"a": AWKWARD}).seq.write_table(tmp_path / "t.tex", title=AWKWARD[0])
    escaped = r"{\textbackslash}input\{x\} 50\% \& \$5\_a{\textasciicircum}b \#1"
    assert path.read_text(encoding="utf-8").count(escaped) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles(tmp_path):
    for name, times in {"short": 1, "long": 20}.items():
        frame = pl.DataFrame({" ".join(AWKWARD): AWKWARD * times})
        frame.seq.write_table(tmp_path / f"{name}.tex", title=AWKWARD[0], notes=AWKWARD)
    model = PEOPLE.seq.regression("age ~ sex")
    ps.write_table(dict.fromkeys(AWKWARD, model), tmp_path / "models.tex", intervals=True)
    (tmp_path / "article.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
        r"\begin{document}\input{short}\input{long}\input{models}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "article.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.parametrize(
    ("frame", "name", "options", "message"),
    [
        (PEOPLE, "t.pdf", {}, "must end in"),
        (PEOPLE, "old.tex", {"overwrite": False}, "exists"),
        (PEOPLE, "absent/t.tex", {}, "cannot be written"),
        (PEOPLE, "old.tex", {"ratios": True}, "apply to a model"),
        (PEOPLE, "old.tex", {"labels": {"Sex": "x"}}, "none of the names"),
        (PEOPLE.clear(), "old.tex", {}, "no rows"),
        ({"a": PEOPLE}, "old.tex", {}, "lacks 'term'"),
        ([PEOPLE], "old.tex", {}, "as a dict"),
        (pl.DataFrame({"a": range(100_001)}), "old.tex", {}, "too many to print"),
        (pl.DataFrame({str(i): [i] for i in range(64)}), "t.docx", {}, "Word allows 63"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(tmp_path, frame, name, options, message):
    (tmp_path / "old.tex").write_text("old")
    with pytest.raises(ps.SeqError, match=message):
        ps.write_table(frame, tmp_path / name, **{"overwrite": True, **options})
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


def test_a_filtered_summary_gives_no_wrong_total(tmp_path):
    table = PEOPLE.seq.summary_table("sex").filter(pl.col("level").ne_missing("m"))
    rows = cells_of(table.seq.write_table(tmp_path / "t.html"))
    assert rows[2:] == [["f", "2 (40.0)"], ["Missing, n", "1"]]


def test_the_people_of_a_stack_are_whole_where_every_imputation_agrees(tmp_path):
    people = pl.DataFrame({"sex": ["m"] * 429 + ["f"] * 471})
    stack = pl.concat(people.with_columns(seq_imputation=copy + 1) for copy in range(10))
    text = stack.seq.summary_table("sex").seq.write_table(tmp_path / "t.tex").read_text("utf-8")
    assert "429 (47.7)" in text
    assert "900.0" not in text


def test_a_row_of_means_has_separators_throughout_or_not_at_all(tmp_path):
    people = pl.DataFrame({"group": list("aabb"), "income": [9000, 11000, 1000, 5000]})
    path = people.seq.summary_table("income", by="group").seq.write_table(tmp_path / "t.html")
    assert "3,000.0 (2,828.4)" in path.read_text(encoding="utf-8")
