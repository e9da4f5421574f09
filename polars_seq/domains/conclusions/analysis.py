"""The four steps of a joint sequence analysis in one call, and their verdict in plain words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from polars_seq.clustering.partitions import METHODS
from polars_seq.core.columns.adding import check_free
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.stacks import n_imputations
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import column_names, optional_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.chance.shared import SharedStates, check_shared_states, load_histories
from polars_seq.domains.conclusions.memberships import MOST_UNSAMPLED
from polars_seq.domains.conclusions.result import JointAnalysis
from polars_seq.domains.conclusions.steps import Steps, of_everyone, with_subgroups
from polars_seq.domains.joining import joint
from polars_seq.domains.loading import JointCases, Without, domain_columns, imputed_subgroups
from polars_seq.domains.moments import Method, check_options
from polars_seq.domains.partitions import cluster_counts
from polars_seq.matrices.handles import lookup
from polars_seq.matrices.store import Store
from polars_seq.measures.recipes.joint import How, Joint
from polars_seq.sequences.columns import sequence_columns, time_axes
from polars_seq.stats.cases import load_aligned
from polars_seq.stats.permutations import MAX_PEOPLE


def joint_analysis(
    frame: AnyFrame,
    domains: Columns | None = None,
    *,
    k: int | Iterable[int] | None = None,
    how: How = "costs",
    domain_weights: Sequence[float] | Mapping[str, float] | None = None,
    align: Align = "periods",
    method: str = "ward",
    correlation: Method = "pearson",
    permutations: int = 199,
    joint_permutations: int = 0,
    shared_states: SharedStates = "auto",
    without: Without = (),
    by: Columns | None = None,
    sample: int | Literal["auto"] | None = "auto",
    min_correlation: float = 0.2,
    min_described: float = 0.5,
    name: str = "joint",
    cluster: str = "cluster",
    seed: int = 0,
    overwrite: bool = False,
) -> JointAnalysis:
    """Ask whether domains go together, and whether one typology describes them all.

    Runs `mantel`, `cronbach` and `domain_pca`; `joint` and `joint_fit`; `joint_partitions` and
    `joint_mds`; and `dispersion`, on the people who have every domain. The ``verdict`` rests on
    the tests of association, and on whether any number of clusters describes all the domains.
    A stack of imputations is analysed in each: statistics are averaged, and tests are pooled.

    Parameters
    ----------
    domains
        Distance columns, or sequence columns, which get `om` with its defaults. By default, the
        distance columns that are not joint or, if there are none, the sequence columns.
    k
        The number of clusters, or several; by default, 2 to 10. Of those that describe every
        domain, or else of all, the one with the widest silhouette is kept. The verdict looks at
        the several, or at 2 to 10 beside the one.
    how, domain_weights, align
        As in `joint`.
    method, correlation
        The `method` of `joint_partitions`, and that of `mantel`.
    permutations, joint_permutations
        For the tests of association; and for those of `joint_fit` and `joint_partitions`, each of
        which computes the joint distances again.
    shared_states
        As in `mantel`.
    without
        Each item, a domain or a list of them, is left out of one more partition, which gets a
        column such as ``cluster_work_home``. So does each block that is found.
    by
        Columns whose subgroups are also analysed apart. The tables from ``mantel`` to ``mds`` are
        then theirs, and ``subgroups`` has their verdicts; the clusters and the rest are everyone's.
    sample
        Analyse this many people, and as many of each subgroup; the others join the nearest
        medoid. ``"auto"`` draws 5,000 past 10,000 distinct sequences. None uses everyone.
    min_correlation
        An association is weak below this, after allowing for chance. Domains that no one typology
        describes are split where it is weak.
    min_described
        The share of its own partition's R² that a domain needs to count as described.
    name, cluster
        The names of the two columns that are added.

    Examples
    --------
    >>> result = ps.datasets.domains(6, n=150).seq.joint_analysis(k=5)
    >>> result.verdict, result.blocks
    ('blocks', [['d1_om', 'd2_om'], ['d3_om', 'd4_om', 'd5_om']])
    """
    check_options(correlation, permutations)
    check_choice("method", method, METHODS)
    is_tested = whole_number("joint_permutations", joint_permutations, minimum=0) + permutations > 0
    check_shared_states(shared_states, is_tested)
    real_number("min_correlation", min_correlation, maximum=1)
    real_number("min_described", min_described, maximum=1)
    ks = None if k is None else cluster_counts(k)
    check_free(frame, [name, cluster], overwrite=overwrite)
    if name == cluster:
        raise SeqError(f"name and cluster are both {name!r}. Give the two columns different names.")
    is_automatic = isinstance(sample, str) and sample == "auto"
    size = None if is_automatic or sample is None else whole_number("sample", sample)
    groupings = optional_columns(frame, by)
    table = frame.lazy().collect()
    table, names = _with_distances(table, domains, overwrite)
    design: dict[str, Any] = {"how": how, "domain_weights": domain_weights, "align": align}
    table = joint(table, names, name=name, store=storing(table), overwrite=overwrite, **design)
    loaded = _load(table, names, name, [])
    if is_automatic and len(loaded.cases.imputations()[0]) > MOST_UNSAMPLED:
        size = MAX_PEOPLE
    steps = Steps(
        histories=load_histories(loaded.cases, shared_states, is_tested),
        chosen_runs=list(loaded.runs(() if without is None else without))[1:],
        ks=ks,
        method=method,
        correlation=correlation,
        permutations=permutations,
        joint_permutations=joint_permutations,
        min_correlation=min_correlation,
        min_described=min_described,
        sample=size,
        seed=seed,
    )
    words = _plain_names(table, names)
    parts = _load(table, names, name, groupings) if groupings else None
    groups = imputed_subgroups(parts.cases, size, seed) if parts else []
    result = of_everyone(table, loaded, steps, words, cluster, overwrite)
    return with_subgroups(result, parts, groups, steps, words) if parts else result


def storing(table: pl.DataFrame) -> Store:
    """Say whether to store a whole matrix now. That of a stack or many rows is barely read."""
    return "auto" if table.height <= MOST_UNSAMPLED and n_imputations(table) == 1 else False


def _load(table: pl.DataFrame, names: list[str], name: str, by: list[str]) -> JointCases:
    """Load the joint distance, with its units in the order that `mantel` gives them."""
    cases = load_aligned(table, [*sorted(names), name], by=by, columns=time_axes(table))
    return JointCases(name, cases, Joint.of(cases.views[name].matrix.recipe), names)


def _plain_names(table: pl.DataFrame, distances: list[str]) -> list[str]:
    """Call a distance such as ``work_om`` by its sequence column, unless that is ambiguous."""
    words = []
    for name in distances:
        sources = [source.column for source in lookup(table.get_column(name))[0].sources]
        words.append(sources[0] if sources == [name.rpartition("_")[0]] else name)
    pairs = zip(distances, words, strict=True)
    return [word if words.count(word) == 1 else name for name, word in pairs]


def _with_distances(
    table: pl.DataFrame, domains: Columns | None, overwrite: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Add OM for the domains that were given as sequence columns, and name the distances."""
    sequences = sequence_columns(table)
    if domains is None and (handle_keys(table) or not sequences):
        return table, domain_columns(table, None)
    names = sequences if domains is None else column_names(table, domains)
    if unmeasured := [name for name in names if name in sequences]:
        if not overwrite and (taken := [f"{n}_om" for n in unmeasured if f"{n}_om" in table]):
            raise SeqError(
                f"The frame already has {listing(taken)}. Name those distance columns to use "
                "them, or pass overwrite=True to compute them again with om()'s defaults."
            )
        table = om(table, unmeasured, store=storing(table), overwrite=overwrite)
    return table, domain_columns(table, [f"{n}_om" if n in unmeasured else n for n in names])
