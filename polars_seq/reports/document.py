"""What a report holds."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from polars_seq.clustering.judging.choosing import Choice
from polars_seq.core.interface.display import Displayed
from polars_seq.plots.parts.chart import Figure
from polars_seq.reports.drawing import draw_ahead


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table or a figure. `name` is ours, and names its file."""

    name: str
    caption: str
    content: pl.DataFrame | Figure
    shown: pl.DataFrame | None = None
    """A shorter form of a table, for the page."""
    decimals: int = 3
    """The most that the page shows; weighted counts need few."""


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, then paragraphs and exhibits in order."""

    title: str
    parts: list[str | Exhibit]

    def add(self, name: str, caption: str, content: pl.DataFrame | Figure, **display: Any) -> None:
        """Append an `Exhibit`."""
        self.parts.append(Exhibit(name, caption, content, **display))
        if isinstance(content, Figure):
            draw_ahead(content)


@dataclass(frozen=True, eq=False)
class Report(Displayed):
    """A finished report. Printing it gives the findings."""

    title: str
    findings: list[str]
    """The main results, in plain words."""
    sections: list[Section]
    methods: str
    """A paragraph that states every setting."""
    code: str
    """The Python that repeats the run."""
    frame: pl.DataFrame
    """All the rows, with the distances and results, for further work."""
    cases: pl.DataFrame
    """What ``cases.csv`` holds. Under ``min_cell`` it is not written."""
    notes: list[str] = field(default_factory=list)
    """The warnings that were issued on the way. They may name people."""
    public_notes: list[str] = field(default_factory=list)
    """What the page says of those warnings."""
    choice: Choice | None = None
    """The number of clusters and the method of `deviant_report`, and whether the data beat the null
    model. None if there are too few distinct sequences to choose among."""

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @property
    def exhibits(self) -> list[Exhibit]:
        """All the tables and figures."""
        parts = (part for section in self.sections for part in section.parts)
        return [part for part in parts if isinstance(part, Exhibit)]
