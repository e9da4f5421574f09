"""Files are read back for their size, resolution and labels; charts compose as Altair's do."""

import base64
import io
import json
import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import polars as pl
import pytest
from PIL import Image

import polars_seq as ps
from polars_seq.plots.parts.colors import palette_for
from tests.support import lives

SVG = "{http://www.w3.org/2000/svg}"
BUILT_INS = ["constructor", "__proto__", "toString", "hasOwnProperty"]


@pytest.fixture(scope="module")
def careers():
    frame = ps.datasets.careers(100, periods=24, states=9)
    return frame.with_columns(five=pl.col("id") % 5).seq.time_axis(start=18, title="Age")


def saved(chart, format="svg", **options):
    chart.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def texts(svg):
    """Each text that shows, with its lines joined."""
    found = ElementTree.fromstring(svg).iter(f"{SVG}text")
    return [" ".join(text.itertext()) for text in found if text.get("opacity") != "0"]


def images(svg):
    return list(ElementTree.fromstring(svg).iter(f"{SVG}image"))


@pytest.mark.parametrize(("width", "font_size", "n_across"), [(170, 8, 3), (85, 9, 2)])
def test_an_svg_has_its_width_its_text_size_and_all_its_labels(careers, width, font_size, n_across):
    chart = careers.seq.plot.index(by="five", title="Careers")
    svg = saved(chart, width=f"{width}mm", font_size=font_size, dpi=600)
    root = ElementTree.fromstring(svg)
    assert root.get("width") == f"{width}mm"
    page = float(root.get("viewBox").split()[2])
    points = width / 25.4 * 72 / page
    (size,) = {text.get("font-size") for text in root.iter(f"{SVG}text")}
    assert float(size.removesuffix("px")) * points == pytest.approx(font_size)
    states = careers.schema["work"].inner.categories
    assert {*states, "Age", "Careers", "five: 0", "five: 4"} <= set(texts(svg))
    panel = images(svg)[0]
    assert 0.8 * page < n_across * float(panel.get("width")) < page
    href = panel.get("{http://www.w3.org/1999/xlink}href")
    pixels = Image.open(io.BytesIO(base64.b64decode(href.split(",")[1]))).width
    assert pixels / (float(panel.get("width")) * points / 72) >= 600


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_picture_has_its_pixels_and_resolution_and_fills_the_page(careers, tmp_path, suffix):
    path = tmp_path / f"figure.{suffix}"
    careers.seq.plot.distribution().save(path, width="8.5cm", height="3in", dpi=300, font_size=8)
    with Image.open(path) as image:
        assert (image.size, image.mode) == ((1004, 900), "RGB")
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        rows, columns = np.nonzero(np.array(image.convert("L")) < 200)
    assert 0 < columns.min() < 25 < 975 < columns.max() < 1003
    assert 0 < rows.min() < 25 < 865 < rows.max() < 899


def test_a_pdf_has_its_width_and_embeds_its_fonts(careers):
    pdf = saved(careers.seq.plot.mean_time(), "pdf", width="170mm", dpi=600, font_size=8)
    box = re.search(rb"/MediaBox ?\[0 0 ([\d.]+)", pdf)
    assert float(box[1]) == pytest.approx(170 / 25.4 * 72, abs=0.01)
    assert b"/FontFile" in pdf


def test_a_table_of_panels_is_cut_into_blocks_that_name_their_rows(careers):
    flags = dict.fromkeys(["far_from_cluster", "far_from_medoid", "noise"], pl.col("id") < 20)
    svg = saved(careers.with_columns(**flags).seq.plot.flagged_index("five"), width="100mm")
    assert len(images(svg)) == 20
    assert texts(svg).count("(c) Noise") == 3


def height_in_mm(svg):
    return float(ElementTree.fromstring(svg).get("height").removesuffix("mm"))


def test_a_tall_chart_is_kept_within_a_page(careers):
    chart = careers.seq.om().seq.pam(5).seq.flag_deviant().seq.plot.flagged_index()
    svg = saved(chart, width="85mm", font_size=8)
    assert height_in_mm(svg) <= 230
    assert len(images(svg)) == 20


def test_rows_of_text_are_not_squeezed_to_fit_a_page(careers):
    svg = saved(careers.seq.plot.mean_time(by=["five", "region"]), width="85mm", font_size=8)
    assert height_in_mm(svg) > 230


def test_an_empty_title_leaves_none(careers):
    table = careers.seq.multinomial("cohort ~ region")
    assert "title" in table.seq.plot.coefficients().to_dict()
    assert "title" not in table.seq.plot.coefficients(title="").to_dict()


def test_per_row_holds_on_any_page_or_is_refused(careers):
    chart = careers.seq.plot.index(by="five", per_row=5)
    assert float(images(saved(chart, width="85mm", font_size=6))[0].get("width")) < 401 / 5
    with pytest.raises(ps.SeqError, match="do not fit that width"):
        saved(chart, width="30mm", font_size=10)


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("png", {"width": 170}, "with its unit"),
        ("png", {"widht": "170mm"}, "'widht' cannot be used"),
        ("png", {"dpi": 300, "ppi": 300}, "same setting"),
        ("png", {"dpi": 0}, "dpi"),
        ("svg", {"width": "85mm", "scale_factor": 2}, "scale_factor"),
        ("html", {"width": "85mm"}, "'width' cannot be used"),
        ("json", {"dpi": 300}, "'dpi' cannot be used"),
    ],
)
def test_no_argument_is_ignored(format, options, message):
    with pytest.raises(ps.SeqError, match=message):
        saved(lives("AB").seq.plot.index(), format, **options)


def test_charts_side_by_side_keep_their_own_data_and_colours():
    left = lives("AB").seq.plot.distribution(colors=["#110000", "#220000"])
    right = lives("XY").seq.plot.distribution(colors=["#000033", "#000044"])
    own = alt.Chart({"values": [{"a": 1}]}).mark_point().encode(x="a:Q")
    for both in (left | right, left.configure_axis(grid=False) & right & own):
        svg = saved(both, width="170mm", font_size=8).decode()
        assert re.findall(r'<path d="M0,[^>]* fill="(#\w+)"', svg) == [
            "#220000", "#110000", "#000044", "#000033"
        ]  # fmt: skip
    assert len(alt.hconcat(own, left, right).to_dict()["datasets"]) == 3


def test_sizes_and_axis_titles_can_be_set(careers):
    chart = careers.seq.plot.index()
    (panel,) = images(saved(chart.properties(width=200, height=90)))
    assert (panel.get("width"), panel.get("height")) == ("200", "90")
    assert images(saved(chart))[0].get("width") == "560"
    titled = chart.encode(y=alt.Y(title="People")).configure_axisX(title="Years")
    assert {"People", "Years"} <= set(texts(saved(titled))) - set(texts(saved(chart)))
    assert "usermeta" not in titled.to_dict()
    with pytest.raises(ps.SeqError, match="fields are fixed"):
        chart.encode(x="other:Q")


def test_a_font_that_is_absent_is_named_and_replaced():
    chart = lives("AB").seq.plot.index()
    with pytest.warns(ps.SeqWarning, match="'No Such Sans' is not installed"):
        picture = saved(chart.configure(font="No Such Sans"), "png", dpi=72)
    assert picture == saved(chart.configure(font="Liberation Sans"), "png", dpi=72)


def test_letters_that_no_font_has_are_named():
    chart = lives("AB").seq.plot.index(title="Łódź Ωж \U00016fe1")
    with pytest.warns(ps.SeqWarning, match="No installed font has '\U00016fe1', so"):
        saved(chart, "pdf")
    assert "Łódź Ωж \U00016fe1" in texts(saved(chart))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("mean_time", "distribution", "transition_rates", "index")),
        ("frequent_sequences", {}),
        ("silhouettes", {"cluster": "a"}),
        ("crosstab", {"rows": "a", "columns": "b"}),
        ("covariates", {"variables": "a", "by": "b"}),
        ("mds", {"by": "a"}),
    ],
)
def test_names_of_javascripts_built_ins_are_drawn_like_any_other(name, options):
    def marks(names):
        columns = {"t1": names * 2, "t2": names[::-1] + names}
        frame = pl.DataFrame(columns).seq.from_wide(["t1", "t2"], states=names).seq.om()
        frame = frame.with_columns(a=pl.col("seq").list.first(), b=pl.col("seq").list.last())
        svg = saved(getattr(frame.seq.plot, name)(**options))
        assert all(any(own in text for text in texts(svg)) for own in names)
        return svg.count(b"<path"), svg.count(b"<text")

    assert marks(BUILT_INS) == marks(["w", "x", "y", "z"])


def test_many_states_transitions_are_one_image():
    names = [f"s{number:03}" for number in range(500)]
    wide = pl.DataFrame({"t1": names, "t2": [*names[1:], names[0]]})
    chart = wide.seq.from_wide(["t1", "t2"]).seq.plot.transition_rates()
    ((row,),) = chart.to_dict()["datasets"].values()
    shades = np.array(Image.open(io.BytesIO(base64.b64decode(row["image"].split(",")[1]))))
    assert shades[..., 0].argmin(axis=1).tolist() == [*range(1, 500), 0]
    assert {"s000", "From", "Rate"} <= set(texts(saved(chart)))


def lightness(color):
    """CIE L* of a colour whose three parts are equal."""
    assert color[1:3] == color[3:5] == color[5:]
    return 116 * ((int(color[1:3], 16) / 255 + 0.055) / 1.055) ** 0.8 - 16


def test_grey_separates_nine_states_and_the_missing_one():
    levels = list(map(lightness, palette_for(list("ABCDEFGHI"), "grey", missing=True).colors))
    assert np.diff(sorted(levels)).min() > 8.5
    assert np.abs(np.diff(levels)).min() > 35


@pytest.mark.parametrize("name", ["index", "entropy", "transition_rates", "mean_time"])
def test_a_grey_chart_has_no_colour(careers, name):
    png = saved(getattr(careers.seq.plot, name)(colors="grey"), "png", dpi=40)
    assert np.ptp(np.array(Image.open(io.BytesIO(png))), axis=2).max() == 0


def test_related_states_share_a_ramp():
    colors = palette_for(list("ABCD"), {("A", "B", "C"): "blues", "D": "red"}).colors
    parts = np.array([list(bytes.fromhex(color[1:])) for color in colors])
    assert (np.diff(parts[:3].sum(axis=1)) < -100).all()
    assert parts.argmax(axis=1).tolist() == [2, 2, 2, 0]


@pytest.mark.parametrize("colors", [None, "grey", {"home": {"x": "black"}, "work": "reds"}])
def test_a_state_has_one_colour_in_every_chart(colors):
    frame = lives("AB", "BB", name="work").hstack(lives("xy", "yy", name="home"))
    plot = frame.seq.plot
    charts = [plot.joint_index(colors=colors), plot.distribution(["work", "home"], colors=colors)]
    charts += [draw("home", colors=colors) for draw in (plot.index, plot.mean_time)]
    pattern = r'"domain": \["x", "y"\], "range": (\[.*?\])'
    found = [re.search(pattern, json.dumps(chart.to_dict(validate=False)))[1] for chart in charts]
    assert len(set(found)) == 1


@pytest.mark.parametrize("name", ["index", "distribution", "representatives"])
def test_panels_follow_the_order_and_give_weighted_shares(name):
    frame = lives("AB", "BB", "BA", "AA", g=list("xxyz"), w=[1, 1, 5, 3])
    draw = getattr(frame.seq.weighted("w", kind="frequency").seq.om().seq.plot, name)

    def headings(order):
        text = json.dumps(draw(by="g", order=order).to_dict(validate=False))
        return re.findall(r"n = (\d) \((\d+)%\)", text)

    assert headings("size") == [("5", "50"), ("3", "30"), ("2", "20")]
    assert headings(["z"]) == [("3", "30"), ("2", "20"), ("5", "50")]
    with pytest.raises(ps.SeqError, match="order must be"):
        draw(by="g", order=["w"])


def test_entropy_is_drawn_over_the_distribution(careers):
    spec = careers.seq.plot.distribution(entropy=True).to_dict()
    (rows,) = spec["datasets"].values()
    drawn = [row["entropy"] for row in rows if row["state"] is None]
    assert drawn == pytest.approx(careers.seq.entropy_over_time()["entropy"].to_list())
