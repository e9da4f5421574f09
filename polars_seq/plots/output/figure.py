"""The class of every chart: an Altair chart that composes, and saves offline at an exact size."""

import io
import json
import os
from pathlib import Path
from typing import Any, Self

import altair as alt

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.plots.output.edits import apply_axis_titles, apply_edits
from polars_seq.plots.output.files import page_of, picture
from polars_seq.plots.output.look import finished, in_look
from polars_seq.plots.output.specs import Spec, copied, merged

_PICTURES = ("pdf", "svg", "png", "tiff")
_FORMATS = (*_PICTURES, "html", "json")
_ALTAIR_OPTIONS = {
    "html": (
        "embed_options", "json_kwds", "inline", "mode", "engine", "override_data_transformer",
        "vega_version", "vegalite_version", "vegaembed_version",
    ),
    "json": ("json_kwds", "override_data_transformer"),
}  # fmt: skip
# The menu's link to the online editor would send the chart's data to another site.
_EMBED = {"actions": {"export": True, "source": False, "compiled": False, "editor": False}}
_EDITS = "polars_seq"
_OWN_LEGENDS = {
    "scale": dict.fromkeys(
        ("color", "fill", "stroke", "shape", "size", "strokeDash"), "independent"
    )
}
_OUTERMOST = ("config", "background", "padding", "autosize")


class ScriptSafeEncoder(json.JSONEncoder):
    """Writes JSON that cannot close the ``<script>`` element that it stands in."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


class Figure(alt.VConcatChart):
    """An Altair chart whose files need no option and no network.

    Altair lets only the outermost chart have a configuration, so the shared look is added as the
    specification is written. Edits of the panels wait in ``usermeta`` until then.
    """

    def save(  # type: ignore[override]
        self,
        fp: Any,
        format: str | None = None,
        *,
        width: str | None = None,
        height: str | None = None,
        dpi: float | None = None,
        font_size: float | None = None,
        **options: Any,
    ) -> None:
        """Save as PDF, SVG, PNG, TIFF, HTML or JSON, by the path's suffix.

        Parameters
        ----------
        width, height
            The file's exact size, such as ``"170mm"``. Panels are refitted; text keeps its size.
        dpi
            The resolution of a PNG or TIFF, by default 216, and of index plots in a PDF or SVG.
        font_size
            The size of all text, in points.
        options
            Altair's: ``ppi`` and ``scale_factor`` for pictures, ``embed_options`` for HTML.
        """
        if isinstance(fp, str | os.PathLike):
            fp = Path(fp).expanduser()
            format = format or fp.suffix.lstrip(".")
            if not fp.parent.is_dir():
                raise SeqError(f"The folder {str(fp.parent)!r} does not exist. Create it first.")
        format = "tiff" if str(format).lower() == "tif" else str(format).lower()
        if format not in _FORMATS:
            raise SeqError(
                f"A chart cannot be saved as {format!r}. End the path in one of {_FORMATS}."
            )
        if format not in _PICTURES:
            sizes = {"width": width, "height": height, "dpi": dpi, "font_size": font_size}
            given = [name for name, value in sizes.items() if value is not None]
            _refuse_others([*given, *options], _ALTAIR_OPTIONS[format], format)
            kind: Any = format
            super().save(fp, kind, **(_html_options(options) if format == "html" else options))
            return
        _refuse_others(list(options), ("ppi", "scale_factor"), format)
        if dpi is not None and "ppi" in options:
            raise SeqError("dpi and ppi are the same setting. Give one of them.")
        page = page_of(
            width, height, options.get("ppi", dpi), font_size, options.get("scale_factor")
        )
        with alt.data_transformers.disable_max_rows():
            spec = self.to_dict(validate=False, context={"unfinished": True})
        content = picture(spec, format, page)
        if isinstance(fp, Path):
            fp.write_bytes(content)
        else:
            fp.write(content.decode() if isinstance(fp, io.TextIOBase) else content)

    def to_dict(self, *arguments: Any, **options: Any) -> Spec:
        """Return the Vega-Lite specification. The arguments are Altair's."""
        context = options.get("context") or {}
        if options.get("format") == "vega":
            compiled: Spec = alt.vegalite_compilers.get()(  # type: ignore[misc]
                self.to_dict(*arguments, **{**options, "format": "vega-lite"})
            )
            return compiled
        spec: Spec = copied(super().to_dict(*arguments, **options))
        apply_edits(spec, spec.get("usermeta", {}).pop(_EDITS, {}))
        if not spec.get("usermeta"):
            spec.pop("usermeta", None)
        if not context.get("top_level", True):
            return {"vconcat": [spec], "resolve": copied(_OWN_LEGENDS)}
        spec = in_look(spec)
        apply_axis_titles(spec)
        return spec if context.get("unfinished") else finished(spec)

    def properties(self, **properties: Any) -> Self:
        """Set Altair's properties. ``width`` and ``height`` are the largest panel's, in pixels."""
        sides = {
            side: real_number(side, properties.pop(side), minimum=2)
            for side in ("width", "height")
            if side in properties
        }
        return super().properties(**properties).edited(**sides)

    def encode(self, *channels: Any, **named: Any) -> Self:
        """Change the title, axis or scale of ``x`` or ``y``, as in ``x=alt.X(title="Age")``."""
        edits = {}
        for name, channel in [
            *((type(own).__name__.lower(), own) for own in channels),
            *named.items(),
        ]:
            changes = _channel_changes(channel) if name in ("x", "y") else None
            if changes is None:
                raise SeqError(
                    "The chart's fields are fixed. encode() changes the title, axis or scale of x "
                    "and y, as in x=alt.X(title='Age'). For colours, draw it with colors=."
                )
            edits[name] = changes
        return self.edited(**edits)

    def edited(self, **edits: Any) -> Self:
        """Return a copy that notes edits for `apply_edits`."""
        if not edits:
            return self
        copy = self.copy(deep=False)
        noted: Any = {} if self["usermeta"] is alt.Undefined else self["usermeta"]
        copy["usermeta"] = merged(noted, {_EDITS: edits})
        return copy

    def __or__(self, other: Any) -> "Figure":  # type: ignore[override]
        parts, outermost = _parts(self, other)
        row = alt.HConcatChart(hconcat=parts, spacing=24, resolve=_OWN_LEGENDS)
        return Figure(vconcat=[row], **outermost)

    def __and__(self, other: Any) -> "Figure":
        parts, outermost = _parts(self, other)
        return Figure(vconcat=parts, resolve=_OWN_LEGENDS, **outermost)

    __iand__ = __and__

    def to_html(self, *arguments: Any, **options: Any) -> str:
        """Return a page that draws the chart offline."""
        return super().to_html(*arguments, **_html_options(options))

    def _repr_mimebundle_(self, *arguments: Any, **options: Any) -> Any:
        # Altair's own notebook output loads scripts from the network, and does not escape labels.
        self.save(file := io.BytesIO(), "png", scale_factor=2)
        image = file.getvalue()
        width = int.from_bytes(image[16:20]) // 2  # These bytes of a PNG hold its width.
        return {"image/png": image}, {"image/png": {"width": width}}


def _refuse_others(given: list[str], allowed: tuple[str, ...], format: str) -> None:
    if others := [name for name in given if name not in allowed]:
        raise SeqError(
            f"{listing(others)} cannot be used in saving {format.upper()}. Leave that out. PDF, "
            "SVG, PNG and TIFF take width, height, dpi and font_size."
        )


def _html_options(options: dict[str, Any]) -> dict[str, Any]:
    json_options = {**(options.get("json_kwds") or {}), "cls": ScriptSafeEncoder}
    return {"inline": True, "embed_options": _EMBED, **options, "json_kwds": json_options}


def _channel_changes(channel: Any) -> Spec | None:
    """Return what a channel sets, or None if it would draw something else."""
    if not isinstance(channel, alt.X | alt.Y):
        return None
    if any(channel[key] is not alt.Undefined for key in ("shorthand", "field")):
        return None
    changes: Any = channel.to_dict(validate=False)
    if "title" in changes and (axis := changes.setdefault("axis", {})) is not None:
        axis["title"] = changes.pop("title")
    return dict(changes)


def _parts(*charts: Any) -> tuple[list[Any], Spec]:
    """Split charts into what can be nested, and the settings that only the outermost may have."""
    parts = []
    outermost: Spec = {}
    for chart in charts:
        if not isinstance(chart, alt.TopLevelMixin):
            raise SeqError(f"A chart can be combined with another chart, not with {chart!r}.")
        part: Any = chart.copy(deep=False)
        for key in _OUTERMOST:
            if (value := part[key]) is not alt.Undefined:
                plain = value.to_dict() if isinstance(value, alt.SchemaBase) else value
                outermost = merged(outermost, {key: plain})
                part[key] = alt.Undefined
        parts.append(part)
    if "config" in outermost:
        outermost["config"] = alt.Config(**outermost["config"])
    return parts, outermost
