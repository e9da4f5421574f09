"""What the charts of a joint analysis draw, and the example that makes them all."""

import base64
import io
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageColor

import polars_seq as ps
from tests.support import SHARED, lives, needs_shared

EXAMPLE = Path(__file__).parents[2] / "examples" / "joint_domains.py"
AWKWARD = ["</script>", "a.b[0]", "o'neil 东京"]


def parts(spec, mark):
    """Every part of a specification with this mark, each with the data that it inherits."""
    datasets = spec.get("datasets", {})

    def walk(node, data):
        data = node.get("data", data)
        if node.get("mark", {}).get("type") == mark:
            yield node, data.get("values") or datasets[data["name"]]
        for key in ("vconcat", "hconcat", "concat", "layer"):
            for child in node.get(key, []):
                yield from walk(child, data)

    return list(walk(spec, None))


@pytest.fixture(scope="module")
def result():
    frame = ps.datasets.domains(6, n=60).select("d1", "d2", "d3")
    frame = frame.rename(dict(zip(frame.columns, AWKWARD, strict=True))).seq.time_axis(start=1)
    return frame.seq.joint_analysis(k=[2, 3], permutations=9)


def test_heat_maps_hold_their_tables(result):
    def cells(chart):
        ((_, values),) = parts(chart.to_dict(), "rect")
        return {(cell["row"], cell["column"]): cell["value"] for cell in values}

    pairs = result.mantel.select("a", "b", "r").rows()
    expected = {(a, b): r for a, b, r in pairs} | {(b, a): r for a, b, r in pairs}
    assert cells(result.mantel.seq.plot.mantel()) == expected
    ratios = result.dispersion.select("distance", pl.col("cluster").cast(str), "ratio").rows()
    assert cells(result.dispersion.seq.plot.dispersion()) == {(d, c): v for d, c, v in ratios}
    fit = cells(result.fit.seq.plot.joint_fit())
    assert list(fit.values()) == result.fit["r"].to_list()
    assert list(fit)[3] == ("all but </script>_om", "</script>_om")


def test_lines_and_bars_hold_their_tables(result):
    ((_, scree),) = parts(result.pca.seq.plot.scree().to_dict(), "line")
    assert [p["value"] for p in scree] == [
        *result.pca["eigenvalue"][::3],
        *result.pca["null_95"][::3],
    ]
    bars = parts(result.pca.seq.plot.loadings().to_dict(), "bar")
    assert [b["loading"] for _, own in bars for b in own] == result.pca["loading"][:6].to_list()
    lines = parts(result.partitions.seq.plot.joint_partitions().to_dict(), "line")
    assert [node["encoding"]["y"]["field"] for node, _ in lines] == [
        "ceiling", "pseudo_r2_sq", "silhouette"
    ] * 4  # fmt: skip
    drawn = [point["pseudo_r2_sq"] for _, own in lines[1::3] for point in own]
    assert drawn == result.partitions["pseudo_r2_sq"].to_list()


def test_subgroups_get_a_panel_each_and_labels_stay_text(result):
    table = result.frame.with_columns(sex=np.arange(60) % 2).seq.mantel(by="sex")
    chart = table.seq.plot.mantel()
    headings = [
        "".join(panel["title"]["text"]) for panel in chart.to_dict()["vconcat"][0]["concat"]
    ]
    assert headings == ["sex: 0", "sex: 1"]
    assert "</script>_om" not in chart.to_html()
    chart.save(svg := io.StringIO(), format="svg")
    assert "o'neil 东京_om" in svg.getvalue()


def test_another_table_is_refused(result):
    with pytest.raises(
        ps.SeqError, match=r"\.seq\.domain_pca\(\), but the frame lacks .*'eigenvalue'"
    ):
        result.mantel.seq.plot.scree()


def test_a_person_is_on_the_same_line_in_every_domain():
    work, home = (
        ["AAA", "BBB", "ABB", "AAB", "BAA", "BBA"],
        ["yxx", "xxx", "xyx", "yyy", "xxy", "yyx"],
    )
    frame = lives(*work, name="work", cluster=[1, 1, 1, 1, 2, 2]).hstack(lives(*home, name="home"))
    frame = frame.with_columns(unused="work").seq.om(["work", "home"], costs=2).seq.joint()
    spec = frame.seq.plot.joint_index(colors={"home": {"x": "black"}}).to_dict()
    legends = [node["encoding"]["color"] for node, _ in parts(spec, "square")]
    assert [legend["legend"]["title"] for legend in legends] == ["work", "home"]
    assert legends[1]["scale"]["range"][0] == "#000000"

    def lines(values, scale):
        state = dict(zip(map(ImageColor.getrgb, scale["range"]), scale["domain"], strict=True))
        image = Image.open(io.BytesIO(base64.b64decode(values[0]["image"].split(",")[1])))
        return ["".join(state[tuple(pixel)] for pixel in row) for row in np.array(image).tolist()]

    panels = [
        lines(own, legends[i // 2]["scale"]) for i, (_, own) in enumerate(parts(spec, "image"))
    ]
    people = list(zip(work, home, strict=True))
    first = list(dict.fromkeys(zip(panels[0], panels[2], strict=True)))
    assert sorted(first) == sorted(people[:4])
    assert set(zip(panels[1], panels[3], strict=True)) == set(people[4:])
    order = frame.head(4).seq.seriate("joint")["order"].arg_sort()
    assert first == [people[row] for row in order]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([], "d3, d4 and d5 form a block"),
        pytest.param(["activity", "family"], "1,027 people with both domains", marks=needs_shared),
    ],
)
def test_the_example(files, words, tmp_path, monkeypatch, capsys):
    paths = [str(SHARED / "data" / f"pairfam_{name}_by_month.csv") for name in files]
    monkeypatch.setattr(sys, "argv", ["joint_domains.py", *paths, "--out", str(tmp_path)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert words in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == 7
