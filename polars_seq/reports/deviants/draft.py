"""A report while it is written: the frame so far, and what the steps have said about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from polars_seq.matrices.handles import Entry
from polars_seq.reports.document import Section
from polars_seq.reports.imputing import take_first_imputation
from polars_seq.reports.script import Script
from polars_seq.stats.cases import load_cases

RESULTS = (
    "deviant", "far_from_cluster", "far_from_medoid", "noise", "subtype", "deviant_kind", "density",
    "mean_distance", "medoid_distance", "neighbor_distance", "nearest_cluster", "excess_state",
    "excess_time", "lacking_state", "lacking_time", "differs_from", "differs_to",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Draft:
    """Each step runs its calls through `script`, and adds its sections, findings and methods."""

    script: Script
    sequence: str
    distance: str
    entry: Entry
    seed: int
    renamed: dict[str, str]
    """The new names of the user's columns that were in the way of results."""
    keeps_clusters: bool
    """Whether the frame came with the clusters to study."""
    sections: list[Section] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

    @property
    def lives(self) -> pl.DataFrame:
        frame: pl.DataFrame = self.script.frames["lives"]
        return frame

    @property
    def analysed(self) -> str:
        """The variable to cluster and to model: with imputations, `lives` is only the first."""
        return "stack" if "stack" in self.script.frames else "lives"

    def add(self, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> None:
        """Add a method's columns, from all the imputations if there are any."""
        self.script.apply(self.analysed, method, *arguments, **options)
        if self.analysed == "stack":
            take_first_imputation(self.script)

    @property
    def drawing(self) -> dict[str, Any]:
        """The arguments that tell a method which sequences and distances to use."""
        return {"sequence": self.sequence, "distance": self.distance}

    def section(self, title: str, *paragraphs: str) -> Section:
        """Begin a section, with those of the paragraphs that are not empty."""
        self.sections.append(Section(title, list(filter(None, paragraphs))))
        return self.sections[-1]

    def n_distinct(self, rows: pl.Expr | bool = True) -> int:
        """Count the distinct sequences that have any weight."""
        return int(np.count_nonzero(load_cases(self.lives.filter(rows), self.distance).weight))
