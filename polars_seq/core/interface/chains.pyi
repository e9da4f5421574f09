# Narrowing polars's own methods, and a first argument that **options could name again, are meant.
# mypy: disable-error-code="arg-type, assignment, override"

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import polars as pl

import polars_seq as ps

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Frame = TypeVar("_Frame")

# Each descriptor takes a method's arguments from its function, so no signature is repeated here.
class _Method(Generic[_Arguments, _Result]):
    def __init__(self, function: Callable[Concatenate[Any, _Arguments], _Result]) -> None: ...
    def __get__(self, instance: object, owner: type) -> Callable[_Arguments, _Result]: ...

class _Step(Generic[_Arguments]):
    """Returns a frame of the kind that it was called on."""
    def __init__(self, function: Callable[Concatenate[pl.DataFrame, _Arguments], Any]) -> None: ...
    def __get__(
        self, instance: FrameNamespace[_Frame], owner: type
    ) -> Callable[_Arguments, _Frame]: ...

class _Table(Generic[_Arguments]):
    """Returns a DataFrame, even from a LazyFrame."""
    def __init__(self, function: Callable[Concatenate[Any, _Arguments], Any]) -> None: ...
    def __get__(self, instance: object, owner: type) -> Callable[_Arguments, SeqDataFrame]: ...

class _Verb(Generic[_Arguments]):
    """One of polars's own methods, after which the chain goes on."""
    def __init__(self, function: Callable[Concatenate[Any, _Arguments], Any]) -> None: ...
    def __get__(self, instance: _Frame, owner: type) -> Callable[_Arguments, _Frame]: ...

# Jedi follows no ParamSpec. It alone reads this branch, and takes arguments and docstrings from it.
if sys.platform == "jedi":
    def _Method(function):
        return partial(function, None)
    _Step = _Table = _Verb = _Method

class SeqDataFrame(pl.DataFrame):
    seq: FrameNamespace[SeqDataFrame]
    drop = _Verb(pl.DataFrame.drop)
    filter = _Verb(pl.DataFrame.filter)
    head = _Verb(pl.DataFrame.head)
    join = _Verb(pl.DataFrame.join)
    sample = _Verb(pl.DataFrame.sample)
    select = _Verb(pl.DataFrame.select)
    sort = _Verb(pl.DataFrame.sort)
    with_columns = _Verb(pl.DataFrame.with_columns)
    def lazy(self) -> SeqLazyFrame: ...

class SeqLazyFrame(pl.LazyFrame):
    seq: FrameNamespace[SeqLazyFrame]
    drop = _Verb(pl.LazyFrame.drop)
    filter = _Verb(pl.LazyFrame.filter)
    head = _Verb(pl.LazyFrame.head)
    join = _Verb(pl.LazyFrame.join)
    select = _Verb(pl.LazyFrame.select)
    sort = _Verb(pl.LazyFrame.sort)
    with_columns = _Verb(pl.LazyFrame.with_columns)
    def collect(self, **options: Any) -> SeqDataFrame: ...

# scripts/write_chains_stub.py writes the rest, from the public functions.

class FrameNamespace(Generic[_Frame]):
    plot: PlotNamespace
    agreement = _Table(ps.agreement)
    alignment = _Table(ps.alignment)
    arbitrariness = _Method(ps.arbitrariness)
    assign = _Step(ps.assign)
    center_distances = _Step(ps.center_distances)
    choose_k = _Method(ps.choose_k)
    clara = _Step(ps.clara)
    cluster_association = _Table(ps.cluster_association)
    cluster_report = _Method(ps.cluster_report)
    coarsen = _Step(ps.coarsen)
    coefficient_changes = _Table(ps.coefficient_changes)
    coefficient_shifts = _Table(ps.coefficient_shifts)
    compare_groups = _Table(ps.compare_groups)
    compare_partitions = _Table(ps.compare_partitions)
    consensus = _Step(ps.consensus)
    costs = _Table(ps.costs)
    cronbach = _Table(ps.cronbach)
    crosstab = _Table(ps.crosstab)
    describe_report = _Method(ps.describe_report)
    deviance_memberships = _Table(ps.deviance_memberships)
    deviance_summary = _Table(ps.deviance_summary)
    deviance_sweep = _Table(ps.deviance_sweep)
    deviant_report = _Method(ps.deviant_report)
    discrepancy = _Table(ps.discrepancy)
    discrepancy_over_time = _Table(ps.discrepancy_over_time)
    discriminant_patterns = _Table(ps.discriminant_patterns)
    dispersion = _Table(ps.dispersion)
    distance = _Step(ps.distance)
    distance_to = _Step(ps.distance_to)
    domain_pca = _Table(ps.domain_pca)
    entropy_over_time = _Table(ps.entropy_over_time)
    expected_deviance = _Table(ps.expected_deviance)
    explain_deviant = _Step(ps.explain_deviant)
    export_distances = _Method(ps.export_distances)
    fanny = _Step(ps.fanny)
    fit_statistics = _Table(ps.fit_statistics)
    flag_deviant = _Step(ps.flag_deviant)
    frequent_patterns = _Table(ps.frequent_patterns)
    frequent_sequences = _Table(ps.frequent_sequences)
    from_events = _Step(ps.from_events)
    from_lists = _Step(ps.from_lists)
    from_long = _Step(ps.from_long)
    from_spells = _Step(ps.from_spells)
    from_text = _Step(ps.from_text)
    from_wide = _Step(ps.from_wide)
    fuzzy_clara = _Step(ps.fuzzy_clara)
    group_discrepancy = _Table(ps.group_discrepancy)
    has_pattern = _Step(ps.has_pattern)
    hmm = _Method(ps.hmm)
    homogeneity = _Table(ps.homogeneity)
    impute = _Step(ps.impute)
    indels = _Table(ps.indels)
    indicators = _Step(ps.indicators)
    join_domains = _Step(ps.join_domains)
    joint = _Step(ps.joint)
    joint_analysis = _Method(ps.joint_analysis)
    joint_fit = _Table(ps.joint_fit)
    joint_mds = _Table(ps.joint_mds)
    joint_partitions = _Table(ps.joint_partitions)
    joint_report = _Method(ps.joint_report)
    linkage = _Step(ps.linkage)
    linkage_tree = _Table(ps.linkage_tree)
    linked_lives = _Step(ps.linked_lives)
    linked_lives_test = _Table(ps.linked_lives_test)
    mantel = _Table(ps.mantel)
    mantel_difference = _Table(ps.mantel_difference)
    marginal_effects = _Table(ps.marginal_effects)
    markov_mixture = _Method(ps.markov_mixture)
    matrix = _Method(ps.matrix)
    mds = _Step(ps.mds)
    mds_eigenvalues = _Table(ps.mds_eigenvalues)
    mean_time = _Table(ps.mean_time)
    medoid_memberships = _Step(ps.medoid_memberships)
    medoids = _Table(ps.medoids)
    merge_clusters = _Step(ps.merge_clusters)
    missing_summary = _Table(ps.missing_summary)
    modal_states = _Table(ps.modal_states)
    multinomial = _Table(ps.multinomial)
    name_clusters = _Step(ps.name_clusters)
    nearest_neighbors = _Step(ps.nearest_neighbors)
    null_test = _Table(ps.null_test)
    om = _Step(ps.om)
    pam = _Step(ps.pam)
    per_person = _Step(ps.per_person)
    predicted_probabilities = _Table(ps.predicted_probabilities)
    preview = _Method(ps.preview)
    quality = _Table(ps.quality)
    rarcat = _Table(ps.rarcat)
    recode = _Step(ps.recode)
    refine = _Step(ps.refine)
    regression = _Table(ps.regression)
    regression_sensitivity = _Table(ps.regression_sensitivity)
    relative_frequency = _Table(ps.relative_frequency)
    remaining_association = _Table(ps.remaining_association)
    rename = _Step(ps.rename)
    reorder_clusters = _Step(ps.reorder_clusters)
    representativeness = _Step(ps.representativeness)
    representatives = _Table(ps.representatives)
    robustness = _Table(ps.robustness)
    robustness_summary = _Table(ps.robustness_summary)
    seriate = _Step(ps.seriate)
    silhouettes = _Step(ps.silhouettes)
    soft_quality = _Table(ps.soft_quality)
    stability = _Method(ps.stability)
    stack_cohorts = _Step(ps.stack_cohorts)
    state_association = _Table(ps.state_association)
    state_distribution = _Table(ps.state_distribution)
    summary_table = _Table(ps.summary_table)
    survival = _Method(ps.survival)
    time_axis = _Step(ps.time_axis)
    to_long = _Step(ps.to_long)
    to_spells = _Step(ps.to_spells)
    to_text = _Step(ps.to_text)
    to_wide = _Step(ps.to_wide)
    transition_rates = _Table(ps.transition_rates)
    tree = _Step(ps.tree)
    tree_nodes = _Table(ps.tree_nodes)
    typical_states = _Table(ps.typical_states)
    ward = _Step(ps.ward)
    ward_tree = _Table(ps.ward_tree)
    weighted = _Step(ps.weighted)
    window = _Step(ps.window)
    with_matrix = _Step(ps.with_matrix)
    write = _Method(ps.write)
    write_table = _Method(ps.write_table)

class PlotNamespace:
    alignment = _Method(ps.plots.alignment)
    coefficients = _Method(ps.plots.coefficients)
    covariates = _Method(ps.plots.covariates)
    crosstab = _Method(ps.plots.crosstab)
    dendrogram = _Method(ps.plots.dendrogram)
    deviance_sweep = _Method(ps.plots.deviance_sweep)
    discrepancy_over_time = _Method(ps.plots.discrepancy_over_time)
    dispersion = _Method(ps.plots.dispersion)
    distribution = _Method(ps.plots.distribution)
    emissions = _Method(ps.plots.emissions)
    entropy = _Method(ps.plots.entropy)
    flagged_index = _Method(ps.plots.flagged_index)
    frequent_sequences = _Method(ps.plots.frequent_sequences)
    index = _Method(ps.plots.index)
    joint_fit = _Method(ps.plots.joint_fit)
    joint_index = _Method(ps.plots.joint_index)
    joint_partitions = _Method(ps.plots.joint_partitions)
    linked_lives = _Method(ps.plots.linked_lives)
    loadings = _Method(ps.plots.loadings)
    mantel = _Method(ps.plots.mantel)
    mds = _Method(ps.plots.mds)
    mean_time = _Method(ps.plots.mean_time)
    memberships = _Method(ps.plots.memberships)
    missing = _Method(ps.plots.missing)
    modal_states = _Method(ps.plots.modal_states)
    model_sizes = _Method(ps.plots.model_sizes)
    model_transitions = _Method(ps.plots.model_transitions)
    null_test = _Method(ps.plots.null_test)
    patterns = _Method(ps.plots.patterns)
    predicted_probabilities = _Method(ps.plots.predicted_probabilities)
    quality = _Method(ps.plots.quality)
    relative_frequency = _Method(ps.plots.relative_frequency)
    representatives = _Method(ps.plots.representatives)
    robustness = _Method(ps.plots.robustness)
    scree = _Method(ps.plots.scree)
    silhouettes = _Method(ps.plots.silhouettes)
    survival = _Method(ps.plots.survival)
    transition_rates = _Method(ps.plots.transition_rates)
    tree = _Method(ps.plots.tree)
    typical_states = _Method(ps.plots.typical_states)
