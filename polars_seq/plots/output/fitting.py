"""Drawing a chart at an exact size. Only Vega knows what text takes, so we draw and correct."""

import re
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import vl_convert

from polars_seq.core.errors import SeqError
from polars_seq.plots.output import layout
from polars_seq.plots.output.look import finished
from polars_seq.plots.output.specs import (
    Spec,
    copied,
    encodings,
    hint,
    layers,
    merged,
    nodes,
    panels,
    settings,
)

TEXT_PIXELS = 10
"""The size of text that the charts' rows and gaps are made for."""
_PADDING = 2
_GAP = 14
_USUAL_AXIS = 45
_GOOD_WIDTH = 88
_LEAST_SIDE = 24
_FLATTEST = 0.55
_MOST_ROUNDS = 7
_TOLERANCE = 2
_ROOT = re.compile(r'<svg [^>]*?width="([\d.]+)" height="([\d.]+)"[^>]*>')
_ORIGIN = re.compile(r'transform="translate\(([-\d.]+),')


@dataclass(frozen=True)
class Drawing:
    """The content of an SVG, and its size in pixels."""

    content: str
    width: float
    height: float

    def svg(self, width: str, height: str) -> str:
        """Return a file that shows the drawing at a size."""
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'version="1.1" class="marks" width="{width}" height="{height}" '
            f'viewBox="0 0 {self.width:.10g} {self.height:.10g}">{self.content}'
        )

    def on_page(self, width: float, height: float) -> "Drawing":
        """Extend the drawing and its background, which is its first element."""
        size = f'<rect width="{width:.10g}" height="{height:.10g}"'
        return Drawing(
            re.sub(r'^<rect width="\S+" height="\S+"', size, self.content), width, height
        )


def draw(spec: Spec) -> Drawing:
    """Draw a chart as it is laid out."""
    svg = vl_convert.vegalite_to_svg(finished(copied(spec)))
    root = _ROOT.match(svg)
    assert root is not None
    return Drawing(svg[root.end() :], float(root[1]), float(root[2]))


def with_one_text_size(spec: Spec) -> Spec:
    """Set all text in `TEXT_PIXELS`. Headings still stand out, by their weight."""
    guide = {"labelFontSize": 0, "titleFontSize": 0}
    sizes: Spec = dict.fromkeys(("axis", "legend", "header"), guide)
    sizes |= {"title": {"fontSize": 0, "subtitleFontSize": 0}, "text": {"fontSize": 0}}
    result = merged(spec, {"config": sizes})
    for setting in settings(result):
        setting.update({key: TEXT_PIXELS for key in setting if key.lower().endswith("fontsize")})
    return result


@dataclass(frozen=True)
class _Plan:
    """One way to lay out a chart whose grids have their columns."""

    spec: Spec
    text_size: float
    room: float
    legend_room: float
    wider: float
    taller: float = 1.0

    def draw(self) -> Drawing:
        spec = copied(self.spec)
        for panel in panels(spec):
            if isinstance(panel.get("height"), int | float):
                panel["height"] *= self._own_factor(panel)
        layout.resize(spec, self.wider, self.taller, size=min(self.text_size, 12))
        layout.place_text(spec, self.room, self.legend_room, self.text_size)
        return draw(spec)

    def _own_factor(self, panel: Spec) -> float:
        """Rows of text keep their height. Other panels follow their width, within limits."""
        if hint(panel, "same_scale"):
            return self.wider
        return max(min(self.wider, 1.15 if _has_no_rows(panel) else 1), _flattest(panel))

    def flattest(self) -> float:
        """Return the least that `taller` may be if no height was asked for."""
        shares = [_FLATTEST]
        for panel in panels(self.spec):
            if hint(panel, "least_height"):
                shares.append(_flattest(panel) / self._own_factor(panel))
            elif not _has_no_rows(panel):
                shares.append(1.0)
        return max(shares)

    def panel_width(self) -> float:
        return self.wider * max(map(layout.span, panels(self.spec)))

    def merit(self) -> tuple[bool, float]:
        """Return whether every layer has the width that it needs, and then the panels' width."""
        is_whole = all(
            hint(layer, "needs_width") <= self.wider * layout.span(panel)
            for panel in panels(self.spec)
            for layer in layers(panel)
        )
        return is_whole, self.panel_width()


_Fit: TypeAlias = tuple[_Plan, Drawing]


def _has_no_rows(panel: Spec) -> bool:
    is_scaled = all(each.get("type") == "quantitative" for each in encodings(panel, "y"))
    return is_scaled and not hint(panel, "fixed") and not hint(panel, "same_scale")


def _flattest(panel: Spec) -> float:
    """Return the least share of its height that a panel keeps as it becomes narrower."""
    if least := hint(panel, "least_height"):
        return float(least / panel["height"])
    if _has_no_rows(panel):
        return float(max(_FLATTEST, min(60 / panel["height"], 1)))
    return 1.0


def draw_fitted(
    spec: Spec, width: float | None, height: float | None, text_size: float, page_height: float
) -> Drawing:
    """Draw a chart at a size in pixels, with fewer panels in a row if they would be too narrow.

    Without a `height`, panels become narrower or flatter if that keeps it within `page_height`.
    """
    spec = merged(spec, {"config": {"padding": _PADDING}})
    fits = _fit_width(spec, width or draw(spec).width, text_size)
    _, drawing = fits[0]
    if height is not None:
        drawing = _at_height(fits, height)
    elif drawing.height > page_height:
        drawing = _within_page(fits, page_height) or drawing
    return drawing.on_page(width or drawing.width, height or drawing.height)


def _at_height(fits: list[_Fit], height: float) -> Drawing:
    for fit in fits:
        if drawing := _fit_height(*fit, height):
            return drawing
    raise SeqError(
        "The chart's panels and labels do not fit that height. Give a larger height or a smaller "
        "font_size, or leave height out."
    )


def _within_page(fits: list[_Fit], height: float) -> Drawing | None:
    """Return the best layout that fits, without a loss of figures or a squeeze on rows of text."""
    for plan, drawing in fits:
        if plan.merit()[0] < fits[0][0].merit()[0]:
            break
        if drawing.height <= height:
            return drawing
        if flatter := _fit_height(plan, drawing, height, plan.flattest()):
            return flatter
    return None


def _fit_width(spec: Spec, width: float, text_size: float) -> list[_Fit]:
    """Return the layouts that fill the width, the best first."""
    good = min(_GOOD_WIDTH, max(map(layout.span, panels(spec))))
    most = min(max(map(layout.across, nodes(spec))), (width - _USUAL_AXIS) // (good + _GAP) + 1)
    tried: list[Any] = []
    found = []
    for columns in range(max(int(most), 1), 0, -1):
        arranged = copied(spec)
        layout.limit_columns(arranged, columns)
        layout.wrap_row_labels(arranged, 0.36 * width)
        if (shape := [layout.across(node) for node in nodes(arranged)]) in tried:
            continue
        tried.append(shape)
        if fit := _stretched(arranged, width, text_size):
            found.append(fit)
            if fit[0].merit() >= (True, good):
                break
    if not found:
        raise SeqError(
            "The chart's panels and labels do not fit that width. Give a larger width or a "
            "smaller font_size, or draw fewer panels in a row."
        )
    return sorted(found, key=lambda fit: fit[0].merit(), reverse=True)


def _stretched(spec: Spec, width: float, text_size: float) -> _Fit | None:
    """Find the panels' widths that fill the page. The whole grows in step with their sum."""
    span = layout.span(spec) or 1.0
    margins = _USUAL_AXIS + _GAP * max(map(layout.across, nodes(spec)))
    room = width - 2 * _PADDING
    plan = _Plan(spec, text_size, room, room - _USUAL_AXIS, max(width - margins, 1) / span)
    least = _LEAST_SIDE / max(plan.panel_width() / plan.wider, _LEAST_SIDE)
    best: _Fit | None = None
    last_excess = None
    for _ in range(_MOST_ROUNDS):
        plan = replace(plan, wider=max(plan.wider, least))
        drawing = plan.draw()
        excess = drawing.width - width
        if excess <= 0 and (best is None or plan.wider > best[0].wider):
            best = plan, drawing
        if -_TOLERANCE <= excess <= 0 and best is not None and best[0] is plan:
            break
        origin = _ORIGIN.search(drawing.content)
        legend_room = min(plan.legend_room, room - float(origin[1] if origin else 0))
        plan = replace(plan, legend_room=legend_room, wider=plan.wider - (excess + 0.8) / span)
        if last_excess is not None and excess > max(0.8 * last_excess, _TOLERANCE) > _TOLERANCE:
            # Narrower panels did not help, so a title or a legend sticks out.
            plan = replace(plan, room=0.9 * plan.room, legend_room=0.85 * legend_room)
        last_excess = excess
    return best


def _fit_height(
    plan: _Plan, drawing: Drawing, height: float, flattest: float = 0
) -> Drawing | None:
    """Find the panels' heights that fill the page, by the secant through two layouts."""
    slope = (replace(plan, taller=2.0).draw().height - drawing.height) or 1.0
    width = drawing.width
    for _ in range(_MOST_ROUNDS):
        plan = replace(plan, taller=plan.taller - (drawing.height - height + 0.8) / slope)
        if plan.taller < max(flattest, _LEAST_SIDE / slope):
            break
        drawing = plan.draw()
        if drawing.width > width:  # An axis title has taken another line.
            excess = drawing.width - width + 0.8
            plan = replace(plan, wider=plan.wider - excess / (layout.span(plan.spec) or 1.0))
        elif drawing.height <= height:
            return drawing
    return None
