"""A chart as a PDF, SVG, PNG or TIFF of an exact size and resolution."""

import base64
import io
import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import vl_convert
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from polars_seq.core.errors import SeqError, real_number
from polars_seq.plots.output.fitting import (
    TEXT_PIXELS,
    Drawing,
    draw,
    draw_fitted,
    with_one_text_size,
)
from polars_seq.plots.output.fonts import check_fonts, check_letters
from polars_seq.plots.output.specs import Spec

_POINTS = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72.0, "pt": 1.0}
_LENGTH = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(mm|cm|in|pt)\s*", re.ASCII)
_PAGE_HEIGHT = 230 * _POINTS["mm"]  # What most journals allow a figure.
_DEFAULT_DPI = 216
_TITLE_PIXELS = 13
_MOST_PIXELS = 500_000_000
_IMAGE = re.compile(r'<image [^>]*href="data:image/png;base64,([^"]*)"[^>]*>')


@dataclass(frozen=True)
class Page:
    """What `Figure.save` was asked for, with lengths in points."""

    width: float | None
    height: float | None
    dpi: float | None
    font_size: float | None
    scale_factor: float | None


def page_of(width: Any, height: Any, dpi: Any, font_size: Any, scale_factor: Any) -> Page:
    """Check the arguments of `Figure.save`."""
    if scale_factor is not None and (width, height, font_size) != (None, None, None):
        raise SeqError("scale_factor would undo width, height and font_size. Leave it out.")
    return Page(
        _points("width", width),
        _points("height", height),
        None if dpi is None else real_number("dpi", dpi, minimum=10, maximum=4800),
        None if font_size is None else real_number("font_size", font_size, minimum=2, maximum=72),
        None if scale_factor is None else real_number("scale_factor", scale_factor, positive=True),
    )


def _points(parameter: str, length: Any) -> float | None:
    if length is None:
        return None
    match = _LENGTH.fullmatch(length.lower()) if isinstance(length, str) else None
    if match is None or not float(match[1]):
        raise SeqError(
            f"{parameter} must be a length with its unit, such as '170mm', '8.5cm', '6.5in' or "
            f"'480pt', not {length!r}."
        )
    return float(match[1]) * _POINTS[match[2]]


def picture(spec: Spec, format: str, page: Page) -> bytes:
    """Return the content of a file."""
    check_fonts(spec)
    points = page.scale_factor or 1.0  # To a pixel of the layout.
    if page.font_size is not None:
        spec = with_one_text_size(spec)
        points = page.font_size / TEXT_PIXELS
    is_fitted = page.width is not None or page.height is not None
    if is_fitted:
        width, height = (side and side / points for side in (page.width, page.height))
        text_size = TEXT_PIXELS if page.font_size else _TITLE_PIXELS
        page_height = max(_PAGE_HEIGHT / points, math.sqrt(2) * (width or 0))
        drawing = draw_fitted(spec, width, height, text_size, page_height)
    else:
        drawing = draw(spec)
    if format != "svg":
        check_letters(drawing.content)
    if format in ("png", "tiff"):
        dpi = page.dpi or (72 if page.scale_factor else _DEFAULT_DPI)
        return _raster(drawing, format, points * dpi / 72, dpi)
    if page.dpi is not None:
        finer = partial(_finer_image, points * page.dpi / 72)
        drawing = Drawing(_IMAGE.sub(finer, drawing.content), drawing.width, drawing.height)
    sides = [side * points for side in (drawing.width, drawing.height)]
    if format == "pdf":  # vl-convert makes a point of each pixel.
        return vl_convert.svg_to_pdf(drawing.svg(*(f"{side:.10g}" for side in sides)))
    if is_fitted or page.font_size is not None:
        return drawing.svg(*(f"{side / _POINTS['mm']:.6g}mm" for side in sides)).encode()
    return drawing.svg(*(f"{side:.10g}" for side in sides)).encode()


def _raster(drawing: Drawing, format: str, dots_per_pixel: float, dpi: float) -> bytes:
    width = max(round(drawing.width * dots_per_pixel), 1)
    height = max(round(drawing.height * dots_per_pixel), 1)
    if width * height > _MOST_PIXELS:
        raise SeqError(
            f"The picture would have {width:,} by {height:,} pixels, and the limit is "
            f"{_MOST_PIXELS:,} in all. Lower dpi or width, or save as PDF."
        )
    whole = drawing.on_page(width / dots_per_pixel, height / dots_per_pixel)
    painted = vl_convert.svg_to_png(whole.svg(str(width), str(height)))
    # The class itself: Image.open takes a large picture for an attack, and this one is ours.
    image: Image.Image = PngImageFile(io.BytesIO(painted))
    if image.getchannel("A").getextrema() == (255, 255):  # Publishers refuse an alpha channel.
        image = image.convert("RGB")
    file = io.BytesIO()
    options = {"compression": "tiff_lzw"} if format == "tiff" else {"compress_level": 3}
    image.save(file, format, dpi=(dpi, dpi), **options)
    return file.getvalue()


def _finer_image(dots_per_pixel: float, element: re.Match[str]) -> str:
    """Repeat the pixels of an index plot up to a resolution, which publishers check."""
    image = Image.open(io.BytesIO(base64.b64decode(element[1])))
    sides = dict(re.findall(r' (width|height)="([\d.]+)"', element[0]))
    width, height = (
        own * max(math.ceil(float(sides.get(side, 0)) * dots_per_pixel / own), 1)
        for side, own in zip(("width", "height"), image.size, strict=True)
    )
    file = io.BytesIO()
    image.resize((width, height), Image.Resampling.NEAREST).save(file, "PNG", compress_level=3)
    return element[0].replace(element[1], base64.b64encode(file.getvalue()).decode())
