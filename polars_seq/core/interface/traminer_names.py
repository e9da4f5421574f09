"""Errors that lead from the names in R's TraMineR and WeightedCluster to ours."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

from polars_seq.core.columns.stacks import check_takes_a_stack
from polars_seq.core.errors import SeqError

# Each call here, with the R functions that it stands for.
_FUNCTIONS = {
    "df.seq.from_wide(), or from_long(), from_spells() or from_text()": "seqdef seqdecomp",
    "df.seq.to_wide(), or to_long(), to_spells() or to_text()": "seqformat seqconc",
    "df.schema['seq'].inner.categories": "alphabet seqstatl",
    "df.seq.recode()": "seqrecode",
    "df.seq.coarsen(ties='alphabet')": "seqgranularity",
    "df.seq.missing_summary()": "seqhasmiss",
    "df.seq.impute()": "seqimpute",
    "df.seq.plot.missing()": "seqmissIplot",
    "df.seq.state_distribution()": "seqstatd",
    "df.seq.modal_states()": "seqmodst",
    "df.seq.mean_time()": "seqmeant seqstatf",
    "df.seq.transition_rates()": "seqtrate",
    "df.seq.frequent_sequences()": "seqtab",
    "df.seq.indicators(), or an expression such as pl.col('seq').seq.entropy()": (
        "seqindic seqlength seqtransn seqsubsn seqient seqici seqST seqivardur seqivolatility "
        "seqipos seqintegr seqibad seqidegrad seqinsecurity seqprecarity"
    ),
    "pl.col('seq').seq.spell_states(), durations() or time_in()": "seqdss seqdur seqistatd",
    "pl.col('seq').seq.first_occurrence() or contains()": "seqfpos seqpm",
    "df.seq.om(), or df.seq.distance() for any other measure": "seqdist seqLLCS seqLLCP",
    "df.seq.costs()": "seqcost seqsubm",
    "df.seq.joint()": "seqMD seqdistmc",
    "df.seq.mantel()": "dissdomassoc",
    "df.seq.state_association()": "seqdomassoc",
    "df.seq.pam()": "wcKMedoids",
    "df.seq.clara()": "seqclararange",
    "df.seq.plot.index(membership='membership'), after fanny()": "fuzzyseqplot",
    "df.seq.ward() or linkage()": "hclust cutree agnes",
    "df.seq.quality()": "wcClusterQuality",
    "df.seq.silhouettes()": "wcSilhouetteObs",
    "df.seq.compare_partitions()": "wcKMedRange wcCmpCluster",
    "df.seq.null_test()": "seqnull seqnullcqi",
    "df.seq.remaining_association()": "clustassoc",
    "df.seq.name_clusters()": "seqclustname",
    "df.seq.center_distances() or medoids()": "disscenter",
    "df.seq.representatives()": "seqrep dissrep",
    "df.seq.relative_frequency()": "seqrf dissrf",
    "df.seq.mds()": "cmdscale",
    "df.seq.group_discrepancy()": "dissvar",
    "df.seq.discrepancy()": "dissassoc dissmfacw",
    "df.seq.discrepancy_over_time()": "seqdiff",
    "df.seq.tree()": "seqtree disstree disstreeleaf",
    "df.seq.frequent_patterns()": "seqecreate seqefsub seqeconstraint",
    "df.seq.discriminant_patterns()": "seqecmpgroup",
    "df.seq.has_pattern()": "seqeapplysub",
    "df.seq.compare_groups()": "seqCompare seqBIC seqLRT",
    "df.seq.typical_states()": "seqimplic",
    "df.seq.linked_lives()": "seqpolyads",
    "df.seq.markov_mixture()": "build_mm build_mmm",
    "df.seq.hmm()": "build_hmm build_mhmm build_lcm hidden_paths",
    "df.seq.alignment()": "seqalign",
    "df.seq.plot.distribution()": "seqdplot seqplot",
    "df.seq.plot.entropy()": "seqHtplot",
    "df.seq.plot.modal_states()": "seqmsplot",
    "df.seq.plot.mean_time()": "seqmtplot",
    "df.seq.plot.frequent_sequences()": "seqfplot",
    "df.seq.plot.index()": "seqiplot seqIplot",
    "df.seq.plot.joint_index()": "seqplotMD",
    "df.seq.plot.representatives()": "seqrplot",
    "df.seq.plot.relative_frequency()": "seqrfplot",
    "df.seq.plot.tree()": "seqtreedisplay",
}
_WEIGHTS = "Weights are a column: call df.seq.weighted('column') once, and every method uses them."
# Each R argument, with the names that it has here, of which a function takes at most one.
_ARGUMENTS = {
    "sm": ("costs",),
    "group": ("by", "cluster"),
    "clustering": ("cluster",),
    "diss": ("distance", "distances"),
    "seqdata": ("sequence",),
    "var": ("columns", "column"),
    "alphabet": ("states",),
    "labels": ("states",),
    "missing": ("null_values",),
    "left": ("leading",),
    "right": ("trailing",),
    "with_missing": ("missing",),
    "method": ("measure",),
    "refseq": ("reference",),
    "R": ("permutations",),
    "cpal": ("colors",),
    "sortv": ("sort",),
    "main": ("title",),
}
# What to do where the function has no such argument.
_ELSEWHERE = {
    "weights": _WEIGHTS,
    "weighted": _WEIGHTS,
    "sm": "Substitution costs are costs=, in om() and distance().",
    "group": "Groups are by=, in the methods that split their result. Here, filter the rows.",
    "by": "To analyse groups apart, call it on each frame of df.partition_by('column').",
    "with_missing": "It is missing='state', in the methods that take it.",
    "refseq": "Distances to a reference come from df.seq.distance_to().",
    "gaps": "Gaps are kept. To delete them, pass missing='drop' when measuring.",
}


class ArgumentNameError(SeqError, TypeError):
    """An argument under its name in R. Like any unknown argument, it is a TypeError too."""


def no_attribute(owner: object, description: str, name: str) -> AttributeError:
    """Return the error for an unknown name, with our call if it is one of R's functions."""
    message = f"{description} has no attribute {name!r}."
    for call, functions in _FUNCTIONS.items():
        if name.lower() in functions.lower().split():
            return AttributeError(f"{message} For R's {name}, use {call}.", name=name)
    # From `name` and `obj`, Python suggests the nearest spelling.
    return AttributeError(message, name=name, obj=owner)


def refusing_r_arguments(function: Callable[..., Any], module: str) -> Callable[..., Any]:
    """Wrap a public function of a module, so that R's names for its arguments get ours.

    Every public call passes here, so this is also where a stack of imputations is refused.
    """
    parameters = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        check_takes_a_stack(function, arguments[0] if arguments else options.get("frame"))
        try:
            return function(*arguments, **options)
        except (TypeError, SeqError) as error:
            # Only after a failure, since a user's own measure may well have a parameter `weights`.
            for name in options:
                is_cause = isinstance(error, TypeError) or repr(name) in str(error)
                if is_cause and name not in parameters and (advice := _advice(name, parameters)):
                    message = f"{function.__name__}() has no {name}=. {advice}"
                    raise ArgumentNameError(message) from None
            raise

    checked.__module__ = module  # Where pickle finds it.
    return checked


def _advice(argument: str, parameters: Collection[str]) -> str | None:
    for ours in _ARGUMENTS.get(argument, ()):
        if ours in parameters:
            return f"R's {argument}= is {ours}= here."
    return _ELSEWHERE.get(argument)
