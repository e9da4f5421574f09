"""A colour for each state, fixed by its place in the alphabet."""

import colorsys
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias

import altair as alt
import numpy as np
from PIL import ImageColor

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.columns import sequence_columns

Colors: TypeAlias = str | Sequence[str] | Mapping[Any, Any] | None
MISSING_COLOR = "#dcdcdc"
# Okabe and Ito's colours come first. The others were picked to lie far from all the rest under
# normal vision and simulated deuteranopia and protanopia, and alternate dark with light.
PALETTE = (
    "#f0e442", "#0072b2", "#d55e00", "#56b4e9", "#009e73", "#e69f00", "#cc79a7", "#443311",
    "#aaee88", "#772277", "#7788ff", "#002288", "#446666", "#ffccff", "#aa0033", "#aa9955",
    "#442244", "#bbddaa", "#884400", "#226644",
)  # fmt: skip
_GREY = ("grey", "gray")
_MISSING_GREY = "#f4f4f4"
_RAMPS = {
    "blues": "#2171b5",
    "greens": "#2e9e57",
    "greys": "#808080",
    "oranges": "#e67e17",
    "purples": "#7b57b2",
    "reds": "#cb2a2d",
}


@dataclass(frozen=True)
class Palette:
    """Legend labels and their colours: the states in order, then the missing state if shown."""

    labels: tuple[str, ...]
    colors: tuple[str, ...]

    def scale(self) -> alt.Scale:
        """Map each label to its colour."""
        return alt.Scale(domain=list(self.labels), range=list(self.colors))

    def encoding(self, field: str = "state", title: str | None = None, **legend: Any) -> alt.Color:
        """Colour a field of labels, with a legend that lists them all."""
        look = {"title": title, "symbolType": "square", "symbolOpacity": 1, "symbolLimit": 100}
        return alt.Color(field=field, type="nominal", scale=self.scale(), legend=look | legend)


def palette_for(
    states: Sequence[str], colors: Colors = None, *, missing: bool = False, offset: int = 0
) -> Palette:
    """Colour states or other categories. An `offset` of 1 skips yellow, too pale for lines."""
    chosen = [_default_color(position, offset) for position in range(len(states))]
    if is_grey(colors):
        chosen = _greys(len(states), lightest=70 if offset else 87)
    elif isinstance(colors, str) and colors in _RAMPS:
        chosen = _ramp(colors, len(states))
    elif isinstance(colors, Mapping):
        given = _by_state(colors)
        if unknown := [state for state in given if state not in states]:
            raise SeqError(
                f"colors names {listing(unknown)}, but the states are {listing(states, 20)}."
            )
        chosen = [given.get(state, color) for state, color in zip(states, chosen, strict=True)]
    elif colors is not None:
        if not isinstance(colors, Sized) or isinstance(colors, str) or len(colors) < len(states):
            raise SeqError(
                f"colors needs one colour for each of {listing(states, 20)}, a mapping from "
                f"states to colours, or one of {listing(['grey', *_RAMPS])}."
            )
        chosen = list(colors)[: len(states)]
    labels = list(states)
    if missing:
        labels.append(free_label("missing", states))
        is_greyscale = isinstance(colors, str) and colors in (*_GREY, "greys")
        chosen.append(_MISSING_GREY if is_greyscale else MISSING_COLOR)
    return Palette(tuple(labels), tuple(map(_hexadecimal, chosen)))


def is_grey(colors: Colors) -> bool:
    """Tell whether a chart is for printing without colour."""
    return isinstance(colors, str) and colors in _GREY


def domain_colors(colors: Colors, frame: AnyFrame, sequence: str) -> Colors:
    """Pick a sequence column's own from colours by domain, which can serve a whole study."""
    if not isinstance(colors, Mapping) or not set(colors) <= set(sequence_columns(frame)):
        return colors
    # One colour under a domain's name can only be for a state of that name.
    if any(isinstance(own, str) and own not in (*_GREY, *_RAMPS) for own in colors.values()):
        return colors
    own: Colors = colors.get(sequence)
    return own


def colors_among(colors: Colors, labels: Sequence[str]) -> Colors:
    """Pick one panel's colours from a mapping that serves all the panels."""
    if not isinstance(colors, Mapping):
        return colors
    return {label: color for label, color in _by_state(colors).items() if label in labels}


def _by_state(colors: Mapping[Any, Any]) -> dict[str, str]:
    """Spell out a mapping, in which a tuple of related states shares a ramp."""
    given: dict[str, str] = {}
    for key, color in colors.items():
        if isinstance(key, tuple):
            given.update(zip(map(str, key), _ramp(color, len(key)), strict=True))
        else:
            given[str(key)] = _RAMPS.get(color, color) if isinstance(color, str) else color
    return given


def _ramp(color: str, n: int) -> list[str]:
    """Return shades of one hue, from light to dark."""
    middle = _hexadecimal(_RAMPS.get(str(color), color))
    hue, _, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(middle[1:])))
    reach = min(0.17 * (n - 1), 0.36)
    shades = np.linspace(0.52 + reach, 0.52 - reach, n)
    return [_from_hls(hue, lightness, saturation) for lightness in shades]


def _greys(n: int, lightest: float) -> list[str]:
    """Return greys at even steps of CIE lightness. Neighbours are half the range apart."""
    lightness = np.linspace(lightest, 6, n) if n > 1 else np.array([25.0])
    luminance = ((lightness + 16) / 116) ** 3  # CIE 1976; then the transfer function of sRGB.
    greys = [_from_hls(0, level, 0) for level in 1.055 * luminance ** (1 / 2.4) - 0.055]
    if n <= 3:
        return greys
    half = (n + 1) // 2
    return [greys[position // 2 + half * (position % 2)] for position in range(n)]


def free_label(label: str, taken: Sequence[str]) -> str:
    """Put a label of ours in brackets until it differs from all of the user's."""
    while label in taken:
        label = f"({label})"
    return label


def _default_color(position: int, offset: int) -> str:
    if position < len(PALETTE):
        return PALETTE[(position + offset) % len(PALETTE)]
    # Steps of the golden ratio keep neighbouring states apart in hue.
    return _from_hls(position * 0.618034 % 1, 0.35 + 0.15 * (position % 3), 0.6)


def _from_hls(hue: float, lightness: float, saturation: float) -> str:
    parts = colorsys.hls_to_rgb(hue, lightness, saturation)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def _hexadecimal(color: str) -> str:
    try:
        return "#" + bytes(ImageColor.getrgb(color)[:3]).hex()
    except (ValueError, TypeError, AttributeError) as error:
        raise SeqError(
            f"{color!r} is not a colour. Use a name or a code such as '#0072b2'."
        ) from error
