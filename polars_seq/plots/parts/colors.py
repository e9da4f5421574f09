"""A colour for each state, fixed by its place in the alphabet."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import altair as alt
from PIL import ImageColor

from polars_seq.core.errors import SeqError, listing

Colors: TypeAlias = Sequence[str] | Mapping[str, str] | None
MISSING_COLOR = "#dcdcdc"
# Okabe and Ito's colours come first. The others were picked to lie far from all the rest under
# normal vision and simulated deuteranopia and protanopia, and alternate dark with light.
PALETTE = (
    "#f0e442", "#0072b2", "#d55e00", "#56b4e9", "#009e73", "#e69f00", "#cc79a7", "#443311",
    "#aaee88", "#772277", "#7788ff", "#002288", "#446666", "#ffccff", "#aa0033", "#aa9955",
    "#442244", "#bbddaa", "#884400", "#226644",
)  # fmt: skip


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
    if isinstance(colors, Mapping):
        given = {str(state): color for state, color in colors.items()}
        if unknown := [state for state in given if state not in states]:
            raise SeqError(
                f"colors names {listing(unknown)}, but the states are {listing(states, 20)}."
            )
        chosen = [given.get(state, color) for state, color in zip(states, chosen, strict=True)]
    elif colors is not None:
        if isinstance(colors, str) or len(colors) < len(states):
            raise SeqError(
                f"colors needs one colour for each of {listing(states, 20)}, or a mapping from "
                "states to colours."
            )
        chosen = list(colors)[: len(states)]
    labels = list(states)
    if missing:
        labels.append(free_label("missing", states))
        chosen.append(MISSING_COLOR)
    return Palette(tuple(labels), tuple(map(_hexadecimal, chosen)))


def free_label(label: str, taken: Sequence[str]) -> str:
    """Put a label of ours in brackets until it differs from all of the user's."""
    while label in taken:
        label = f"({label})"
    return label


def _default_color(position: int, offset: int) -> str:
    if position < len(PALETTE):
        return PALETTE[(position + offset) % len(PALETTE)]
    # Steps of the golden ratio keep neighbouring states apart in hue.
    parts = colorsys.hls_to_rgb(position * 0.618034 % 1, 0.35 + 0.15 * (position % 3), 0.6)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def _hexadecimal(color: str) -> str:
    try:
        return "#" + bytes(ImageColor.getrgb(color)[:3]).hex()
    except (ValueError, TypeError, AttributeError) as error:
        raise SeqError(
            f"{color!r} is not a colour. Use a name or a code such as '#0072b2'."
        ) from error
