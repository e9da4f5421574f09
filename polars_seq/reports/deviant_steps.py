"""The steps of the study of deviant cases, each with its section and its sentence of methods."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.choosing import choose_k
from polars_seq.clustering.hierarchy.linkages import linkage, ward
from polars_seq.clustering.naming import name_clusters
from polars_seq.clustering.pam import clara, pam
from polars_seq.clustering.quality import compare_partitions
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.frames import col
from polars_seq.core.groups import groups_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame
from polars_seq.deviance.counts import deviance_summary
from polars_seq.deviance.explaining import explain_deviant
from polars_seq.deviance.flags import flag_deviant
from polars_seq.deviance.subtypes import refine
from polars_seq.distances.distance import om
from polars_seq.matrices.handles import resolve_distance, sequence_behind
from polars_seq.regressions.formula import parse_formula
from polars_seq.regressions.regression import regression_sensitivity
from polars_seq.reports import deviant_sections as sections
from polars_seq.reports import wording
from polars_seq.reports.document import Report, Section
from polars_seq.reports.own_columns import set_aside, with_new_names
from polars_seq.reports.script import begin
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

_MOST_K = 15
_MOST_SUBTYPES = 10
# Above this many distinct sequences the criteria are computed on a sample, and CLARA clusters.
_EXACT = 8000
_SAMPLE = 5000
_CLARA_FROM = 20_000
_RESULTS = (
    "deviant", "far_from_cluster", "far_from_medoid", "noise", "subtype", "deviant_kind", "density",
    "mean_distance", "medoid_distance", "neighbor_distance", "nearest_cluster", "excess_state",
    "excess_time", "lacking_state", "lacking_time", "differs_from", "differs_to",
)  # fmt: skip


class DeviantStudy:
    """The steps of the study. Each adds its section, its findings and its part of the methods."""

    def __init__(self, frame: AnyFrame, seed: int) -> None:
        self.script = begin(frame)
        self._data: pl.DataFrame = self.script.frames["data"]
        self._seed = seed
        self._sections: list[Section] = []
        self._findings: list[str] = []
        self._methods = list(self.script.about_input)
        self._renamed: dict[str, str] = {}

    @property
    def _lives(self) -> pl.DataFrame:
        frame: pl.DataFrame = self.script.frames["lives"]
        return frame

    def measure(
        self, sequence: str | None, distance: str | None, options: dict[str, Any], *, cluster: bool
    ) -> None:
        """Compute distances. Without `cluster`, those that come with their clusters keep them."""
        given = wording.given(options)
        if distance is not None and given:
            raise SeqError(
                f"distance= uses a column as it is, so {next(iter(given))}= has no effect. Give "
                "one of them."
            )
        own = distance is not None or (
            sequence is None and not given and bool(handle_keys(self._data))
        )
        if own:
            of = [] if cluster or "cluster" not in self._data.columns else ["cluster"]
            distance = resolve_distance(self._data, distance, of=of)
        sequence = sequence_behind(self._data, sequence, distance)
        self._keeps_clusters = own and not cluster and "cluster" in self._data.columns
        needed = [*_RESULTS, "cluster_name", *["cluster"] * (not self._keeps_clusters)]
        needed += [f"{sequence}_om"] * (not own)
        self._renamed = set_aside(self.script, "lives", needed)
        if distance is None:
            options = wording.OM_DEFAULTS | given
            distance = f"{sequence}_om"
            how = wording.about_om(options)
            self.script.apply("lives", om, sequence, **options, overwrite=True)
        else:
            how = f"those of the data's own column {distance!r}"
        self._distance = distance
        self._drawing = {"sequence": sequence, "distance": distance}
        about = wording.about_sequences(self._data, sequence)
        self._findings.append(f"The data are {about}.")
        if read_weights(self._data).kind == "sampling":
            self._findings.append(
                "Shares are weighted, and counts are people. In the tables, n is people and "
                "other counts are weighted."
            )
        self._methods += [
            f"We analysed {about}.",
            wording.about_weights(self._data),
            f"Distances were {how}.",
        ]
        self._sections.append(sections.sequences_section(self._lives, sequence))

    def _n_distinct(self, frame: pl.DataFrame) -> int:
        return int(np.count_nonzero(load_cases(frame, self._distance).weight))

    def _compare(
        self, frame: pl.DataFrame, most: int, methods: list[str]
    ) -> tuple[pl.DataFrame | None, int]:
        """Score partitions of 2 to `most` clusters, if there are any; and count distinct cases."""
        n_distinct = self._n_distinct(frame)
        if n_distinct < 3:
            return None, n_distinct
        ks = range(2, min(most, n_distinct - 1) + 1)
        sample = _SAMPLE if n_distinct > _EXACT else None
        table = compare_partitions(
            frame, ks, methods=methods, distance=self._distance, sample=sample, seed=self._seed
        )
        return table, n_distinct

    def cluster(self, k: int | None, method: str | None) -> None:
        if self._keeps_clusters:
            self._methods.append("The clusters were those of the data's own column 'cluster'.")
            return
        scored = "pam" if method in (None, "clara") else str(method)
        table, n_distinct = self._compare(
            self._lives, _MOST_K, list(dict.fromkeys([scored, "pam", "ward"]))
        )
        method = method or ("pam" if n_distinct <= _CLARA_FROM else "clara")
        how = "as asked" if k is not None else "as many as there are distinct sequences"
        if table is not None:
            choice = choose_k(table.filter(method=scored))
            explanation = choice.explanation
            if k is None:
                k = choice.k
                how = (
                    f"chosen among 2 to {table['k'].sort()[-1]} by the mean of the rescaled "
                    "quality criteria"
                )
                how += f" on a sample of {_SAMPLE:,} people" if n_distinct > _EXACT else ""
                self._findings.append(f"The number of clusters, {k}, was {how}.")
            else:
                explanation = (
                    f"You asked for {counted(k, 'cluster')}. For comparison: {explanation}"
                )
            self._sections.append(sections.choice_section(table, explanation))
        options: dict[str, Any] = {"distance": self._distance, "overwrite": True}
        k = n_distinct if k is None else k
        if method in ("pam", "clara"):
            self.script.apply(
                "lives", pam if method == "pam" else clara, k, **options, seed=self._seed
            )
        elif method in ("ward", "ward_d"):
            self.script.apply("lives", ward, k, squared=method == "ward", **options)
        else:
            self.script.apply("lives", linkage, k, method=method, **options)
        self._methods.append(
            f"{counted(k, 'cluster')}, {how}, were formed by {wording.CLUSTERINGS[method]}."
        )

    def flag(self, options: dict[str, Any]) -> None:
        self._numbers = self._lives.get_column("cluster")
        if self._numbers.dtype.is_numeric():
            self.script.apply("lives", name_clusters, **self._drawing)
        self.script.apply("lives", flag_deviant, distance=self._distance, **options, overwrite=True)
        explaining = {**self._drawing, "neighbors": options["neighbors"]}
        self.script.apply("lives", explain_deviant, **explaining, overwrite=True)
        self._sections.append(sections.typology_section(self._lives, self._drawing, self._findings))
        self._sections.append(sections.deviants_section(self._lives, self._drawing, self._findings))
        self._methods.append(
            "Following Piccarreta and Struffolino, a case was deviant if (a) its mean distance "
            f"to the other members of its cluster was above {_cutoff(options['mean_threshold'])}, "
            f"(b) its distance to the medoid was above {_cutoff(options['medoid_threshold'])}, or "
            "(c) it was noise in a density-based classification within its cluster, with "
            f"{counted(options['neighbors'], 'neighbour')} and a radius at the "
            f"{options['quantile']:g} quantile of the distances to the last of them."
        )

    def refine(self, k: int | None) -> None:
        deviant = self._lives.filter("deviant")
        if not deviance_summary(self._lives)["deviant"].sum():
            return
        how = "as asked"
        if k is not None and k > (most := self._n_distinct(deviant)):
            raise SeqError(
                f"subtypes={k}, but the deviant cases have {counted(most, 'distinct sequence')}. "
                "Ask for that many at most."
            )
        if k is None:
            table, _ = self._compare(deviant, _MOST_SUBTYPES, ["pam"])
            k = 1 if table is None else choose_k(table).k
            how = "being so few" if table is None else "chosen by the quality criteria"
        self.script.apply(
            "lives", refine, k, distance=self._distance, seed=self._seed, overwrite=True
        )
        self._sections.append(sections.refined_section(self._lives, self._drawing))
        self._methods.append(
            f"The deviant cases were clustered again by PAM into {counted(k, 'subtype')}, {how}."
        )

    def regress(self, formula: str, reference: Mapping[str, Any]) -> None:
        # In a formula, "cluster" is always the typology; any other name is the user's column.
        renamed = {old: new for old, new in self._renamed.items() if old != "cluster"}
        formula = with_new_names(formula, renamed)
        variables = [name for name in parse_formula(formula).covariates if name != "cluster"]
        numbers = map(str, groups_of(self._numbers).levels)
        names = dict(zip(numbers, groups_of(self._lives["cluster"]).levels, strict=True))
        bases = {
            renamed.get(name, name): names.get(str(level), level) if name == "cluster" else level
            for name, level in reference.items()
        }
        table = self.script.apply(
            "estimates = lives", regression_sensitivity, formula, reference=bases
        )
        self._sections.append(
            sections.regression_section(self._lives, table, variables, self._findings)
        )
        chosen = "".join(f"{name} = {level}; " for name, level in bases.items())
        errors = "sandwich" if "seq_weight" in self._lives.columns else "model-based"
        kind = "linear" if "odds_ratio" not in table.columns else "logistic"
        kind = f"multinomial {kind}" if table["outcome"].n_unique() > 1 else kind
        self._methods.append(
            f"The {kind} model {formula} was fitted on all cases and without the dissimilar (a or "
            f"b), the noise and all deviant cases, with {errors} standard errors and 95% intervals "
            f"(reference levels: {chosen}{'otherwise ' if chosen else ''}the first of each "
            f"variable; {counted(table['n_missing'][0], 'case')} left out for missing covariates)."
        )

    def report(self, person: str | None, notes: list[str]) -> Report:
        added = [name for name in _RESULTS if name in self._lives.columns]
        person = None if person is None else self._renamed.get(person, person)
        lives = self._lives.with_columns(self._numbers, cluster_name=col("cluster"))
        return Report(
            title="Clusters of sequences and their deviant cases",
            findings=self._findings,
            sections=self._sections,
            methods=" ".join([*self._methods, wording.about_software(self._seed)]),
            code=str(self.script),
            frame=self._lives,
            cases=wording.cases_table(lives, person, ["cluster", "cluster_name", *added]),
            notes=list(notes),
        )


def _cutoff(threshold: float | str) -> str:
    if isinstance(threshold, str):
        return f"percentile {threshold[1:]} of all cases"
    return f"{threshold:g} times the mean of all cases"
