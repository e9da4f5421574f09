"""Whom an analysis of domains is about: their distance columns, a joint one, and subgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, counted, listing, warn, whole_number
from polars_seq.core.frames import column_names, id_column, only_column, optional_columns
from polars_seq.core.typing import AnyFrame, Array, Columns, Integers
from polars_seq.domains.alignment import name_people
from polars_seq.domains.chance.shared import Histories, Tested
from polars_seq.matrices.handles import lookup, source_columns
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.store import store_matrix
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.joint import Joint
from polars_seq.sequences.columns import sequence_columns, time_axes
from polars_seq.stats.cases import Cases, load_aligned, load_cases
from polars_seq.stats.permutations import PermutationTest

Without: TypeAlias = Columns | Sequence[Columns] | None
Run: TypeAlias = tuple[int, ...]
"""The positions of the domains that a joint distance is made from."""
FEWEST_PEOPLE = 3  # Two people make one pair, which has no variance.
_MOST_SUBGROUPS = 1_000


def domain_columns(
    frame: AnyFrame, distances: Columns | None, *, joints: bool = False
) -> list[str]:
    """Return two or more distance columns; by default all, the joint ones only with `joints`."""
    if distances is None:
        skipped = [] if joints else joint_columns(frame)
        names = [name for name in handle_keys(frame) if name not in skipped]
    else:
        names = column_names(frame, distances)
    if unmeasured := [name for name in names if name in sequence_columns(frame)]:
        raise SeqError(
            f"Give distance columns, not the sequences {listing(unmeasured)}: call "
            f"om({unmeasured!r}) first, and name the columns that it adds."
        )
    if len(names) < 2:
        raise SeqError(
            f"This needs the distance columns of two or more domains, but has "
            f"{listing(names) or 'none'}. Add one for each sequence column, with om()."
        )
    return names


def joint_columns(frame: AnyFrame) -> list[str]:
    """Return the distance columns that `joint` made."""
    return [name for name, key in handle_keys(frame).items() if key.startswith("joint-")]


def share_a_domain(one: View, other: View) -> bool:
    """Tell whether a joint distance contains the other distance, or a part of it."""
    recipes = (one.matrix.recipe, other.matrix.recipe)
    if not any(recipe.is_joint for recipe in recipes):
        return False
    first, second = (
        {part.id for part in (Joint.of(recipe).design.domains if recipe.is_joint else [recipe])}
        for recipe in recipes
    )
    return not first.isdisjoint(second)


def load_domains(
    frame: AnyFrame,
    names: Sequence[str],
    *,
    groups: Sequence[str] = (),
    by: Sequence[str] = (),
    sort: bool = False,
) -> Cases:
    """Load the people who have every domain, and count in a warning those who have only some.

    With `sort` the domains go by name, so that their order changes no unit and no random draw.
    """
    extra = [*time_axes(frame), *filter(None, [id_column(frame)])]
    cases = load_aligned(
        frame, sorted(names) if sort else names, groups=groups, by=by, columns=extra
    )
    absent = np.array([cases.table.get_column(name).is_null().to_numpy() for name in names])
    partial = absent.any(axis=0) & ~absent.all(axis=0)
    if partial.any():
        lacking = [
            f"{name!r} is null for {name_people(cases.table, own)}"
            for name, own in zip(names, absent & partial, strict=True)
            if own.any()
        ]
        warn(
            f"Left out {counted(partial.sum(), 'person', 'people')} without every domain: "
            f"{'; '.join(lacking)}.",
            public=f"Left out {counted(partial.sum(), 'person', 'people')} without every domain.",
        )
    return cases


def sequence_of(cases: Cases, distance: str) -> str | None:
    """Return the one sequence column that a distance was computed from, if the frame has it."""
    own = source_columns(cases.table, distance)
    return own[0] if len(own) == 1 else None


@dataclass(frozen=True, eq=False)
class JointCases:
    """The cases of a joint distance, which bring their domains' distances with them."""

    name: str
    cases: Cases
    joint: Joint
    domains: list[str]
    """The domains' distance columns, under the names that they have now."""

    @property
    def view(self) -> View:
        """The joint distance among the units."""
        return self.cases.views[self.name]

    @property
    def everything(self) -> Run:
        """The run that keeps all the domains."""
        return tuple(range(len(self.domains)))

    @property
    def rows(self) -> Integers:
        """Each unit's row in each domain's matrix."""
        return self.joint.rows[self.view.index]

    @cached_property
    def domain_views(self) -> list[View]:
        """Each domain's distances among the units."""
        recipes = self.joint.design.domains
        return [View(matrix_for(r), own) for r, own in zip(recipes, self.rows.T, strict=True)]

    def among(self, group: Cases) -> "JointCases":
        """Return a subgroup or a sample as the only cases, with matrices of just their own rows."""
        used, index = np.unique(self.view.index[group.origin], return_inverse=True)
        recipe = self.view.matrix.recipe.take(used)
        views = {self.name: View(matrix_for(recipe), index)}
        cases = replace(group, views=views, origin=np.arange(len(group)))
        return JointCases(self.name, cases, Joint.of(recipe), self.domains)

    def tested(self, histories: Histories | None, group: Cases, seed: int) -> Tested | None:
        """Return the people of a subgroup's tests, if there are to be any."""
        by_name = in_order_of_names(self.domains, self.domain_views)
        return None if histories is None else histories.tested(group, by_name, seed)

    def left_out(self, run: Run) -> str | None:
        """Return what the column ``without`` says of a run."""
        return ", ".join(name for p, name in enumerate(self.domains) if p not in run) or None

    def runs(self, without: Without) -> dict[Run, str | None]:
        """Return the run on all the domains, then one for each item, with what it leaves out."""
        runs: dict[Run, str | None] = {self.everything: None}
        weights = self.joint.design.weights
        for item in self.domains if without is None else self._listed(without):
            out = self._listed(item)
            if unknown := [n for n in out if not isinstance(n, str) or n not in self.domains]:
                raise SeqError(
                    f"without= names {listing(unknown)}, but the domains of {self.name!r} are "
                    f"{listing(self.domains, 20)}."
                )
            kept = tuple(p for p, name in enumerate(self.domains) if name not in out)
            if not any(weights[p] for p in kept):
                if without is None:
                    continue
                raise SeqError(
                    f"Leaving out {listing(out)} leaves no domain"
                    f"{' with a weight above 0' if kept else ''}. Keep at least one."
                )
            runs.setdefault(kept, self.left_out(kept))
        return runs

    def _listed(self, given: Any) -> list[Any]:
        """Return the items of a list, the domains that a selector picks, or else the one name."""
        if isinstance(given, pl.Expr):
            domains = pl.DataFrame(schema=dict.fromkeys(self.domains, pl.String))
            return column_names(domains, given)
        return [] if given is None else as_list(given)

    def view_of(self, run: Run, *, reread: bool) -> View:
        """Return a run's distances among the units, stored like the joint one if read again."""
        whole = self.view
        if len(run) == len(self.domains):
            return whole
        design = self.joint.design.keeping(run)
        recipe, number = design.combine(self.joint.rows[:, list(run)], self.joint.weight)
        matrix = matrix_for(recipe)
        if reread and whole.is_stored and 2 * len(whole) >= len(whole.matrix):
            store_matrix(matrix, "auto")
        return View(matrix, number[whole.index])


def in_order_of_names(names: Sequence[str], views: Sequence[View]) -> list[View]:
    """Sort domains by name, so that no random draw depends on the order in which they came."""
    return [views[p] for p in np.argsort(names)]


def load_joint(frame: AnyFrame, joint: str | None, by: Columns | None) -> JointCases:
    """Load a joint distance column. Its domains' own columns need not be in the frame."""
    candidates = joint_columns(frame) if joint is None else column_names(frame, joint)
    name = only_column(candidates, "joint", "Add one with joint().")
    keys = handle_keys(frame)
    cases = load_cases(
        frame, name, by=optional_columns(frame, by), columns=[*keys, *time_axes(frame)]
    )
    recipe = cases.view.matrix.recipe
    if not recipe.is_joint:
        raise SeqError(f"{name!r} is the distance of one domain. Make a joint one with joint().")
    found = Joint.of(recipe)
    domains: list[str] = []
    people = found.rows[cases.view.index[cases.unit]]
    # A domain's column may have been renamed, so it is known by what it holds.
    for recorded, own, rows in zip(found.design.names, found.design.domains, people.T, strict=True):
        candidates = sorted(set(keys) - {name, *domains}, key=lambda c: (c != recorded, c))
        domains.append(next((c for c in candidates if _holds(cases, c, own.id, rows)), recorded))
    if len({name, *domains}) <= len(domains):
        raise SeqError(
            f"After renaming, {name!r} and its domains {listing(domains)} share a name. Give each "
            "distance column its own."
        )
    return JointCases(name, cases, found, domains)


def _holds(cases: Cases, column: str, recipe_id: str, rows: Integers) -> bool:
    """Tell whether a column gives the analysed people these rows of this matrix."""
    try:
        entry, own = lookup(cases.table.get_column(column))
    except SeqError:  # A stale column that the analysis does not use.
        return False
    return entry.matrix.recipe.id == recipe_id and np.array_equal(own[cases.analysed], rows)


def subgroups(cases: Cases, sample: int | None, seed: int) -> list[Cases]:
    """Split the cases by all their groupings, and draw at most `sample` people from each part."""
    if sample is not None:
        whole_number("sample", sample, minimum=FEWEST_PEOPLE)
    by = list(cases.groups)
    if (n_subgroups := len(cases.group_codes(by)[1])) > _MOST_SUBGROUPS:
        raise SeqError(
            f"by= makes {n_subgroups:,} subgroups, and the limit is {_MOST_SUBGROUPS:,}. Merge "
            "its values, as with cut()."
        )
    # A part that is used whole keeps its rows of weight 0, which count in n.
    return [drawn if (drawn := p.sample(sample, seed)).sampled else p for p in cases.split(by)]


def correlated_subgroups(cases: Cases, sample: int | None, seed: int) -> list[Cases]:
    """Return the subgroups, refusing those with too few pairs of people to correlate."""
    cases.row_weights.require_whole("A correlation over pairs")
    groups = subgroups(cases, sample, seed)
    for group in groups:
        if (n := group.counted().n) < FEWEST_PEOPLE:
            raise SeqError(
                f"Correlating distances takes at least {FEWEST_PEOPLE} people with a weight above "
                f"0, but has {counted(n, 'person', 'people')}{where(group)}. "
                + ("Merge or filter out that subgroup." if group.groups else "Keep more rows.")
            )
    return groups


def imputed_subgroups(cases: Cases, sample: int | None, seed: int) -> list[list[Cases]]:
    """Return each of the `correlated_subgroups` as it is in each imputation."""
    each = [correlated_subgroups(own, sample, seed) for own in cases.imputations()]
    if len({tuple(map(where, groups)) for groups in each}) > 1:
        raise SeqError(
            "The imputations have different subgroups, so their tests cannot be pooled. Merge the "
            "values of by= that some of them lack."
        )
    return [list(imputations) for imputations in zip(*each, strict=True)]


def where(group: Cases) -> str:
    """Return a subgroup in words, for a message; nothing if it is everyone."""
    values = " and ".join(f"{name} is {own.levels[0]!r}" for name, own in group.groups.items())
    return f" where {values}" if values else ""


def require_variation(names: Sequence[str], statistics: Array, group: Cases | None) -> None:
    """Refuse the distances whose statistic is NaN, because they are the same for every pair."""
    if constant := [name for name, value in zip(names, statistics, strict=True) if np.isnan(value)]:
        subgroup = "" if group is None else where(group)
        raise SeqError(
            f"The distance {constant[0]!r} is constant{subgroup}: every pair of people is "
            "equally far apart, as when all share one sequence. It has nothing to correlate or "
            f"explain, so leave it out{', or merge that subgroup' if subgroup else ''}."
        )


def sizes_of(group: Cases) -> dict[str, Any]:
    """Return the columns that say whom a subgroup's results rest on."""
    weight = group.weight.sum() * group.scale
    return {"n": round(group.n), "weight": weight, "sampled": group.sampled}


def subgroup_table(
    group: Cases,
    results: Mapping[str, Any],
    tests: Mapping[str, PermutationTest],
    tested: Tested | None = None,
) -> pl.DataFrame:
    """Return a subgroup's values, results and sizes, then each test under its prefix."""
    columns = {**results, **sizes_of(group)}
    for prefix, test in tests.items():
        columns[f"{prefix}p_value"] = test.p_value.ravel()
        columns[f"{prefix}null_95"] = test.quantile(0.95).ravel()
        columns[f"{prefix}null_mean"] = test.null.mean(axis=0).ravel()
    if tested is not None:
        columns["n_tested"] = len(tested.people)
        columns["n_permuted"] = tested.n_permuted
    if taken := [name for name in group.groups if name in columns]:
        raise SeqError(f"The result has a column {listing(taken)} too. Rename that of by=.")
    height = len(next(iter(results.values())))
    values = {name: own.levels.new_from_index(0, height) for name, own in group.groups.items()}
    filled = {name: np.full(height, v) if np.isscalar(v) else v for name, v in columns.items()}
    return pl.DataFrame(values | filled, nan_to_null=True)
