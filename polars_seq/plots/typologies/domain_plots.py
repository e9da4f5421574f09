"""Charts of the tables of a joint analysis."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.errors import whole_number
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import (
    INK,
    MUTED,
    Figure,
    Tone,
    chart_of,
    figure,
    levels_of,
    result_table,
    subheading,
    toned,
    white_on_dark,
)
from polars_seq.plots.parts.colors import PALETTE, Colors, Palette, is_grey, palette_for
from polars_seq.plots.parts.panels import grid, result_panels

_BLUE = "#0072b2"
_ORANGE = "#d55e00"
_PALE = "#f7f7f7"
_DASHES = [4, 3]


def mantel(frame: AnyFrame, *, colors: Tone = None, title: str | None = None) -> Figure:
    """Draw the table of `mantel` as a heat map of the correlations.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d2", "d3"])
    >>> lives.seq.mantel().seq.plot.mantel().save("mantel.png")
    """
    groups = _subgroups(frame, ["a", "b", "r"], "mantel")
    both_ways = {"row": pl.col("a").append(pl.col("b")), "column": pl.col("b").append(pl.col("a"))}
    cells = {**both_ways, "value": pl.col("r").append(pl.col("r"))}
    panels = [_heat_map(own.select(**cells), heading) for heading, own in groups]
    return _arranged(panels, title, colors)


def joint_fit(frame: AnyFrame, *, colors: Tone = None, title: str | None = None) -> Figure:
    """Draw the table of `joint_fit`: each domain's correlation with each run's joint distance.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d2", "d3"]).seq.joint()
    >>> lives.seq.joint_fit().seq.plot.joint_fit().save("fit.png")
    """
    groups = _subgroups(frame, ["without", "domain", "r"], "joint_fit")
    cells = {"row": _run_label(), "column": pl.col("domain"), "value": pl.col("r")}
    panels = [_heat_map(own.select(**cells), heading) for heading, own in groups]
    return _arranged(panels, title, colors)


def dispersion(frame: AnyFrame, *, colors: Tone = None, title: str | None = None) -> Figure:
    """Draw the ratios of `dispersion`: blue clusters are tight, and orange ones looser than all.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d3"]).seq.pam(3, distance="d1_om")
    >>> lives.seq.dispersion().seq.plot.dispersion().save("dispersion.png")
    """
    panels = []
    for heading, table in _subgroups(frame, ["cluster", "distance", "ratio"], "dispersion"):
        cells = table.select(row="distance", column="cluster", value="ratio")
        panels.append(_heat_map(cells, heading, "Dispersion ratio", (2, 1, 0), "Cluster"))
    return _arranged(panels, title, colors)


def scree(frame: AnyFrame, *, colors: Tone = None, title: str | None = None) -> Figure:
    """Draw the eigenvalues of `domain_pca` against 1 and, after a test, their 95% null quantiles.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d2", "d3"])
    >>> lives.seq.domain_pca().seq.plot.scree().save("scree.png")
    """
    panels = []
    for heading, table in _subgroups(frame, ["component", "eigenvalue"], "domain_pca"):
        series = {"eigenvalue": "Observed", "null_95": "95% limit by chance"}
        series = {column: label for column, label in series.items() if column in table.columns}
        components = table.unique("component", maintain_order=True)
        points = pl.concat(
            components.select("component", value=column, series=pl.lit(label))
            for column, label in series.items()
        )
        palette = Palette(tuple(series.values()), (_BLUE, PALETTE[5])[: len(series)])
        line = chart_of(points, mark=alt.MarkDef("line", point=True)).encode(
            x=alt.X("component:O", title="Component", axis={"labelAngle": 0}),
            y=alt.Y("value:Q", title="Eigenvalue"),
            color=palette.encoding("series", symbolType="circle"),
            tooltip=["component:O", "series:N", alt.Tooltip("value:Q", format=".3f")],
        )
        one = alt.Chart({"values": [{"value": 1}]}).encode(y="value:Q")
        rule = one.mark_rule(strokeDash=_DASHES, color=MUTED)
        panels.append(alt.layer(rule, line, width=280, height=200, title=subheading(heading)))
    return _arranged(panels, title, colors)


def loadings(
    frame: AnyFrame, *, components: int | None = None, colors: Tone = None, title: str | None = None
) -> Figure:
    """Draw each domain's loadings in `domain_pca`, with a panel for each component.

    Parameters
    ----------
    components
        How many to draw. By default those beyond chance or, without a test, those with an
        eigenvalue above 1; and at least two.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d2", "d3"])
    >>> lives.seq.domain_pca().seq.plot.loadings().save("loadings.png")
    """
    groups = _subgroups(frame, ["component", "eigenvalue", "domain", "loading"], "domain_pca")
    if components is None:
        is_tested = "p_value" in groups[0][1].columns
        counts = pl.col("p_value") <= 0.05 if is_tested else pl.col("eigenvalue") > 1
        above = [table.filter(counts)["component"] for _, table in groups]
        components = max([2, *pl.concat(above)])
    last = whole_number("components", components)
    by_sign = alt.when(alt.datum.loading < 0).then(alt.value(_ORANGE)).otherwise(alt.value(_BLUE))
    rows = []
    for heading, table in groups:
        names = levels_of(table["domain"])
        panels: list[alt.Chart] = []
        for own in table.filter(pl.col("component") <= last).partition_by("component"):
            bars = chart_of(own["domain", "loading"], width=190, height=alt.Step(24))
            bars = bars.mark_bar().encode(
                x=alt.X("loading:Q", title="Loading", scale={"domain": [-1, 1]}),
                y=alt.Y("domain:N", title=None, sort=names),
                color=by_sign,
                tooltip=["domain:N", alt.Tooltip("loading:Q", format=".3f")],
            )
            name = f"Component {own['component'][0]} (eigenvalue {own['eigenvalue'][0]:.2f})"
            panels.append(bars.properties(title=subheading(name)))
        rows.append(grid(panels, len(panels), share_rows=True, title=subheading(heading)))
    return toned(figure(*rows, title=title), colors)


def joint_partitions(frame: AnyFrame, *, colors: Colors = None, title: str | None = None) -> Figure:
    """Draw R² and the silhouette of `joint_partitions` by k, with a line for each distance.

    Each run gets a row of panels; filter on ``without`` to draw fewer. A dashed line is the
    domain's ceiling, the R² of its own partition.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=60).seq.om(["d1", "d3"]).seq.joint()
    >>> scores = lives.seq.joint_partitions(range(2, 8), without=[])
    >>> scores.seq.plot.joint_partitions().save("partitions.png")
    """
    needed = ["without", "distance", "pseudo_r2_sq", "silhouette", "k", "ceiling"]
    groups = _subgroups(frame, needed, "joint_partitions")
    names = levels_of(pl.concat([table["distance"] for _, table in groups]))
    palette = palette_for(names, colors, offset=int(is_grey(colors)))
    if colors is None and len(names) < len(PALETTE):  # Yellow lines are faint; the joint is last.
        palette = Palette(palette.labels, (*PALETTE[1 : len(names)], INK))
    r2: dict[str, Any] = {"title": "R² (dashed: ceiling)", "scale": {"domain": [0, 1]}}
    rows = []
    for heading, table in groups:
        for run in table.with_columns(run=_run_label()).partition_by("run"):
            lines = chart_of(run.select(needed[1:]), width=290, height=200).encode(
                x=alt.X("k:O", title="Number of clusters", axis={"labelAngle": 0}),
                color=palette.encoding("distance", "Scored on", symbolType="circle"),
                tooltip=["distance:N", "k:O", *(f"{name}:Q" for name in needed[2:4]), "ceiling:Q"],
            )
            ceilings = lines.mark_line(strokeDash=_DASHES, strokeWidth=1, opacity=0.7)
            solid = lines.mark_line(point=True)
            panels = (
                ceilings.encode(y=alt.Y("ceiling:Q", **r2))
                + solid.encode(y=alt.Y("pseudo_r2_sq:Q", **r2)),
                solid.encode(y=alt.Y("silhouette:Q", title="Average silhouette width")),
            )
            label = f"Clusters from {run['run'][0]}" + (f" ({heading})" if heading else "")
            rows.append(alt.hconcat(*panels, title=subheading(label)))
    return figure(*rows, title=title)


def _run_label() -> pl.Expr:
    without = pl.lit("all but ") + pl.col("without").cast(pl.String)
    return without.fill_null("all domains")


def _subgroups(
    frame: AnyFrame, needed: Sequence[str], method: str
) -> list[tuple[str | None, pl.DataFrame]]:
    return result_panels(result_table(frame, needed, method), needed)


def _arranged(panels: list[Any], title: str | None, colors: Tone) -> Figure:
    chart = figure(alt.ConcatChart(concat=panels, columns=3, spacing=24), title=title)
    return toned(chart, colors)


def _heat_map(
    cells: pl.DataFrame,
    heading: str | None,
    legend: str = "Correlation",
    ends: tuple[float, float, float] = (-1, 0, 1),
    across: str | None = None,
) -> Any:
    """Draw ``row, column, value`` with the values written in: `ends` are orange, pale and blue."""
    cells = cells.cast({"column": pl.String})
    rows = levels_of(cells["row"])
    columns = levels_of(cells["column"])
    if set(columns) == set(rows):  # A symmetric table has its diagonal in place.
        columns = rows
    bare: dict[str, Any] = {"domain": False, "ticks": False}
    angle = -35 if max(map(len, columns)) > 7 else 0
    base = chart_of(cells.drop_nulls()).encode(
        x=alt.X("column:N", title=across).scale(domain=columns).axis(labelAngle=angle, **bare),
        y=alt.Y("row:N", title=None).scale(domain=rows).axis(**bare),
    )
    values, colors = zip(*sorted(zip(ends, (_ORANGE, _PALE, _BLUE), strict=True)), strict=True)
    scale = alt.Scale(domain=values, range=colors, clamp=True, interpolate="lab")
    color = alt.Color("value:Q", title=legend, scale=scale, legend={"gradientLength": 110})
    tiles = base.mark_rect(stroke="white").encode(color=color)
    ink = white_on_dark(abs(alt.datum.value - ends[1]) > 0.7)
    numbers = base.mark_text(fontSize=11).encode(text=alt.Text("value:Q", format=".2f"), color=ink)
    numbers = numbers.properties(description=layout_hints(needs_width=27 * len(columns)))
    size = {"width": max(50 * len(columns), 280), "height": max(32 * len(rows), 130)}
    return alt.layer(tiles, numbers, title=subheading(heading), **size)
