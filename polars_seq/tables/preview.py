"""The first sequences of a frame, as strips of colour in a notebook and as text elsewhere."""

from dataclasses import dataclass
from itertools import groupby

import jinja2
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.frames import column_names, id_column, optional_columns, read_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.plots.parts.colors import Colors, domain_colors, palette_for
from polars_seq.sequences.columns import (
    alphabet,
    resolve_sequence,
    sequence_columns,
    time_axis,
    with_time_axis,
)
from polars_seq.tables.plain import spells_text

_MOST_ROWS = 1_000
_TABLE = """\
<div class="tex2jax_ignore mathjax_ignore"><table>
<tr>{% for name in names %}<th style="text-align:left">{{ name }}</th>{% endfor %}</tr>
{% for texts, strips in rows %}
<tr>{% for text in texts %}<td style="text-align:left">{{ text }}</td>{% endfor %}
{% for strip in strips %}
<td><div style="display:flex;width:{{ 560 // (strips | length) }}px;height:14px">
{% for title, share, color in strip %}
<div title="{{ title }}" style="width:{{ '%.3f' % (100 * share) }}%;background:{{ color }}"></div>
{% endfor %}
</div></td>
{% endfor %}
</tr>
{% endfor %}
</table>
{% for name, colors in legends.items() %}
<p>{{ name }}:
{% for state, color in colors.items() %}
<span style="white-space:nowrap"><span style="color:{{ color }}">■</span> {{ state }}</span>
{% endfor %}
</p>
{% endfor %}
</div>"""
_Strip = list[tuple[str, float, str]]
"""Each spell's description, its share of the time axis, and its colour."""


@dataclass(frozen=True, eq=False, repr=False)
class Preview:
    """Some rows, which show themselves."""

    table: pl.DataFrame
    columns: list[str]
    colors: dict[str, dict[str, str]]
    """For each sequence column, the colour of each state and then of the missing state."""

    def __repr__(self) -> str:
        lines = []
        for texts, row in zip(self._texts(), self.table.iter_rows(named=True), strict=True):
            if texts:
                lines.append(", ".join(map("{} {}".format, self.columns, texts)))
            lines += [
                f"  {name}: {spells_text(row[name] or []) or 'no data'}" for name in self.colors
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        strips = zip(*map(self._strips, self.colors), strict=True)
        table: jinja2.Template = jinja2.Template(_TABLE, autoescape=True, trim_blocks=True)
        return table.render(
            names=[*self.columns, *self.colors],
            rows=zip(self._texts(), strips, strict=True),
            legends={name: self._legend(name) for name in self.colors},
        )

    def _texts(self) -> list[list[str]]:
        return [
            [str(row[name]) for name in self.columns] for row in self.table.iter_rows(named=True)
        ]

    def _legend(self, name: str) -> dict[str, str]:
        *_, missing = self.colors[name]
        shown = {
            state or missing for states in self.table[name].to_list() for state in states or []
        }
        return {state: color for state, color in self.colors[name].items() if state in shown}

    def _strips(self, name: str) -> list[_Strip]:
        axis = time_axis(self.table, name)
        periods = max(len(axis.periods), 1)
        *_, missing = self.colors[name]
        strips = []
        for start, states in zip(axis.starts, self.table[name].to_list(), strict=True):
            strip = [("", start / periods, "transparent")]
            for state, run in groupby(states or []):
                length = len(list(run))
                label = missing if state is None else state
                span = f"{axis.periods[start]} to {axis.periods[start + length - 1]}"
                title = f"{label}: {span}" if axis.is_known else label
                strip.append((title, length / periods, self.colors[name][label]))
                start += length
            strips.append(strip)
        return strips


def preview(
    frame: AnyFrame,
    n: int = 10,
    *,
    sequence: Columns | None = None,
    columns: Columns | None = None,
    colors: Colors = None,
) -> Preview:
    """Show the first people's sequences: as coloured strips in a notebook, or printed as spells.

    Parameters
    ----------
    sequence
        The sequence columns to show. By default, all.
    columns
        Columns to show beside them. By default, ``id``.

    Examples
    --------
    >>> pl.DataFrame({"id": [7], "text": ["school-job-job"]}).seq.from_text("text").seq.preview()
    id 7
      seq: school 1 → job 2
    """
    if whole_number("n", n) > _MOST_ROWS:
        raise SeqError(f"A preview shows up to {_MOST_ROWS:,} people. For more, use plot.index().")
    if settings().min_cell:
        raise SeqError(
            "preview() shows people, so it is refused under min_cell. For your own eyes only, use "
            "ps.Config(min_cell=0)."
        )
    given = sequence_columns(frame) if sequence is None else column_names(frame, sequence)
    names = [resolve_sequence(frame, name) for name in given] or [resolve_sequence(frame, None)]
    beside = optional_columns(frame, id_column(frame) if columns is None else columns)
    own = [column for name in names for column in with_time_axis(frame, name)]
    table = read_columns(frame.head(n), [*beside, *own])
    palettes = {
        name: palette_for(
            alphabet(table.schema[name]), domain_colors(colors, frame, name), missing=True
        )
        for name in names
    }
    by_state = {
        name: dict(zip(each.labels, each.colors, strict=True)) for name, each in palettes.items()
    }
    return Preview(table, beside, by_state)
