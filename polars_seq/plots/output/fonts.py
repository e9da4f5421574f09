"""Finding fonts and letters that this computer cannot draw, by trying them."""

import html
import re
import unicodedata

import vl_convert

from polars_seq.core.errors import listing, warn
from polars_seq.plots.output.look import FONTS, font_settings
from polars_seq.plots.output.specs import Spec

_TAG = re.compile(r"<[^>]*>")
_UNUSUAL = re.compile(r"[^\x00-\u017f–—…−≤≥“”‘’\s]")  # Liberation Sans has the others.
_IN_NO_FONT = "\U0003fffd"  # Unassigned in Unicode.
_MOST_TRIED = 200


def check_fonts(spec: Spec) -> None:
    """Warn of each font that a chart names and that is not installed."""
    for font in sorted({setting[key] for setting, key in font_settings(spec)} - {FONTS}):
        # Text in a font that is absent comes out as in any other that is absent.
        if _painted("Ag", font) == _painted("Ag", "no such font") and not _is_last_resort(font):
            warn(
                f"The font {font!r} is not installed, so the text is in Helvetica or its like. "
                "Install it, or pass its folder to vl_convert.register_font_directory()."
            )


def _is_last_resort(font: str) -> bool:
    """Tell the font that stands in for absent ones, such as Times, from an absent one."""
    return _painted("Ag", f"{font}, Liberation Sans") != _painted("Ag", "Liberation Sans")


def unusual_letters(svg: str) -> list[str]:
    """Return the letters and signs in a drawing that the font of vl-convert may lack."""
    letters = sorted(set(_UNUSUAL.findall(html.unescape(_TAG.sub("", svg)))))
    return [letter for letter in letters if unicodedata.category(letter)[0] in "LNPS"]


def check_letters(svg: str) -> None:
    """Warn of letters in a drawing that no installed font has. Any font that has one is used."""
    visible = unusual_letters(svg)
    if not visible:
        return
    box = _painted(_IN_NO_FONT, FONTS)
    if absent := [letter for letter in visible[:_MOST_TRIED] if _painted(letter, FONTS) == box]:
        warn(
            f"No installed font has {listing(absent)}, so boxes stand in their place. Install one "
            "that does (Noto Sans CJK for Chinese, Japanese and Korean) and start Python again, "
            "or save as SVG, which takes its fonts from the program that opens it."
        )


def _painted(text: str, font: str) -> bytes:
    return vl_convert.svg_to_png(
        '<svg xmlns="http://www.w3.org/2000/svg" width="32" height="24">'
        f'<text y="18" font-size="18" font-family="{html.escape(font)}">{html.escape(text)}</text>'
        "</svg>"
    )
