"""Reading the table of `null_test`: whether there are types, how many, and what was tested."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_seq.clustering.wording import (
    NULL_LABELS,
    in_words,
    method_in_words,
    numbers_in_words,
    partition_in_words,
)
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame

LEVEL = 0.05
TIES_MATTER = 0.01
"""The loss of silhouette from which the untied one is tested too."""
# In null SDs: about two standard errors of the difference of two means of 99 replicates.
_NOISE = 0.3
# An elbow at which the gain falls to a third is worth about 0.1 of silhouette.
_ELBOW_WEIGHT = 0.1
_LEAST_GAIN = 0.01
NULL_COLUMNS = ("null", "method", "k", "silhouette", "null_mean", "null_sd", "p_value")
_COSTS = {
    "estimated": " The costs were estimated again on each.",
    "saved": " The costs were kept as saved, since the study does not say how they were made.",
}
_VALLEY_TESTED = " It also looked for a thinning of the people between two clusters."


def is_null_table(frame: AnyFrame) -> bool:
    return "null_mean" in schema_of(frame)


def null_table(frame: AnyFrame) -> pl.DataFrame:
    """Return a checked table of `null_test`, with whether a row ``beats`` and ``has_valley``."""
    if absent := [name for name in NULL_COLUMNS if name not in schema_of(frame)]:
        raise SeqError(
            f"Expected the table of null_test(), but the frame lacks {listing(absent)}. Call that "
            "first, and keep its columns."
        )
    table = frame.lazy().collect()
    if table.is_empty() or any(table[name].has_nulls() for name in NULL_COLUMNS):
        raise SeqError("The table of null_test() has no rows, or has nulls. Pass it as it came.")
    if table.select("null", "method", "k").is_duplicated().any():
        raise SeqError("The table has several rows for one null, method and k. Filter it.")
    stand_ins = {"p_plain": "p_value", "silhouette_untied": "silhouette"}
    table = table.with_columns(**{new: old for new, old in stand_ins.items() if new not in table})
    has_valley = pl.lit(False)
    if {"valley", "valley_needed"} <= set(table.columns):
        has_valley = (pl.col("valley") > pl.col("valley_needed") + SUM_TIE).fill_null(False)
    return table.with_columns(beats=pl.col("p_value") <= LEVEL, has_valley=has_valley)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The partition that a table of `null_test` favours."""

    table: pl.DataFrame
    partitions: pl.DataFrame
    """A row for each method and k, set against the null that comes closest to it."""
    top: dict[str, Any]
    """The candidate with the highest ``score``."""
    favoured: dict[str, Any]
    """The candidate with the fewest clusters whose score is within noise of that."""
    k: int
    """The choice: the sharpest partition near the favoured one, by the method `sharpened_by`."""
    sharpened_by: str

    @classmethod
    def of(cls, frame: AnyFrame, criteria: pl.DataFrame | None = None) -> Evidence:
        """Of the peaks of the silhouette that beat the null, choose the one that leads it by most.

        The lead is like the gap statistic (Tibshirani, Walther and Hastie 2001). Only peaks count,
        because a chain clusters best into its own states, which dents the lead at that k. Where
        nothing beats the null, leads are noise, and the score is the untied silhouette.

        Overlapping types blur the peak, so k then moves to the sharpest partition nearby: in the
        table itself, or in `criteria`, one method's rows of `compare_partitions`.
        """
        table = null_table(frame)
        each = ("method", "k")
        partitions = (
            table.with_columns(
                pl.col("p_value", "p_plain").max().over(each),
                pl.col("beats", "has_valley").all().over(each),
            )
            .sort("null_mean", "null", descending=True)
            .unique(each, keep="first", maintain_order=True)
            .sort(each)
            .with_columns(
                beats=pl.col("beats") | pl.col("has_valley"),
                has_valley=pl.col("has_valley") & ~pl.col("beats"),
            )
        )
        if partitions["beats"].any():
            width = pl.when("beats").then("silhouette")
            beside = [width.shift(by).over("method").fill_null(-1) for by in (-1, 1)]
            is_candidate = pl.col("beats") & (width >= pl.max_horizontal(beside) - SUM_TIE)
            score = pl.col("silhouette") - pl.col("null_mean")
        else:
            is_candidate = pl.lit(True)
            score = pl.col("silhouette_untied")
        partitions = partitions.with_columns(candidate=is_candidate, score=score.round(9))
        descending = [True, True, False, False]
        partitions = partitions.sort("beats", "score", "k", "method", descending=descending)
        candidates = partitions.filter("candidate")
        top = candidates.row(0, named=True)
        close = candidates.filter(pl.col("score") >= top["score"] - _NOISE * top["null_sd"])
        at_k = partitions.filter(k=close["k"].min(), beats=top["beats"])
        favoured = at_k.sort("silhouette", "method", descending=[True, False]).row(0, named=True)
        if criteria is None:
            criteria = partitions.filter(method=favoured["method"])
        k = favoured["k"]
        if favoured["beats"] and "pseudo_r2" in criteria:
            k = sharpest_nearby(criteria.filter(pl.col("k") <= table["k"].max()), k)
        return cls(table, partitions, top, favoured, k, criteria["method"][0])

    @property
    def beats_null(self) -> bool:
        return bool(self.favoured["beats"])

    @property
    def chosen(self) -> dict[str, Any]:
        """The partition that the verdict quotes: that of `k`, if it beats the null too."""
        rows = self.partitions.filter("beats", method=self.favoured["method"], k=self.k)
        return rows.row(0, named=True) if rows.height else self.favoured

    def ranking(self) -> pl.DataFrame:
        """Return ``method, k, score``: the choice, then those that beat the null, then the rest."""
        is_other = (pl.col("method") != self.favoured["method"]) | (pl.col("k") != self.k)
        return self.partitions.sort(is_other, maintain_order=True).select("method", "k", "score")

    def verdict(self) -> str:
        """Say whether there is evidence of types, with the figures behind that."""
        if self.favoured["has_valley"]:
            return self._evidence_of_a_valley()
        return self._evidence() if self.beats_null else self._no_evidence()

    def _evidence_of_a_valley(self) -> str:
        row = self.favoured
        return (
            "There is evidence of types: the people thin out between the 2 clusters of "
            f"{method_in_words(row['method'])}, by {row['valley']:.1f} standard errors, where "
            f"{row['valley_needed']:.1f} are needed to beat simulated data without types. "
            f"The types overlap, and their average silhouette width of {row['silhouette']:.2f} is "
            f"not clearly wider than the simulations' {row['null_mean']:.2f}."
        )

    def _evidence(self) -> str:
        row = self.chosen
        several = self.table["null"].n_unique() > 1
        return (
            f"There is evidence of types: {partition_in_words(row['method'], row['k'])} has an "
            f"average silhouette width of {row['silhouette']:.2f}, against {row['null_mean']:.2f} "
            f"in simulated data without types{', under the closest model' if several else ''} "
            f"(p {'≤' if several else '='} {row['p_value']:.2g}, allowing for the search over k)."
        )

    def _no_evidence(self) -> str:
        by_ties = self.partitions.filter(pl.col("p_plain") <= LEVEL)
        if by_ties.height:
            return (
                f"There is no evidence of types: with {numbers_in_words(by_ties['k'])} clusters "
                "the silhouette is wider than in simulated data without types, but not once "
                "identical sequences count as slightly different."
            )
        several = self.table["null"].n_unique() > 1
        row = self.chosen
        sentence = (
            "There is no evidence of types: no partition has a clearly wider silhouette than "
            f"simulated data without types{', under all the models at once' if several else ''} "
            f"(the smallest p is {self.partitions['p_value'].to_numpy().min():.2g}; "
            f"{partition_in_words(row['method'], row['k'])} has {row['silhouette']:.2f}, against "
            f"{row['null_mean']:.2f}). That does not make the sequences random or alike: they may "
            "differ by degrees, or form types that overlap too much to show."
        )
        if "replicates" in self.table and (self.table["replicates"] + 1 < 1 / LEVEL).any():
            sentence += f" With so few replicates, no p-value could reach {LEVEL}."
        return sentence

    def reason(self) -> str:
        """Say why the chosen k was chosen."""
        k = self.favoured["k"]
        top = self.top["k"]
        if self.k != k:
            return self._why_moved()
        if self.partitions["k"].n_unique() == 1:
            return f"Only {k} clusters were tried."
        if self.favoured["has_valley"]:
            return "The evidence of types is for 2 clusters."
        if not self.beats_null:
            widest = self.partitions.sort("silhouette", descending=True)["k"][0]
            ties = "" if widest == top else ", once identical sequences count as slightly different"
            return (
                f"The {k} clusters are a summary. In the test, no other number has a clearly wider "
                f"silhouette{ties}."
            )
        sentence = (
            "Among the peaks of the silhouette that beat the simulations, the lead is widest with "
            f"{top} clusters"
        )
        if self.partitions["candidate"].sum() == 1:
            sentence = f"Where the silhouette beats the simulations, it peaks at {top} clusters"
        sentence += "." if k == top else f", but {k} clusters lead by nearly as much."
        if top == self.partitions["k"].max():
            sentence += " No larger k was tried, so a larger one may lead by more."
        return sentence

    def _why_moved(self) -> str:
        sentence = (
            f"The test favours about {self.favoured['k']} clusters. Near that, those of "
            f"{method_in_words(self.sharpened_by)} are sharpest at {self.k}, by their silhouette "
            "and the elbow in pseudo R² taken together."
        )
        if self.chosen["k"] != self.k:
            partition = partition_in_words(self.favoured["method"], self.k)
            sentence += f" By itself, {partition} does not beat the simulations."
        return sentence

    def tested(self) -> str:
        """Say exactly what was tested."""
        table = self.table
        methods = [method_in_words(each) for each in table["method"].unique().sort()]
        models = []
        for (null,), rows in table.sort("null").group_by("null", maintain_order=True):
            count = f"{rows['replicates'][0]:,} " if "replicates" in table else ""
            models.append(f"{count}data sets simulated from {NULL_LABELS.get(null, repr(null))}")
        people = "the data"
        if {"n", "sampled"} <= set(table.columns):
            sample = "a random sample of " if table["sampled"].any() else "all "
            people = f"{sample}{table['n'][0]:,.0f} people"
        return (
            f"The test clustered {people} by {in_words(methods)} into "
            f"{numbers_in_words(table['k'])} clusters, and did the same to {in_words(models)}, "
            "with the same weights, lengths and gaps."
            + (_COSTS.get(table["costs"][0], "") if "costs" in table else "")
            + _VALLEY_TESTED * ("valley" in table and table["valley"].count() > 0)
        )


def sharpest_nearby(criteria: pl.DataFrame, k: int) -> int:
    """Climb from k to the best silhouette and elbow, in one method's criteria.

    A cluster's gain is the fall in the log of the unexplained discrepancy. The elbow is the log of
    that gain over the next cluster's. A step goes one down or up to two up: a split into a few
    broad groups is a peak in most data, and would hide the types within them.
    """
    unexplained = (1 - pl.col("pseudo_r2").fill_null(0)).clip(SUM_TIE).log()
    logs = {1: 0.0, **dict(criteria.select("k", unexplained).rows())}
    gains = {at: max(logs[at - 1] - logs[at], _LEAST_GAIN) for at in logs if at - 1 in logs}
    widths = pl.coalesce(cs.by_name("silhouette", "silhouette_weighted", require_all=False), 0)
    score = {}
    for at, width in criteria.select("k", widths).rows():
        elbow = math.log(gains[at] / gains[at + 1]) if {at, at + 1} <= gains.keys() else 0
        score[at] = round(width + _ELBOW_WEIGHT * elbow, 9)
    while k in score:
        best = max((at for at in (k, k - 1, k + 1, k + 2) if at in score), key=score.__getitem__)
        if best == k:
            break
        k = best
    return k
