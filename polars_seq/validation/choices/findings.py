"""A study's findings (its clusters, flags and effects), and whether another analysis keeps them."""

import contextlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.judging.overlap import DISSOLVED
from polars_seq.core.errors import SeqError, SeqWarning
from polars_seq.core.groups import Groups
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats
from polars_seq.deviance.flags import FLAGS, flag_deviant, prefixed
from polars_seq.regressions.formulas.design import labels_of, variable_of
from polars_seq.regressions.formulas.parsing import parse_formula
from polars_seq.regressions.marginal import marginal_effects
from polars_seq.regressions.observations import Reference
from polars_seq.validation.choices.counterparts import Counterparts

FINDING = pl.Struct(
    {
        "kind": pl.String,
        "finding": pl.String,
        "study": pl.Float64,
        "value": pl.Float64,
        "significant": pl.Boolean,
        "status": pl.String,
        "holds": pl.Boolean,
    }
)
Finding = dict[str, Any]
_PREFIX = "robustness "
# A merge is forced by a smaller k, so it speaks neither for a cluster nor against it.
_HOLDS = {"same": True, "split": True, "merged": None, "absent": None}


def _finding(
    kind: str, name: str, study: float | None, value: float | None, status: str, **more: Any
) -> Finding:
    names = {"kind": kind, "finding": name, "study": study, "value": value, "status": status}
    return names | {"holds": _HOLDS.get(status, False), **more}


def cluster_findings(clusters: Groups, found: Counterparts) -> list[Finding]:
    """Return a finding for each of the study's clusters."""
    parts = zip(labels_of(clusters.levels), found.similarity, found.statuses, strict=True)
    return [_finding("cluster", name, 1.0, float(value), status) for name, value, status in parts]


def flags_of(frame: pl.DataFrame, cluster: str, distance: str, rule: Mapping[str, Any]) -> Array:
    """Return `FLAGS` by rows."""
    flagged = flag_deviant(frame, cluster, distance=distance, prefix=_PREFIX, **rule)
    return np.array([flagged[name].to_numpy() for name in prefixed(_PREFIX, FLAGS)], dtype=np.bool_)


def flag_findings(study: Array, other: Array, weight: Floats, found: Counterparts) -> list[Finding]:
    """Return a finding for each flag: it holds if most of those whom either marks are the same."""
    findings = []
    for name, old, new in zip(FLAGS, study, other, strict=True):
        either = weight @ (old | new)
        value = float(weight @ (old & new) / either) if either else None
        status = "absent" if value is None else "same" if value > DISSOLVED + SUM_TIE else "changed"
        if "merged" in found.statuses:  # That moves the cut-offs of every cluster.
            status = "merged"
        findings.append(_finding("flag", name, 1.0, value, status))
    return findings


@dataclass
class Effects:
    """The average marginal effects of a formula, on the study's clusters and on others."""

    table: pl.DataFrame
    formula: str
    cluster: str
    clusters: Groups
    reference: Reference
    family: Any
    alpha: float
    _study: dict[tuple[Any, str], tuple[Any, Any]] = field(init=False)

    def __post_init__(self) -> None:
        parsed = parse_formula(self.formula)
        self._is_outcome = parsed.outcome is not None and parsed.outcome.column == self.cluster
        if not self._is_outcome and self.cluster not in parsed.covariates:
            raise SeqError(
                f"The formula {self.formula!r} lacks {self.cluster!r}, so no choice could change "
                f"it. Write it like '{self.cluster} ~ sex' or 'wage ~ {self.cluster}'."
            )
        self._study = self._fit(self.table[self.cluster], self.reference)
        given = (self.reference or {}).get(self.cluster)
        self._base = variable_of(self.clusters.levels, categorical=True, reference=given).base or 0

    def _fit(
        self, labels: pl.Series, reference: Reference
    ) -> dict[tuple[Any, str], tuple[Any, Any]]:
        effects = marginal_effects(
            self.table.with_columns(labels.alias(self.cluster)),
            self.formula,
            reference=reference,
            family=self.family,
            cluster=self.cluster,
        )
        rows = effects.select("outcome", "term", "estimate", "p_value").iter_rows()
        return {(outcome, term): (estimate, p_value) for outcome, term, estimate, p_value in rows}

    def findings(self, labels: pl.Series, found: Counterparts) -> list[Finding]:
        """Return a finding for each effect, given each row's counterpart among the clusters."""
        levels = self.clusters.levels
        reference = dict(self.reference or {})
        reference.pop(self.cluster, None)
        if not self._is_outcome and (labels == levels[self._base]).any():
            reference[self.cluster] = levels[self._base]
        other = {}
        # What another partition leaves undetermined is a finding, and no fault of the input.
        ignoring = warnings.catch_warnings(action="ignore", category=SeqWarning)
        with ignoring, contextlib.suppress(SeqError):
            other = self._fit(labels, reference)
        place_of_level = {level: place for place, level in enumerate(levels)}
        place_of_term = {f"{self.cluster}={name}": i for i, name in enumerate(labels_of(levels))}
        findings = []
        for (outcome, term), (study, study_p) in self._study.items():
            if study_p is None:
                continue
            value, p_value = other.get((outcome, term), (None, None))
            involved = [place_of_level[outcome]] if self._is_outcome else []
            if term in place_of_term:
                involved = [place_of_term[term], self._base]
                if self.cluster not in reference:  # The contrast would be with another base.
                    value = p_value = None
            if any(found.statuses[place] == "merged" for place in involved):
                status = "merged"
            elif (found.similarity[involved] <= DISSOLVED + SUM_TIE).any():
                status = "dissolved" if study_p < self.alpha else "absent"
            else:
                status = self._status(study, study_p, value, p_value)
            name = f"{term} on {outcome}"
            significant = study_p < self.alpha
            findings.append(_finding("effect", name, study, value, status, significant=significant))
        return findings

    def _status(self, study: float, study_p: float, value: Any, p_value: float | None) -> str:
        if p_value is None:
            return "undetermined"
        if study_p >= self.alpha:
            return "gained" if p_value < self.alpha else "same"
        if p_value >= self.alpha:
            return "lost"
        return "same" if study * value > 0 else "reversed"
