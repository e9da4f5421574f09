"""The last steps of every specification: the shared look, and what Vega needs to draw it right."""

import json
import re

from polars_seq.plots.output.specs import Spec, merged, nodes, panels, settings, with_axes

INK = "#222222"
MUTED = "#6b6b6b"
# vl-convert brings Liberation Sans along, so this list never runs out.
FONTS = "Helvetica, Arial, Liberation Sans, sans-serif"
LOOK: Spec = {
    "background": "white",
    "font": FONTS,
    "padding": 12,
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED},
    "axis": {
        "domainColor": "#999999",
        "tickColor": "#999999",
        "gridColor": "#ececec",
        "labelColor": INK,
        "labelLimit": 260,
        "maxExtent": 1000,  # By default a title stays within 200 pixels, on top of longer labels.
        "titleColor": INK,
        "titleFontWeight": "normal",
    },
    "header": {
        "labelAnchor": "start",
        "labelFontSize": 12,
        "labelFontWeight": "bold",
        "labelColor": INK,
    },
    "legend": {"labelFontSize": 11, "labelLimit": 260, "titleFontWeight": "normal"},
}
# The properties of JavaScript's Object.prototype, as JSON strings, also within expressions.
_BUILT_IN = re.compile(
    r'"(constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(?:Locale)?String|valueOf'
    r'|__(?:proto|(?:define|lookup)[GS]etter)__)(?= *\\?")'
)


def finished(spec: Spec) -> Spec:
    """Return a whole chart's specification, ready to draw. The argument is edited."""
    for node in nodes(spec):
        _share_row_axes(node)
    for setting, key in font_settings(spec):
        if not setting[key].endswith(FONTS):  # Text in a font that is absent would vanish.
            setting[key] += f", {FONTS}"
    # Vega groups rows in plain objects, where "constructor" is taken. It trims what it writes.
    text, n_padded = _BUILT_IN.subn(r'"\1 ', json.dumps(spec, default=str))
    return json.loads(text) if n_padded else spec


def in_look(spec: Spec) -> Spec:
    """Put the shared look under a specification's own configuration."""
    return {**spec, "config": merged(LOOK, spec.get("config", {}))}


def font_settings(spec: Spec) -> list[tuple[Spec, str]]:
    """Return each place that names a font, as a mapping and its key."""
    return [
        (setting, key)
        for setting in settings(spec)
        for key, value in setting.items()
        if key.lower().endswith("font") and isinstance(value, str)
    ]


def _share_row_axes(node: Spec) -> None:
    """Label a shared vertical axis once in each row. Vega-Lite does so only for facets."""
    if "concat" not in node or node.get("resolve", {}).get("axis", {}).get("y") != "shared":
        return
    for position, part in enumerate(node["concat"]):
        if position % node.get("columns", len(node["concat"])):
            for panel in panels(part):
                for encoding in with_axes(panel, "y"):
                    encoding["axis"].update(labels=False, title=None)
