"""The whole study of deviant cases, step by step from sequences to a report."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.choosing import choose_k
from polars_seq.clustering.hierarchy.linkages import linkage, ward
from polars_seq.clustering.naming import name_clusters
from polars_seq.clustering.pam import clara, pam
from polars_seq.clustering.quality import compare_partitions
from polars_seq.core.errors import SeqError, check_choice, counted, noting_warnings, whole_number
from polars_seq.core.frames import col, require_columns, schema_of
from polars_seq.core.groups import groups_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame
from polars_seq.deviance.counts import deviance_summary
from polars_seq.deviance.explaining import explain_deviant
from polars_seq.deviance.flags import flag_deviant
from polars_seq.deviance.subtypes import refine
from polars_seq.distances.distance import om
from polars_seq.matrices.handles import resolve_distance, sequence_behind
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.regressions.formula import parse_formula
from polars_seq.regressions.regression import regression_sensitivity
from polars_seq.reports import deviant_sections as sections
from polars_seq.reports import wording
from polars_seq.reports.document import Report, Section
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.own_columns import set_aside, with_new_names
from polars_seq.reports.script import begin
from polars_seq.sequences.encoding import Missing
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

_FLAGGING = ("mean_threshold", "medoid_threshold", "neighbors", "quantile")
_NOT_REPEATED = ("frame", "out", "overwrite")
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


def deviant_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequence: str | None = None,
    distance: str | None = None,
    costs: CostsArgument | None = None,
    indel: IndelArgument | None = None,
    missing: Missing | None = None,
    norm: str | None = None,
    k: int | None = None,
    method: str | None = None,
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
    subtypes: int | None = None,
    formula: str | None = None,
    reference: Mapping[str, Any] | None = None,
    id: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Report:
    """Run the study of deviant cases, and write its report into the folder `out`.

    The folder gets ``report.html``, which works offline; ``cases.csv``, with each person's
    results; ``analysis.py``, which repeats the run; and ``figures`` and ``tables``. A column of
    yours with the name of a result, such as ``noise``, is kept as ``own_noise``. In `formula`
    the old name still means your column, except ``cluster``, which is the typology.

    Parameters
    ----------
    sequence, distance, costs, indel, missing, norm
        The frame's own distance is used if it has one and no option of `om` is given.
    k, method
        The number of clusters, by default chosen by `choose_k`; and ``"pam"``, ``"clara"``,
        ``"ward"``, ``"ward_d"``, ``"average"`` or ``"complete"``. The default is PAM, or CLARA
        above 20,000 distinct sequences. With neither, a frame whose own distance is used also
        keeps its column ``cluster``, if it has one.
    mean_threshold, medoid_threshold, neighbors, quantile
        As in `flag_deviant`.
    subtypes
        The number of clusters of deviant cases; by default, chosen from the same criteria.
    formula, reference
        As in `regression_sensitivity`. Without a left side, the outcome is the cluster.
    id
        The column that names people in ``cases.csv``; by default ``id``, or else row numbers.
    overwrite
        Replace an earlier report in the folder.

    Examples
    --------
    >>> report = ps.datasets.careers(120, periods=24).seq.deviant_report("results", k=3)
    >>> report.cases.columns[:3]
    ['id', 'cluster', 'cluster_name']
    """
    options = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    folder = output_folder(out, overwrite=overwrite)
    check_choice("method", method, (None, *wording.CLUSTERINGS))
    subtypes = None if subtypes is None else whole_number("subtypes", subtypes)
    formula = _checked(frame, formula, reference)
    require_columns(frame, [] if id is None else [id])
    measuring = {"costs": costs, "indel": indel, "missing": missing, "norm": norm}
    flagging = {name: options[name] for name in _FLAGGING}

    with noting_warnings() as notes:
        study = _DeviantStudy(frame, seed)
        study.measure(sequence, distance, measuring, cluster=k is not None or method is not None)
        study.cluster(k, method)
        study.flag(flagging)
        study.refine(subtypes)
        if formula is not None:
            study.regress(formula, reference or {})
    study.script.repeat(deviant_report, folder, {**options, "formula": formula})
    report = study.report(id, notes)
    write_report(report, folder)
    return report


def _checked(frame: AnyFrame, formula: str | None, reference: object) -> str | None:
    """Refuse a mistaken formula before any long work, and give it an outcome."""
    if formula is None:
        if reference:
            raise SeqError("reference= sets the base levels of a model. Give formula= too.")
        return None
    parsed = parse_formula(formula)
    names = [*parsed.covariates, *([parsed.outcome.column] if parsed.outcome else [])]
    # A user's column answers to its name once set aside, too; the typology is yet to be made.
    known = {"cluster", *(f"own_{name}" for name in schema_of(frame))}
    require_columns(frame, [name for name in names if name not in known])
    return formula if parsed.outcome else f"cluster ~ {formula.strip().removeprefix('~').strip()}"


class _DeviantStudy:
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
        nothing_asked = sequence is None and not given
        own = distance is not None or (nothing_asked and bool(handle_keys(self._data)))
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
        self, frame: pl.DataFrame, n_distinct: int, most: int, methods: list[str]
    ) -> pl.DataFrame | None:
        """Score partitions of 2 to `most` clusters, if there are any."""
        if n_distinct < 3:
            return None
        ks = range(2, min(most, n_distinct - 1) + 1)
        sample = _SAMPLE if n_distinct > _EXACT else None
        return compare_partitions(
            frame, ks, methods=methods, distance=self._distance, sample=sample, seed=self._seed
        )

    def cluster(self, k: int | None, method: str | None) -> None:
        if self._keeps_clusters:
            self._methods.append("The clusters were those of the data's own column 'cluster'.")
            return
        scored = "pam" if method in (None, "clara") else str(method)
        methods = list(dict.fromkeys([scored, "pam", "ward"]))
        n_distinct = self._n_distinct(self._lives)
        table = self._compare(self._lives, n_distinct, _MOST_K, methods)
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
                asked = counted(k, "cluster")
                explanation = f"You asked for {asked}. For comparison: {explanation}"
            self._sections.append(sections.choice_section(table, explanation))
        options: dict[str, Any] = {"distance": self._distance, "overwrite": True}
        k = n_distinct if k is None else k
        if method in ("pam", "clara"):
            partition = pam if method == "pam" else clara
            self.script.apply("lives", partition, k, **options, seed=self._seed)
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
        most = self._n_distinct(deviant)
        if k is not None and k > most:
            raise SeqError(
                f"subtypes={k}, but the deviant cases have {counted(most, 'distinct sequence')}. "
                "Ask for that many at most."
            )
        if k is None:
            table = self._compare(deviant, most, _MOST_SUBTYPES, ["pam"])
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
        section = sections.regression_section(self._lives, table, variables, self._findings)
        self._sections.append(section)
        chosen = "".join(f"{name} = {level}; " for name, level in bases.items())
        errors = "sandwich (HC3)" if "seq_weight" in self._lives.columns else "model-based"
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
