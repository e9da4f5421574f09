"""The chart of the rates of transition between states."""

import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from PIL import ImageColor

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.describe.timelines import Missing
from polars_seq.describe.transitions import pair_counts
from polars_seq.measures.costs.rates import row_shares
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import SHADES, Figure, Tone, text_at, toned, white_on_dark
from polars_seq.plots.parts.index_panels import image_url
from polars_seq.plots.parts.panels import Facets, Order, state_palette

_MOST_STATES_WITH_FIGURES = 16
_MOST_STATES_AS_CELLS = 48
_SIDE = 480
_FIGURE_WIDTH = 20
_LEAST_ROW = 12
_STAYING = "#e6e6e6"


def transition_rates(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    lag: int = 1,
    changes_only: bool = False,
    missing: Missing = "skip",
    colors: Tone = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the transition rates, in percent, as a table shaded by rate.

    Staying is usually so likely that it would drown the rest, so the diagonal is grey. The
    parameters are those of `polars_seq.transition_rates` and `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.transition_rates(lag=6).save("rates.svg")
    """
    facets = Facets(frame, sequence, by, missing, per_row=per_row, order=order)
    labels = state_palette(facets.timelines, None, frame).labels
    rates = row_shares(
        pair_counts(
            facets.cases, facets.timelines, lag, by_period=False, changes_only=changes_only
        )[:, 0]
    )
    largest = float(rates[:, ~np.eye(len(labels), dtype=np.bool_)].max(initial=0)) or 1.0
    later = "To" if lag == 1 else f"To, {lag} periods later"
    if len(labels) > _MOST_STATES_AS_CELLS:
        chart = _picture(labels, later, _shade("Rate", largest))
        images = [_image(own / largest, is_grey=colors is not None) for own in rates]
        table = pl.DataFrame({"panel": range(len(rates)), "image": images}).with_columns(
            start=0, end=len(labels), rate=0
        )
    else:
        chart = rate_cells(labels, later, "Rate", largest)
        panel, origin, target = np.indices(rates.shape).reshape(3, -1)
        table = pl.DataFrame(
            {
                "panel": panel,
                "from_state": pl.Series(labels).gather(origin),
                "to_state": pl.Series(labels).gather(target),
                "rate": rates.ravel(),
                "stays": origin == target,
            }
        )
    return toned(facets.draw(chart, table, title), colors)


def _shade(legend: str, largest: float) -> alt.Color:
    scale = alt.Scale(domain=[0, largest], range=SHADES, interpolate="rgb", type="sqrt")
    return alt.Color("rate:Q", scale=scale).legend(title=legend, format="~%")


def rate_cells(
    labels: Sequence[str], later: str, legend: str, largest: float, least_written: float = 0
) -> Any:
    """Return a chart, without data, of the columns ``from_state, to_state, rate, stays``."""
    angle = -45 if max(map(len, labels)) > 4 or len(labels) > _MOST_STATES_WITH_FIGURES else 0
    base = alt.Chart().encode(
        x=alt.X("to_state:N")
        .scale(domain=labels)
        .axis(title=later, labelAngle=angle, domain=False),
        y=alt.Y("from_state:N").scale(domain=labels).axis(title="From", domain=False),
    )
    layers = [
        base.mark_rect(stroke="white").encode(
            color=alt.when("datum.stays")
            .then(alt.value(_STAYING))
            .otherwise(_shade(legend, largest)),
            tooltip=["from_state:N", "to_state:N", alt.Tooltip("rate:Q", format=".2%")],
        )
    ]
    side = _SIDE
    if len(labels) <= _MOST_STATES_WITH_FIGURES:
        side = 34 * len(labels)
        is_dark = f"!datum.stays && datum.rate > {0.35 * largest}"
        layers.append(
            base.transform_filter(f"datum.rate > {least_written}")
            .transform_calculate(
                percent="datum.rate < 0.0005 ? '<0.1' : format(100 * datum.rate, '.1f')"
            )
            .mark_text(fontSize=10)
            .encode(text="percent:N", color=white_on_dark(is_dark))
            .properties(description=layout_hints(needs_width=_FIGURE_WIDTH * len(labels)))
        )
    hints = layout_hints(least_height=min(_LEAST_ROW * len(labels), side))
    return alt.layer(*layers, width=side, height=side, description=hints)


def _picture(labels: tuple[str, ...], later: str, shade: alt.Color) -> Any:
    """Draw one image, since a rectangle for each pair of 500 states takes gigabytes."""
    step = math.ceil(len(labels) / 32)
    axis: dict[str, Any] = {
        "values": [position + 0.5 for position in range(0, len(labels), step)],
        "labelExpr": text_at(labels[::step], f"floor(datum.value / {step})"),
        "labelOverlap": True,
        "labelFlush": False,
        "grid": False,
    }
    scale: dict[str, Any] = {"domain": [0, len(labels)], "nice": False}
    image = alt.Chart(mark=alt.MarkDef("image", aspect=False, smooth=False, aria=False)).encode(
        x=alt.X("start:Q").scale(**scale).axis(title=later, labelAngle=-90, **axis),
        y=alt.Y("start:Q").scale(reverse=True, **scale).axis(title="From", **axis),
        x2="end:Q",
        y2="end:Q",
        url="image:N",
    )
    legend = alt.Chart().mark_square(size=0, opacity=1).encode(color=shade)
    hints = layout_hints(same_scale=True)
    return alt.layer(image, legend, width=_SIDE, height=_SIDE, description=hints)


def _image(relative_rates: Floats, *, is_grey: bool) -> str:
    """Shade the rates as the legend does: by their square root, between two colours."""
    light, dark, staying = (
        np.array(3 * [ImageColor.getcolor(color, "L")] if is_grey else ImageColor.getrgb(color))
        for color in (*SHADES, _STAYING)
    )
    pixels = light + np.sqrt(np.nan_to_num(relative_rates))[..., None] * (dark - light)
    pixels[np.diag_indices(len(pixels))] = staying
    return image_url(pixels.round().astype(np.uint8))
