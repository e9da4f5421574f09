"""What the charts of descriptions draw."""

import io
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image

import polars_seq as ps
from tests.support import lives

CHARTS = [
    "distribution",
    "entropy",
    "modal_states",
    "mean_time",
    "transition_rates",
    "frequent_sequences",
]
PANELS = lives("JJO", "EEJ", "OOO", "EJJ", "JJJ", "EOO", group=["10", "2", "1", "2", "10", "1"])


def drawn(chart):
    (rows,) = chart.to_dict()["datasets"].values()
    return pl.DataFrame(rows)


def saved(chart, format, **options):
    file = io.BytesIO() if format == "png" else io.StringIO()
    chart.save(file, format, **options)
    return file


@pytest.mark.parametrize("name", CHARTS)
def test_panels_are_in_natural_order_with_their_size_and_names_stay_text(name):
    column = "a.b[0] o'neil </script>"
    frame = PANELS.rename({"group": column}).with_columns(w=pl.Series([1, 1, 1, 2, 1, 1]))
    chart = getattr(frame.seq.weighted("w", kind="frequency").seq.plot, name)(by=column)
    page = saved(chart, "svg").getvalue()
    headings = re.findall(r">a\.b\[0\] o'neil &lt;/script&gt;: (\d+)<.*?>n = (\d+) ", page)
    assert headings == [("1", "2"), ("2", "3"), ("10", "2")]


def test_a_state_keeps_its_colour_where_it_is_absent():
    whole, second = (
        frame.seq.plot.distribution().to_dict()["vconcat"][0]["concat"][0]["encoding"]["color"]
        for frame in (PANELS, PANELS.filter(group="2"))
    )
    assert whole == second
    assert second["scale"]["domain"] == ["E", "J", "O"]


def test_the_distribution_is_stacked_without_seams_at_1440_periods():
    rng = np.random.default_rng(0)
    frame = lives(*("".join(rng.choice(list("ABC"), 1440, p=[0.6, 0.3, 0.1])) for _ in range(100)))
    chart = frame.seq.plot.distribution(colors=["#ff0000", "#800000", "#000000"])
    pixels = np.array(Image.open(saved(chart, "png", scale_factor=1)).convert("RGB"))
    rows, columns = np.nonzero((pixels == (255, 0, 0)).all(axis=2)[:, :500])
    plot = pixels[rows.max() - 250 : rows.max(), columns.min() + 1 : columns.max()]
    assert plot.shape[1] > 400
    assert plot[..., 1:].max() == 0  # No white shows through.
    assert plot[..., 0].mean() == pytest.approx(255 * (0.6 + 0.3 / 2) * 260 / 250, rel=0.02)


def test_the_charts_draw_the_summaries():
    second = PANELS.filter(group="2").seq
    steps = drawn(second.plot.distribution()).filter(state="J")
    assert steps["time", "share", "top"].rows() == [(0, 0, 0), (1, 0.5, 1), (2, 1, 1), (3, 1, 1)]
    modes = drawn(second.plot.modal_states()).filter(pl.col("top") > 0, pl.col("time") < 3)
    assert modes.sort("time")["state", "top"].rows() == [("E", 1), ("E", 0.5), ("J", 1)]
    assert drawn(second.plot.entropy())["entropy"].to_list() == pytest.approx([0, 0.6309298, 0])
    assert drawn(second.plot.mean_time())["mean"].to_list() == [1.5, 1.5, 0]
    rates = drawn(second.plot.transition_rates()).filter(from_state="E")
    assert rates["rate"].to_list() == pytest.approx([1 / 3, 2 / 3, 0])
    frequent = drawn(lives("A.B", "BBB", "A.B", "A.B").seq.plot.frequent_sequences())
    assert frequent["state", "start", "bottom", "top"].rows() == [
        ("A", 0, 0, 0.75),
        ("missing", 1, 0, 0.75),
        ("B", 2, 0, 0.75),
        ("B", 0, 0.75, 1),
    ]


def test_a_column_called_state_can_make_the_panels():
    chart = PANELS.rename({"group": "state"}).seq.plot.distribution(by="state")
    assert drawn(chart)["panel"].unique().sort().to_list() == [0, 1, 2]


def test_too_many_panels_or_none_are_refused():
    with pytest.raises(ps.SeqError, match="101 panels"):
        lives(*["AB"] * 101, id=range(101)).seq.plot.distribution(by="id")
    with pytest.raises(ps.SeqError, match="nothing to draw"):
        PANELS.clear().seq.plot.mean_time()
