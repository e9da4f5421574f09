"""Testing a typology against simulated data that have no types."""

from collections.abc import Iterable

import polars as pl

from polars_seq.clustering.partitions import METHODS
from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.typing import AnyFrame
from polars_seq.stats.cases import load_cases
from polars_seq.validation.nulls.models import NULL_MODELS
from polars_seq.validation.nulls.repeating import NullTest

USUAL_KS = range(2, 16)


def null_test(
    frame: AnyFrame,
    k: int | Iterable[int] = USUAL_KS,
    *,
    method: str | Iterable[str] = "pam",
    null: str | Iterable[str] = "markov",
    replicates: int = 99,
    distance: str | None = None,
    sample: int | None = None,
    stop_early: bool = False,
    seed: int = 0,
) -> pl.DataFrame:
    """Test whether the data cluster better than simulated data that have no types.

    Each replicate simulates as many people, with the same weights, lengths and gaps, and repeats
    the analysis: estimated costs, distances, clusters and their average silhouette width. Read the
    result with `choose_k`, and draw it with ``.seq.plot.null_test()``.

    Parameters
    ----------
    k
        The numbers of clusters. The default stops at the number of distinct sequences.
    method
        One or several of the methods of `compare_partitions`. ``"ward"`` is the quickest.
    null
        One or several models, each tested by itself. ``"markov"``, one chain with the data's
        transition rates, is usually the hardest to beat. ``"combined"`` draws the order and the
        durations of spells at random, ``"sequencing"`` only the order, ``"duration"`` only the
        durations, and ``"stateindep"`` each period's state by itself.
    sample
        Draw people at random until they have this many distinct sequences, or are 20 times as
        many, and test those. So a dominant sequence keeps its share, but crowds out no others.
    stop_early
        Stop once no p-value could end at 0.1 or below, after at least 19 replicates.

    Returns
    -------
    polars.DataFrame
        ``null``, ``method``, ``k``, and the data's ``silhouette``; its ``null_mean`` and
        ``null_sd`` over the replicates; ``z``; and ``p_value``, adjusted for the search over k and
        the methods. ``null_low`` and ``null_high`` hold the middle 95% of the replicates, and
        ``max_t_low`` and ``max_t_high`` that of their largest z.

        Clusters of identical sequences have wide silhouettes even when they are one period apart.
        In ``silhouette_untied``, nobody is closer to their cluster than twice what one period
        makes. Where that is 0.01 or more lower, it is tested too, and ``p_value`` is the larger of
        the two; ``p_plain`` is that of the silhouette alone.

        Then come the data's ``pseudo_r2``, the ``replicates`` run, the people ``n``, whether they
        were ``sampled``, and whether the ``costs`` were ``"estimated"`` again, ``"fixed"``, or kept
        as ``"saved"`` by a study that did not record their method.

        If no silhouette beats the null, the rows with k = 2 have a ``valley``: by how many standard
        errors the border of the two clusters is less crowded than their centres. It is evidence of
        types too if it exceeds ``valley_needed``, which is set by up to 99 replicates of its own.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24).seq.om()
    >>> careers.seq.null_test([2, 3], method="ward", replicates=19).select("null", "k").rows()
    [('markov', 2), ('markov', 3)]
    """
    methods = listed("method", method)
    for each in methods:
        check_choice("method", each, METHODS)
    models = listed("null", null)
    for each in models:
        check_choice("null", each, NULL_MODELS)
    ks = [whole_number("k", each, minimum=2) for each in listed("k", k)]
    n_replicates = whole_number("replicates", replicates, minimum=2)
    check_choice("stop_early", stop_early, (False, True))
    sample = None if sample is None else whole_number("sample", sample, minimum=2)
    test = NullTest(load_cases(frame, distance), sample, seed)
    if len(test.people) < 2:
        raise SeqError(
            "Everyone tested has the same sequence, so there is nothing to cluster. Check any "
            "filter() or, with sample=, raise it."
        )
    if k is USUAL_KS:
        ks = [each for each in ks if each <= len(test.people)]
    return test.table(ks, methods, models, n_replicates, stop_early=stop_early)
