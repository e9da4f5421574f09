"""Finding one's way in a Vega-Lite specification, and the hints that charts leave in it."""

import json
from collections.abc import Iterator
from typing import Any, TypeAlias

Spec: TypeAlias = dict[str, Any]
CONCATS = ("vconcat", "hconcat", "concat")
_HINTS = "Layout: "
_DATA = ("data", "datasets")


def layout_hints(**hints: float) -> str:
    """Return a part's ``description``, which tells how it may be fitted to a page.

    ``fixed`` keeps a grid's columns or a panel's height, ``same_scale`` keeps a panel's shape,
    and ``needs_width`` leaves a layer out of a narrower panel. Rows of text may shrink only to a
    ``least_height``. A ``table`` of panels may be cut between its columns.
    """
    return _HINTS + json.dumps(hints)


def hint(node: Spec, name: str) -> float:
    """Return one of `layout_hints`, or 0."""
    description = node.get("description", "")
    hints = json.loads(description.removeprefix(_HINTS)) if description.startswith(_HINTS) else {}
    return float(hints.get(name, 0))


def children(node: Spec) -> list[Spec]:
    """Return the charts that a grid or a facet lays out. A panel has none."""
    if "spec" in node:
        return [node["spec"]]
    return [child for key in CONCATS for child in node.get(key, [])]


def nodes(node: Spec) -> Iterator[Spec]:
    """Yield a chart and all that it lays out."""
    yield node
    for child in children(node):
        yield from nodes(child)


def panels(node: Spec) -> list[Spec]:
    """Return the panels, without those of one pixel that only carry a legend."""
    return [each for each in nodes(node) if not children(each) and each.get("width") != 1]


def layers(panel: Spec) -> Iterator[Spec]:
    """Yield a panel and its layers."""
    yield panel
    for layer in panel.get("layer", []):
        yield from layers(layer)


def encodings(panel: Spec, channel: str) -> list[Spec]:
    """Return what each layer of a panel puts on a channel, if that is a field."""
    found = (layer.get("encoding", {}).get(channel, {}) for layer in layers(panel))
    return [each for own in found for each in (own, own.get("condition")) if _has_field(each)]


def _has_field(encoding: Any) -> bool:
    return isinstance(encoding, dict) and "field" in encoding


def with_axes(panel: Spec, channel: str) -> list[Spec]:
    """Return those `encodings` that draw an axis, each with an ``axis`` to edit."""
    return [each for each in encodings(panel, channel) if each.setdefault("axis", {}) is not None]


def settings(value: Any) -> Iterator[Spec]:
    """Yield every mapping in a specification, apart from its data."""
    if isinstance(value, dict):
        yield value
        value = [each for key, each in value.items() if key not in _DATA]
    if isinstance(value, list):
        for each in value:
            yield from settings(each)


def copied(value: Any) -> Any:
    """Return a specification that can be edited. It shares only the data."""
    if isinstance(value, dict):
        return {key: each if key in _DATA else copied(each) for key, each in value.items()}
    return [copied(each) for each in value] if isinstance(value, list | tuple) else value


def merged(base: Spec, changes: Spec) -> Spec:
    """Return nested settings, in which the changes win."""
    result: Spec = copied(base)
    for key, value in changes.items():
        are_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if are_nested else copied(value)
    return result


def texts_in(expression: str) -> list[Any]:
    """Return the texts of an expression from `text_at`, and none for any other."""
    try:
        texts, _ = json.JSONDecoder().raw_decode(expression)
    except ValueError:
        return []
    return texts if isinstance(texts, list) else []
