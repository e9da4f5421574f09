"""What a joint analysis returns."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from polars_seq.core.interface.display import Displayed
from polars_seq.domains.conclusions.verdict import Verdict


@dataclass(frozen=True, eq=False)
class JointAnalysis(Displayed):
    """The tables and findings of `joint_analysis`. Printing it gives the findings."""

    frame: pl.DataFrame
    """All the rows, with the domains' distances, the joint distance and the cluster."""
    domains: list[str]
    """The domains' distance columns."""
    joint: str
    cluster: str
    k: int
    verdict: Verdict
    """``"joint"``, ``"blocks"``, ``"separate"`` (associated, but no one typology serves) or
    ``"no_evidence"``."""
    mantel: pl.DataFrame
    cronbach: pl.DataFrame
    pca: pl.DataFrame
    fit: pl.DataFrame
    partitions: pl.DataFrame
    by_k: pl.DataFrame
    """`joint_partitions` of all the domains, for each k that the verdict rests on."""
    mds: pl.DataFrame
    """The table of `joint_mds`."""
    dispersion: pl.DataFrame
    reduced: pl.DataFrame
    """`dispersion` of the partitions of each block and each item of `without`, after ``without``
    and the ``column`` of `frame` that has the partition."""
    blocks: list[list[str]]
    """The sets of two or more associated domains that one typology describes."""
    alone: list[str]
    """The domains that are in no block."""
    undescribed: list[str]
    """The domains that the joint partition fails to describe."""
    findings: list[str]
    """All this in plain words, a sentence or two each."""
    sampled: bool
    """Whether the tables and the verdict rest on a sample."""
    subgroups: pl.DataFrame | None = None
    """With `by`, each subgroup's ``verdict``, ``k`` and ``blocks``."""
    difference: pl.DataFrame | None = None
    """With one column in `by`, the table of `mantel_difference`."""
    everyone: JointAnalysis | None = None
    """With `by`, the analysis without it."""

    def __repr__(self) -> str:
        return "\n".join(self.findings)
