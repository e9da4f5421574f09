"""Regression trees of sequences: groups that covariates define, as unlike each other as can be."""

from functools import partial

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, warn, whole_number
from polars_seq.core.frames import column_names, schema_of
from polars_seq.core.typing import AnyFrame, Array, Columns, Frame, Integers
from polars_seq.discrepancies.discrepancy import load_covariates
from polars_seq.discrepancies.split_significance import covariate_p_values
from polars_seq.discrepancies.splits import MOST_LEVELS_TO_ENUMERATE, Split, best_split
from polars_seq.matrices.handles import resolve_distance, resolve_distances
from polars_seq.regressions.formulas.covariates import covariate_terms
from polars_seq.regressions.formulas.design import categorical_columns, labels_of, variable_of
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.f_ratios import finite, quotient

MAX_LEVELS = 500
MAX_DEPTH = 12


def tree(
    frame: Frame,
    by: Columns,
    *,
    distance: str | None = None,
    min_size: float = 0.05,
    max_depth: int = 5,
    squared: bool = False,
    permutations: int = 0,
    alpha: float | None = None,
    sample: int | None = None,
    seed: int = 0,
    name: str = "leaf",
    overwrite: bool = False,
) -> Frame:
    """Split people on covariates, again and again, into groups with similar sequences.

    Adds ``leaf``, the way from the root (``"LR"`` is left, then right), and ``leaf_rules``, the
    conditions along it. A row with a null covariate gets nulls. `tree_nodes` lists the nodes and
    judges them on any distance, and ``plot.tree`` draws them.

    Parameters
    ----------
    by
        The covariates. Numbers are split at a threshold, and anything else into two sets.
    min_size
        Each side of a split must weigh more than this; below 1, it is a share of everyone.
    max_depth
        The root has depth 1.
    squared
        Whether to square the distances.
    permutations, alpha
        With permutations, a node is split only on a covariate whose p-value is at most `alpha`,
        by default 0.01. That allows for the search over covariates and splits, and is on at most
        5,000 people.
    sample
        Grow the tree on so many people, drawn at random. Everyone still gets a leaf.

    Examples
    --------
    >>> careers = ps.datasets.careers(500, periods=24).seq.om()
    >>> grown = careers.seq.tree(["education", "siblings"], max_depth=2)
    >>> grown.select("leaf", "leaf_rules").unique().sort("leaf").rows()
    [('L', ['education=secondary']), ('R', ['education=tertiary'])]
    """
    check_free(frame, [name, f"{name}_rules"], overwrite=overwrite)
    check_choice("squared", squared, (True, False))
    columns = column_names(frame, by)
    min_size = real_number("min_size", min_size)
    permutations = whole_number("permutations", permutations, minimum=0)
    if alpha is not None and not permutations:
        raise SeqError("alpha= is the level of a test, and none is made. Pass permutations=999.")
    level = real_number("alpha", 0.01 if alpha is None else alpha, maximum=1.0, positive=True)
    if permutations and level * (permutations + 1) < 1:
        raise SeqError(f"{permutations} permutations cannot reach alpha={level:g}. Use more.")
    if whole_number("max_depth", max_depth) > MAX_DEPTH:
        raise SeqError(
            f"max_depth={max_depth} is past the limit of {MAX_DEPTH}. Use a smaller one."
        )
    distance = resolve_distance(frame, distance)
    cases = load_covariates(frame, distance, columns)
    drawn = cases.sample(sample, seed)
    weight = np.zeros(len(cases))
    weight[drawn.origin] = drawn.weight * drawn.scale
    categorical = _categorical(frame, drawn)
    least_size = min_size * weight.sum() if min_size < 1 else min_size
    test = partial(covariate_p_values, squared=squared, permutations=permutations, seed=seed)

    def find_split(units: Integers) -> Split | None:
        units = units[weight[units] > 0]  # Those who were not drawn only follow the splits.
        if weight[units].sum() <= 2 * least_size:
            return None
        candidates = columns
        if permutations:
            node = drawn.keep(np.flatnonzero(np.isin(drawn.origin, units)[drawn.unit]))
            p_values = test(node, categorical, least_size / weight[units].sum())
            candidates = [column for column in columns if p_values[column] <= level]
        codes = {column: cases.groups[column].codes[units] for column in candidates}
        view = cases.view.subset(units)
        return best_split(view, weight[units], codes, categorical, least_size, squared=squared)

    def grow(units: Integers, path: str, rules: list[str]) -> list[tuple[str, list[str], Integers]]:
        """Return the leaves below a node, from left to right."""
        split = find_split(units) if len(path) + 1 < max_depth else None
        if split is None:
            return [(path, rules, units)]
        goes_left, (left_rule, right_rule) = _sides(split, cases, units)
        left = grow(units[goes_left], path + "L", [*rules, left_rule])
        return left + grow(units[~goes_left], path + "R", [*rules, right_rule])

    leaves = grow(np.arange(len(cases)), "", [])
    leaf = np.empty(len(cases), dtype=np.int64)
    for number, (_, _, units) in enumerate(leaves):
        leaf[units] = number
    paths = [path for path, _, _ in leaves]
    results = {
        name: pl.Series(paths, dtype=pl.Enum(paths)),
        f"{name}_rules": pl.Series([rules for _, rules, _ in leaves], dtype=pl.List(pl.String)),
    }
    added = [cases.per_unit(own, values.gather(leaf)) for own, values in results.items()]
    return add_columns(frame, added, inputs=cases.inputs, overwrite=overwrite)


def _categorical(frame: AnyFrame, cases: Cases) -> set[str]:
    groups = cases.groups
    schema = schema_of(frame)
    formula = covariate_terms(frame, "by", list(groups))
    names = {
        n for n in categorical_columns(frame, formula, ["cluster"]) if not schema[n].is_temporal()
    }
    for name, each in groups.items():
        if name not in names and schema[name].is_numeric():
            variable_of(each.levels, categorical=False)
        if name in names and len(each) > MAX_LEVELS:
            raise SeqError(
                f"Column {name!r} has {len(each):,} categories, and the limit is {MAX_LEVELS}. "
                "If it holds numbers stored as text, cast them; otherwise merge its categories."
            )
    if many := [name for name in sorted(names) if len(groups[name]) > MOST_LEVELS_TO_ENUMERATE]:
        warn(
            f"With over {MOST_LEVELS_TO_ENUMERATE} categories, not every split of {listing(many)} "
            "can be tried, so a local search is used. Merge categories for the very best split."
        )
    return names


def _sides(split: Split, cases: Cases, units: Integers) -> tuple[Array, list[str]]:
    """Return which units go left, and each side's condition."""
    name = split.variable
    groups = cases.groups[name]
    codes = groups.codes[units]
    if not split.is_categorical:
        limit = labels_of(groups.levels.gather(split.left[-1:]))[0].removesuffix(".0")
        return codes <= split.left[-1], [f"{name} ≤ {limit}", f"{name} > {limit}"]
    goes_left = np.isin(codes, split.left)
    conditions = []
    for side in (goes_left, ~goes_left):
        labels = labels_of(groups.levels.gather(np.unique(codes[side])))
        conditions.append(f"{name}={' | '.join(labels)}")
    return goes_left, conditions


def node_rules(table: pl.DataFrame, leaf: str) -> dict[str, list[str]]:
    """Return the conditions that lead to each node that has a row, in pre-order."""
    leaves = (
        table.select(path=table[leaf], rules=table[f"{leaf}_rules"]).drop_nulls("path").unique()
    )
    if leaves["path"].is_duplicated().any() or any(
        len(path) != len(rules or []) for path, rules in leaves.rows()
    ):
        raise SeqError(f"{leaf!r} and its rules no longer agree. Grow the tree again.")
    nodes = {
        path[:depth]: rules[:depth]
        for path, rules in leaves.rows()
        for depth in range(len(path) + 1)
    }
    return dict(sorted(nodes.items()))


def leaf_columns(frame: AnyFrame, leaf: str) -> list[str]:
    """Return the two columns that `tree` added, which the frame must have."""
    schema = schema_of(frame)
    if (
        not isinstance(leaf, str)
        or leaf not in schema
        or schema.get(f"{leaf}_rules") != pl.List(pl.String)
    ):
        raise SeqError(
            f"The frame has no tree in {leaf!r} and '{leaf}_rules'. Grow one with tree(), and pass "
            "its name= here."
        )
    return [leaf, f"{leaf}_rules"]


def tree_nodes(
    frame: AnyFrame,
    leaf: str = "leaf",
    *,
    distance: Columns | None = None,
    squared: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """List a tree's nodes, and judge them on each distance, whichever one it was grown on.

    Returns ``distance, node, rule, is_leaf``; the node's people ``n``, their ``weight`` and
    ``discrepancy``; ``split_r2``, the share of its discrepancy that its own split explains;
    ``pseudo_r2``, the share that all the leaves below it explain, so the root's is the tree's; and
    ``sampled``.

    Parameters
    ----------
    leaf
        The column that `tree` added.
    distance, squared, sample
        As in `discrepancy`.

    Examples
    --------
    >>> careers = ps.datasets.careers(500, periods=24).seq.om()
    >>> careers.seq.tree("education").seq.tree_nodes().select("node", "rule").rows()
    [('', 'all'), ('L', 'education=secondary'), ('R', 'education=tertiary')]
    """
    check_choice("squared", squared, (True, False))
    columns = leaf_columns(frame, leaf)
    distances = resolve_distances(frame, distance)
    cases = load_aligned(frame, distances, groups=[leaf], columns=columns).sample(sample, seed)
    groups = cases.groups[leaf]
    paths = groups.levels.cast(pl.String).to_list()
    every_node = node_rules(cases.table, leaf)
    nodes = [node for node in every_node if any(path.startswith(node) for path in paths)]
    below = np.array([[path.startswith(node) for path in paths] for node in nodes], dtype=float)
    is_leaf = [node in paths for node in nodes]
    keys = {
        "node": nodes,
        "rule": [" & ".join(every_node[node]) or "all" for node in nodes],
        "is_leaf": is_leaf,
    }
    weight = cases.weight * cases.scale
    sizes = below @ np.bincount(groups.codes, weight)
    # Each depth of the tree is a partition into nodes; a leaf stands for itself further down.
    number = {node: place for place, node in enumerate(nodes)}
    depths = range(max(map(len, paths)) + 1)
    partitions = [np.array([number[path[:d]] for path in paths])[groups.codes] for d in depths]
    tables = []
    for name, view in cases.views.items():
        within = [sums.within(squared=squared) for sums in cluster_sums(view, weight, partitions)]
        own = {node: within[len(node)][number[node]] for node in nodes}
        squares = np.array(list(own.values()))
        in_children = np.array([own.get(f"{node}L", 0) + own.get(f"{node}R", 0) for node in nodes])
        in_leaves = below @ np.array([own[path] for path in paths])
        of_parents = np.where(is_leaf, np.nan, squares)
        numbers = {
            "n": below @ np.bincount(groups.codes, cases.people),
            "weight": sizes,
            "discrepancy": squares / sizes,
            "split_r2": 1 - quotient(in_children, of_parents),
            "pseudo_r2": 1 - quotient(in_leaves, of_parents),
        }
        tables.append(pl.DataFrame({"distance": name, **keys, **numbers}))
    return finite(pl.concat(tables)).with_columns(sampled=cases.sampled)
