"""Index plots, by the pixels that they draw and the files that they save."""

import base64
import io
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

import polars_seq as ps
from polars_seq.plots.parts.colors import PALETTE
from polars_seq.plots.parts.time_scale import time_encoding
from tests.support import lives

COLORS = {"A": "#ff0000", "B": "#0000ff", "C": "#00ff00"}
STATE_OF = {**{color: state for state, color in COLORS.items()}, "#dcdcdc": ".", "#ffffff": " "}


def panels(chart):
    """Each panel's specification, n, and lines of pixels as hexadecimal colours."""
    spec = chart.to_dict()
    for panel in spec["vconcat"][0]["concat"]:
        data = panel.get("data") or spec["vconcat"][0]["data"]
        (row,) = spec["datasets"][data["name"]]
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(row["image"].split(",")[1]))))
        yield panel, row["n"], [["#" + bytes(pixel).hex() for pixel in line] for line in pixels]


def drawn(lines):
    """The distinct lines from top to bottom, as text, with their shares of the height."""
    texts = ["".join(STATE_OF[color] for color in line) for line in lines]
    return {text: round(texts.count(text) / len(texts), 2) for text in dict.fromkeys(texts)}


def test_lines_are_sorted_and_as_tall_as_their_weight():
    frame = lives("BC", "A.B", "AAA", "CCC", w=[1, 3, 6, 0]).seq.weighted("w", kind="frequency")
    ((_, n, lines),) = panels(frame.seq.plot.index(colors=COLORS))
    assert list(drawn(lines).items()) == [("AAA", 0.6), ("A.B", 0.3), ("BC ", 0.1)]
    assert n == 10


@pytest.mark.parametrize(
    ("sort", "order"), [("end", ["BA", "CB", "AC"]), ("age", ["CB", "AC", "BA"])]
)
def test_other_orders(sort, order):
    frame = lives("AC", "BA", "CB", age=[30, None, 20])
    ((_, _, lines),) = panels(frame.seq.plot.index(sort=sort, colors=COLORS))
    assert list(drawn(lines)) == order


def test_a_late_start_is_drawn_late():
    wide = pl.DataFrame({"t1": ["A", None], "t2": ["B", "C"]})
    ((_, _, lines),) = panels(
        wide.seq.from_wide(["t1", "t2"], leading="drop").seq.plot.index(colors=COLORS)
    )
    assert list(drawn(lines)) == ["AB", " C"]


def test_panels_are_in_natural_order_with_fixed_colours_and_ids():
    ids = [f"p{i}" for i in range(1, 7)]
    frame = lives(
        "BBC", "AAB", "CCC", "ABB", "BBB", "ACC", id=ids, group=["10", "2", "1", "2", "10", "1"]
    )
    found = list(panels(frame.reverse().seq.plot.index(ids=True, by="group")))
    assert [panel["title"]["text"][0] for panel, _, _ in found] == [
        "group: 1",
        "group: 2",
        "group: 10",
    ]
    labels = [panel["encoding"]["y"]["axis"]["labelExpr"] for panel, _, _ in found]
    assert [json.loads(label[: label.index("]") + 1]) for label in labels] == [
        ["p6", "p3"], ["p2", "p4"], ["p5", "p1"]
    ]  # fmt: skip
    subset = frame.filter(group="2").seq.plot.index()
    assert next(panels(subset))[2][0] == found[1][2][0] == [PALETTE[0], PALETTE[0], PALETTE[1]]
    assert subset.to_dict()["vconcat"][1]["encoding"]["color"]["scale"]["domain"] == ["A", "B", "C"]


def test_a_real_study_names_nobody_unless_asked():
    careers = ps.datasets.careers(200, periods=12).with_columns(id=pl.format("secret{}", "id"))
    assert "secret" not in careers.seq.plot.index(by="career_type").to_json()
    assert "secret" in careers.seq.plot.index(by="career_type", ids=True).to_json()
    assert "secret" not in careers.seq.om().seq.plot.dendrogram(leaves=150).to_json()
    assert "secret" in careers.seq.om().seq.plot.dendrogram(leaves=150, ids=True).to_json()
    assert "secret" not in careers.head(8).seq.plot.index().to_json()
    assert "secret" not in careers.head(8).seq.om().seq.plot.dendrogram().to_json()


def test_large_panels_keep_pure_colours_in_true_proportions():
    careers = ps.datasets.careers(6000, periods=40).seq.om(store=False)
    ((_, n, lines),) = panels(careers.seq.plot.index())
    colors = np.array(lines)
    assert n == 6000
    assert set(colors.ravel()) <= set(PALETTE[:10])
    share = (careers["work"].explode() == "full-time").mean()
    assert (colors == PALETTE[1]).mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("kind", ["criteria", "severity"])
def test_flagged_panels_hold_the_flagged_cases(kind):
    careers = ps.datasets.careers(150, periods=20).seq.om().seq.pam(3).seq.flag_deviant()
    flags = [pl.col("far_from_cluster"), pl.col("far_from_medoid"), pl.col("noise")]
    bands = (
        flags if kind == "criteria" else [pl.sum_horizontal(flags) == count for count in (1, 2, 3)]
    )
    expected = [
        careers.filter(band, cluster=k).height
        for band in [~pl.col("deviant"), *bands]
        for k in (1, 2, 3)
    ]
    found = list(panels(careers.seq.plot.flagged_index(panels=kind)))
    assert [n for _, n, _ in found] == expected
    assert [panel["height"] for panel, _, _ in found[::3]] == [240, 80, 80, 80]


def test_files_need_no_option_and_keep_labels_as_text(tmp_path):
    awkward = ["</script><b>", "o'neil\"", "a.b[0]", "东京"]
    wide = pl.DataFrame(
        {"id": awkward, "</script>": awkward, "t'\"2": awkward[::-1], "a.b[0]": awkward}
    )
    chart = (
        wide.seq.from_wide(["</script>", "t'\"2"])
        .seq.plot.index(by="a.b[0]")
        .properties(title="Mine")
    )
    for suffix, start in {
        "svg": b"<svg",
        "html": b"<!DOC",
    }.items():
        chart.save(tmp_path / f"chart.{suffix}")
        assert (tmp_path / f"chart.{suffix}").read_bytes().lstrip().startswith(start)
    page = (tmp_path / "chart.html").read_text(encoding="utf-8")
    assert "</script><b>" not in page + chart.to_html()
    assert '<script type="text/javascript" src=' not in page
    assert (tmp_path / "chart.svg").read_text(encoding="utf-8").count(
        "&lt;/script&gt;&lt;b&gt;"
    ) >= 3
    assert list(lives("AB").seq.plot.index()._repr_mimebundle_()[0]) == ["image/png"]
    for path in ("chart.docx", "absent/chart.png"):
        with pytest.raises(ps.SeqError, match=r"cannot be saved|does not exist"):
            chart.save(tmp_path / path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": {"Z": "red"}}, "'Z'"),
        ({"colors": ["red"]}, "one colour for each"),
        ({"colors": ["red", "blurple"]}, "not a colour"),
        ({"sort": "size"}, "neither a column"),
        ({"sort": "tsp"}, "no distance column"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ps.SeqError, match=message):
        lives("AB").seq.plot.index(**options)


def test_the_flagged_plot_needs_flags():
    with pytest.raises(ps.SeqError, match="flag_deviant"):
        lives("AB", cluster=[1]).seq.plot.flagged_index()


def test_many_states_get_distinct_colours():
    chart = ps.datasets.careers(20, periods=10, states=40).seq.plot.index()
    assert len(set(chart.to_dict()["vconcat"][1]["encoding"]["color"]["scale"]["range"])) == 40


@pytest.mark.parametrize(
    ("labels", "ticks"),
    [
        (range(1, 241), ["36", "72", "108", "144", "180", "216"]),
        (range(1987, 2020), ["1990", "1995", "2000", "2005", "2010", "2015"]),
        (["only"], ["only"]),
    ],
)
def test_time_ticks_fall_on_round_labels_and_their_own_periods(labels, ticks):
    labels = list(map(str, labels))
    axis = time_encoding("time", labels, 260).to_dict()["axis"]
    assert json.loads(axis["labelExpr"].split("[floor")[0]) == labels
    assert [labels[int(value)] for value in axis["values"]] == ticks
