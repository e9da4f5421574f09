"""Choosing a partition, from a table of criteria or of a null test."""

from dataclasses import dataclass

import polars as pl

from polars_seq.clustering.judging.criteria import CRITERIA
from polars_seq.clustering.judging.evidence import Evidence, is_null_table
from polars_seq.clustering.wording import in_words, method_in_words, partition_in_words
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.interface.display import Displayed
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame

# One criterion of each family. Somers' D, the weighted silhouette and the squared F repeat their
# siblings, and R² only rises. Gamma and C both rank the distances, so they share a vote.
_VOTES = {
    "silhouette": 1.0,
    "point_biserial": 1.0,
    "pseudo_f": 1.0,
    "hubert_gamma": 0.5,
    "hubert_c": 0.5,
}


@dataclass(frozen=True, eq=False)
class Choice(Displayed):
    """The partition that a table favours, and why."""

    k: int
    method: str
    """A method of `compare_partitions` or, for a table from `quality`, the cluster column."""
    explanation: str
    """A few sentences in plain words."""
    ranking: pl.DataFrame
    """``method, k, score`` for each partition, the chosen first. By the criteria, 1 is best on
    all of them. Against a null, the score is the silhouette's lead over the null's mean or, if
    there is no evidence of types, the untied silhouette."""
    beats_null: bool | None = None
    """Whether there is evidence of types; None for a table that is not from `null_test`."""

    def __str__(self) -> str:
        return self.explanation


def choose_k(frame: AnyFrame, distance: str | None = None) -> Choice:
    """Suggest a method and a number of clusters from `null_test` or `compare_partitions`.

    In a table of `null_test`, a partition is evidence of types if its ``p_value`` is at most 0.05
    under every null. Of those at which the silhouette peaks, the test favours the smallest k whose
    lead over the null is within 0.3 ``null_sd`` of the widest, and at that k the method with the
    wider silhouette. From there k climbs to that method's best silhouette and elbow in pseudo R².
    A deep enough ``valley`` is evidence of two types. If there is no evidence, ``beats_null`` is
    False and the choice is only a summary.

    In a table of criteria, each is rescaled from 0, for the worst partition in the table, to 1,
    for the best. The score is the mean of four views: the silhouette, the point-biserial
    correlation, pseudo F, and Hubert's gamma and C together. R² has no say, since it always rises
    with k. Ties go to the smaller k. The criteria measure compactness, not meaning or whether there
    are types, so look at the clusters too.

    Parameters
    ----------
    distance
        In a table with several distances, the one to go by. By default their scores are averaged.

    Examples
    --------
    >>> table = ps.datasets.careers(100, periods=24).seq.om().seq.compare_partitions(range(2, 7))
    >>> choice = table.seq.choose_k()
    >>> choice.ranking.row(0)[:2] == (choice.method, choice.k)
    True
    """
    if is_null_table(frame):
        if distance is not None:
            raise SeqError("The table of null_test() has one distance. Leave distance= out.")
        return choice_by(Evidence.of(frame))
    values = long_criteria(frame).filter(pl.col("k") > 1)
    if distance is not None:
        check_choice("distance", distance, values["distance"].unique(maintain_order=True).to_list())
        values = values.filter(pl.col("distance") == distance)
    values, ranking = _scored(values)
    method, k, _ = ranking.row(0)
    return Choice(k, method, _explanation(values, ranking, sampled=is_sampled(frame)), ranking)


def choice_by(evidence: Evidence) -> Choice:
    explanation = " ".join([evidence.verdict(), evidence.reason(), evidence.tested()])
    method = evidence.favoured["method"]
    return Choice(evidence.k, method, explanation, evidence.ranking(), evidence.beats_null)


def choose_method(frame: AnyFrame, k: int) -> tuple[str, str]:
    """Return the method that a table of criteria favours at one k, and why, in words."""
    values, ranking = _scored(long_criteria(frame).filter(k=k))
    method = ranking["method"][0]
    is_top = (pl.col("merit") >= pl.col("merit").max() - SUM_TIE).over("criterion")
    winners: dict[str, list[str]] = {}
    for (criterion,), top in values.filter(is_top).group_by("criterion", maintain_order=True):
        best = top["method"][0] if top.height == 1 else ""
        winners.setdefault(best, []).append(_criterion_in_words(criterion))
    tied = winners.pop("", [])
    most = "better" if ranking.height == 2 else "best"
    clauses = [
        f"{method_in_words(name)} does {most} on {in_words(winners[name])}"
        for name in ranking["method"]
        if name in winners
    ]
    if tied:
        who = "the two methods" if ranking.height == 2 else "the best methods"
        clauses.append(f"{who} tie on {in_words(tied)}")
    sample = " The criteria were estimated from a sample." if is_sampled(frame) else ""
    return method, f"With {k} clusters, {'; '.join(clauses)}.{sample}"


def _scored(values: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows of `long_criteria` that have a vote, with scores; and the ranking."""
    votes = _votes(values)
    values = values.filter(pl.col("criterion").is_in(list(votes)))
    if values.is_empty():
        raise SeqError(
            f"The table has no value of {listing(_VOTES)} for two or more clusters. Pass the "
            "result of compare_partitions(), on sequences that are not all the same."
        )
    merit = pl.col("merit")
    scale = ("distance", "criterion")
    span = merit.max() - merit.min()
    values = values.with_columns(
        score=pl.when(span > SUM_TIE).then((merit - merit.min()) / span).otherwise(1.0).over(scale),
        vote=pl.col("criterion").replace_strict(votes, return_dtype=pl.Float64),
    )
    score = (pl.col("score") * pl.col("vote")).sum() / pl.col("vote").sum()
    ranking = (
        values.group_by("method", "k", maintain_order=True)
        .agg(score=score.round(9))  # So that scores which differ by rounding sort as equal.
        .sort("score", "k", "method", descending=[True, False, False])
    )
    return values, ranking


def long_criteria(frame: AnyFrame) -> pl.DataFrame:
    """Return ``method, k, distance, criterion, value, merit``; more merit is always better.

    It reads a table from `compare_partitions` or from `quality`, and leaves out null values.
    """
    schema = schema_of(frame)
    criteria = [name for name in CRITERIA if name in schema and schema[name].is_numeric()]
    if not criteria or "k" not in schema or not schema["k"].is_integer():
        raise SeqError(
            "Expected a table of criteria, with a whole number in 'k' and columns such as "
            f"'silhouette', but the frame has {listing(schema)}. Call compare_partitions() first."
        )
    source = "method" if "method" in schema else "partition"
    labels = {"method": source, "distance": "distance"}
    table = (
        frame.lazy()
        .select(
            pl.col("k").cast(pl.Int64),
            pl.col(criteria).cast(pl.Float64),
            **{
                new: pl.col(old).cast(pl.String).fill_null("") if old in schema else pl.lit("")
                for new, old in labels.items()
            },
        )
        .collect()
    )
    # Explanations and legends follow the order of these rows, which unpivot does not promise.
    values = pl.concat(
        table.select("method", "k", "distance", criterion=pl.lit(name), value=name)
        for name in criteria
    ).filter(pl.col("value").is_finite() & pl.col("k").is_not_null())
    if values.drop("value").is_duplicated().any():
        raise SeqError(
            f"The table has several rows for one {source}, k and distance. Filter it, or give the "
            f"runs different names in {source!r}."
        )
    minimised = pl.col("criterion").is_in([n for n, c in CRITERIA.items() if c.is_minimised])
    return values.with_columns(merit=pl.when(minimised).then(-pl.col("value")).otherwise("value"))


def is_best(*groups: str) -> pl.Expr:
    """Mark the rows of `long_criteria` with the most merit in their group, at the least such k."""
    is_top = pl.col("merit") >= pl.col("merit").max() - SUM_TIE
    return (is_top & (pl.col("k") == pl.col("k").filter(is_top).min())).over(groups)


def is_sampled(frame: AnyFrame) -> bool:
    """Tell whether any of a table's criteria were estimated from a sample."""
    is_labelled = schema_of(frame).get("sampled") == pl.Boolean
    return is_labelled and read_columns(frame, ["sampled"]).to_series().any()


def _votes(values: pl.DataFrame) -> dict[str, float]:
    """Let the weighted silhouette stand in where light clusters leave gaps in the plain one."""
    n_plain, n_weighted = (
        (values["criterion"] == name).sum() for name in ("silhouette", "silhouette_weighted")
    )
    stand_ins = {"silhouette": "silhouette_weighted"} if n_weighted > n_plain else {}
    return {stand_ins.get(name, name): vote for name, vote in _VOTES.items()}


def _explanation(values: pl.DataFrame, ranking: pl.DataFrame, *, sampled: bool) -> str:
    method, k, _ = ranking.row(0)
    is_chosen = (pl.col("method") == method) & (pl.col("k") == k)
    chosen = partition_in_words(method, k)
    if ranking.height == 1:
        sentences = [f"The only partition scored is {chosen}."]
    else:
        several = values["distance"].n_unique() > 1
        sentences = [
            f"Of the {ranking.height} partitions compared, the best across the criteria"
            f"{' and the distances' if several else ''} is {chosen}.",
            *_preferences(values, method, k),
        ]
    widths = values.filter(is_chosen & pl.col("criterion").str.starts_with("silhouette"))["value"]
    if len(widths):
        over = ", averaged over the distances" if len(widths) > 1 else ""
        sentences.append(
            f"Its average silhouette width is {widths.to_numpy().mean():.2f}{over}. Data without "
            "types can score as well, so only null_test() tells whether there are any."
        )
    rivals = ranking.filter(pl.col("k") != k)
    if rivals.height:
        is_close = rivals["score"][0] > ranking["score"][0] - 0.05
        rival = partition_in_words(*rivals.row(0)[:2])
        sentences.append(
            f"{'Nearly as good' if is_close else 'The best with another k'} is {rival}."
        )
        if k == ranking["k"].max():
            sentences.append("No larger k was tried, so a larger one may be better still.")
    if sampled:
        sentences.append("The criteria were estimated from a sample.")
    return " ".join(sentences)


def _preferences(values: pl.DataFrame, method: str, k: int) -> list[str]:
    """Say which criteria agree with the choice, and what the others prefer."""
    means = values.group_by("criterion", "method", "k", maintain_order=True).agg(
        merit=pl.col("score").mean()
    )
    is_top = (pl.col("merit") >= pl.col("merit").max() - SUM_TIE).over("criterion")
    backers: dict[tuple[str, int], list[str]] = {}
    for (criterion,), top in means.filter(is_top).group_by("criterion", maintain_order=True):
        tied = top.sort("k", "method").select("method", "k").rows()
        label = _criterion_in_words(criterion)
        backers.setdefault((method, k) if (method, k) in tied else tied[0], []).append(label)
    agreeing = backers.pop((method, k), [])
    sentences = [
        f"It is the best on {in_words(agreeing)}."
        if agreeing
        else "It is a compromise: no criterion alone puts it first."
    ]
    for partition, labels in backers.items():
        sentences.append(f"On {in_words(labels)}, the best is {partition_in_words(*partition)}.")
    return sentences


def _criterion_in_words(criterion: str) -> str:
    label = CRITERIA[criterion].label
    return label if label.startswith("Hubert") else f"the {label[0].lower()}{label[1:]}"
