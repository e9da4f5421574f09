"""Edits of a whole figure that Vega-Lite allows only on a single panel: sizes, axes and tone."""

import re
from collections.abc import Callable
from typing import Any

from PIL import ImageColor

from polars_seq.plots.output.layout import DEFAULT_SIDE, resize
from polars_seq.plots.output.specs import Spec, encodings, merged, panels, settings, with_axes

_COLOR = re.compile(r"#[0-9a-f]{6}")


def apply_edits(spec: Spec, edits: Spec) -> None:
    """Carry out what `Figure.properties`, `Figure.encode` and ``colors="grey"`` have noted."""
    for panel in panels(spec):
        for channel in ("x", "y"):
            if channel in edits:
                _edit_channel(panel, channel, edits[channel])
    if "width" in edits or "height" in edits:
        resize(spec, _factor(spec, edits, "width"), _factor(spec, edits, "height"))
    if edits.get("grey"):
        for setting in settings(spec):
            for key in {"range", "color", "value", "fill", "stroke"} & set(setting):
                setting[key] = _grey(setting[key])


def apply_axis_titles(spec: Spec) -> None:
    """Let the titles of ``configure_axisX`` and the like replace the chart's own."""
    config = spec["config"]
    for channel, name in (("x", "axisX"), ("y", "axisY")):
        own = {**config["axis"], **config.get(name, {})}
        if "title" in own:
            for panel in panels(spec):
                _edit_channel(panel, channel, {"axis": {"title": own["title"]}})


def _edit_channel(panel: Spec, channel: str, changes: Spec) -> None:
    find: Callable[[Spec, str], list[Spec]] = encodings if "scale" in changes else with_axes
    for encoding in find(panel, channel):
        has_axis = encoding.get("axis", {}) is not None
        own = {key: value for key, value in changes.items() if has_axis or key != "axis"}
        encoding.update(merged(encoding, own))


def _factor(spec: Spec, edits: Spec, side: str) -> float:
    """Return what makes the largest panel as long as was asked."""
    if side not in edits:
        return 1.0
    lengths = [panel.get(side) for panel in panels(spec)]
    known = [length for length in lengths if isinstance(length, int | float)]
    return float(edits[side] / max(known, default=DEFAULT_SIDE))


def _grey(value: Any) -> Any:
    if isinstance(value, list):
        return [_grey(each) for each in value]
    if isinstance(value, str) and _COLOR.fullmatch(value):
        return "#" + 3 * f"{ImageColor.getcolor(value, 'L'):02x}"
    return value
