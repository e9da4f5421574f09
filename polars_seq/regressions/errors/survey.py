"""How people were sampled: in groups, within strata, or as replicate weights describe it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from polars_seq.core.arguments import as_list, is_several
from polars_seq.core.errors import SeqError, check_choice, listing, real_number
from polars_seq.core.frames import one_column, optional_columns
from polars_seq.core.groups import distinct_tuples, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.sequences.weights import WEIGHT_COLUMNS, checked_weights, weight_columns
from polars_seq.stats.cases import Cases

Errors = Literal["small_sample", "plain"]
ReplicateScale = Literal["bootstrap", "brr", "jk1", "jk2", "sdr"] | float | list[float] | None
# On the squares of singular values, this is the tolerance of R's survey::degf().
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Replicates:
    """A survey's replicate weights."""

    weights: Floats
    """Replicates by units: the total weight of the unit's people."""
    scale: Floats
    """What each replicate's squared deviation counts in a variance."""
    freedom: int


@dataclass(frozen=True, eq=False)
class Survey:
    """The design, with an entry for each unit in `group` and `stratum`."""

    small_sample: bool = True
    group: Integers | None = None
    """The primary sampling unit. Without it, each person is one."""
    stratum: Integers | None = None
    stratum_sizes: Floats | None = None
    """The primary sampling units in each stratum, analysed or not."""
    replicates: Replicates | None = None

    @property
    def is_complex(self) -> bool:
        """Whether people were not simply drawn one by one."""
        return any(part is not None for part in (self.group, self.stratum, self.replicates))


class SurveyColumns:
    """The checked arguments that describe a design."""

    def __init__(
        self,
        frame: AnyFrame,
        errors: Errors = "small_sample",
        errors_by: str | None = None,
        strata: str | None = None,
        replicate_weights: Columns | None = None,
        replicate_scale: ReplicateScale = None,
    ) -> None:
        check_choice("errors", errors, get_args(Errors))
        self.small_sample = errors == "small_sample"
        self.errors_by = None if errors_by is None else one_column(frame, "errors_by", errors_by)
        self.strata = None if strata is None else one_column(frame, "strata", strata)
        self.grouping = [name for name in (self.errors_by, self.strata) if name is not None]
        self.replicate_weights = optional_columns(frame, replicate_weights)
        if self.replicate_weights:
            self._check_replicates(frame)
            self.scale = _scale_of(replicate_scale, len(self.replicate_weights))
        elif replicate_scale is not None:
            raise SeqError("replicate_scale needs replicate_weights. Give both, or neither.")

    def _check_replicates(self, frame: AnyFrame) -> None:
        if self.grouping:
            raise SeqError(
                "Replicate weights already reflect a survey's strata and groups. Give either "
                "replicate_weights, or strata and errors_by."
            )
        if weight_columns(frame) != [WEIGHT_COLUMNS["sampling"]]:
            raise SeqError(
                "replicate_weights needs the survey's main weights too. Call weighted() with "
                "them first, as sampling weights."
            )
        if len(self.replicate_weights) < 2:
            raise SeqError(
                "replicate_weights needs two or more columns, such as cs.starts_with('repwt')."
            )

    def read(self, cases: Cases, part: Integers) -> Survey:
        """Return the design of the analysed rows, where `part` numbers each row's unit."""
        if not (self.grouping or self.replicate_weights):
            return Survey(self.small_sample)
        example = distinct_tuples([part])[1]
        if self.replicate_weights:
            return Survey(self.small_sample, replicates=self._replicates(cases, part, len(example)))
        if self.strata is not None:
            return self._stratified(cases, self.strata, cases.rows[example])
        groups = cases.groups[str(self.errors_by)]
        if len(groups) < 2:
            raise SeqError(
                f"errors_by={self.errors_by!r} needs two or more groups, but it has one value."
            )
        return Survey(self.small_sample, groups.codes[cases.unit[example]])

    def _stratified(self, cases: Cases, name: str, rows: Integers) -> Survey:
        """Count each stratum's groups in the whole table: those left out were sampled too."""
        table = cases.table
        strata = groups_of(table[name])
        counts = WEIGHT_COLUMNS["frequency"]
        people = table[counts].to_numpy() if counts in table.columns else np.ones(table.height)
        sampled = (strata.codes >= 0) & (people > 0)
        group = None
        if self.errors_by is None:
            sizes = group_sums(strata.codes[sampled], people[sampled], len(strata))
        else:
            within = groups_of(table[self.errors_by]).codes
            sampled &= within >= 0
            # Surveys often number the groups anew in each stratum.
            nested, example = distinct_tuples([strata.codes[sampled], within[sampled]])
            sizes = np.bincount(strata.codes[sampled][example]).astype(np.float64)
            group = nested[np.cumsum(sampled)[rows] - 1]
        analysed, stratum = np.unique(strata.codes[rows], return_inverse=True)
        if (lonely := analysed[sizes[analysed] < 2]).size:
            member = "person" if self.errors_by is None else f"value of {self.errors_by!r}"
            raise SeqError(
                f"In {name!r}, the strata {listing(strata.levels.gather(lonely))} have only one "
                f"{member}, which shows no variance. Merge each with a similar stratum. To study "
                "part of a sample, give the other rows weight 0 instead of filtering them out."
            )
        return Survey(self.small_sample, group, stratum, sizes[analysed])

    def _replicates(self, cases: Cases, part: Integers, n_units: int) -> Replicates:
        table = cases.table
        weights = np.array(
            [checked_weights(table[name], table)[cases.rows] for name in self.replicate_weights]
        )
        strength = np.linalg.eigvalsh(weights @ weights.T)
        rank = int(np.count_nonzero(strength > _RANK_TOLERANCE * strength[-1]))
        totals = np.array([group_sums(part, each, n_units) for each in weights])
        return Replicates(totals, self.scale, rank - 1)


def _scale_of(scale: ReplicateScale, n: int) -> Floats:
    named = {"bootstrap": 1 / (n - 1), "brr": 1 / n, "jk1": (n - 1) / n, "jk2": 1.0, "sdr": 4 / n}
    if scale is None:
        raise SeqError(
            "replicate_weights needs replicate_scale, which the survey's documentation gives: "
            f"one of {listing(named)}, a number, or a number for each replicate."
        )
    if isinstance(scale, str):
        check_choice("replicate_scale", scale, named)
        return np.full(n, named[scale])
    if not is_several(scale):
        return np.full(n, real_number("replicate_scale", scale, positive=True))
    factors = [real_number("replicate_scale", each) for each in as_list(scale)]
    if len(factors) != n:
        raise SeqError(f"replicate_scale has {len(factors)} numbers for {n} replicate weights.")
    return np.array(factors)
