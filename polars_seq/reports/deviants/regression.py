"""The regression with and without the deviant cases, and what may be concluded from that."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from polars_seq import plots
from polars_seq.core.errors import SeqError, SeqWarning, counted, listing, noting_warnings
from polars_seq.core.frames import require_columns, schema_of
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import AnyFrame
from polars_seq.disclosure.cells import min_cell
from polars_seq.regressions.formulas.parsing import parse_formula
from polars_seq.regressions.regression import regression_sensitivity
from polars_seq.regressions.sensitivity import coefficient_changes, coefficient_shifts
from polars_seq.reports.deviants.covariates import describe_covariates
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.own_columns import with_new_names

SAMPLE = "without_deviant"
DRAWS = 99
_LEVEL = 0.05
_MOST_NAMED = 4
# People times coefficients, up to which a finding is confirmed by fitting random samples.
_MOST_TO_REFIT = 30_000
_KEYS = ("sample", "outcome", "term")
_ESTIMATES = ("estimate", "std_error", "p_value", "n", "weight", "estimable")
_CHANGES = ("estimate_all", "estimate", "p_value_all", "p_value", "change")
_SHIFTS = ("shift", "random_low", "random_high", "p_value", "p_adjusted")
_IS_SLOPE = pl.col("term") != "Intercept"


def checked_formula(frame: AnyFrame, formula: str | None, reference: object) -> str | None:
    """Refuse a mistaken formula before any long work, and give it an outcome."""
    if formula is None:
        if reference:
            raise SeqError("reference= sets the base levels of a model. Give formula= too.")
        return None
    parsed = parse_formula(formula)
    # A user's column answers to its name once set aside, too; the typology is yet to be made.
    known = {"cluster", *(f"own_{name}" for name in schema_of(frame))}
    require_columns(frame, [name for name in parsed.columns if name not in known])
    return formula if parsed.outcome else f"cluster ~ {formula.strip().removeprefix('~').strip()}"


def regress(draft: Draft, formula: str, reference: Mapping[str, Any], numbers: pl.Series) -> None:
    """Fit the model on each sample. `numbers` is the cluster column before it was named."""
    formula, bases = in_new_names(draft, formula, reference, numbers)
    draft.script.comment("The model, with and without the deviant cases")
    table = draft.script.apply(
        f"estimates = {draft.analysed}", regression_sensitivity, formula, reference=bases
    )
    shifts = shifts_of(draft, formula, bases, table)
    describe_covariates(draft, parse_formula(formula), list(bases))
    _present(draft, table, shifts)
    draft.methods.append(about_model(draft.lives, formula, bases, table, shifts["draws"][0]))


def in_new_names(
    draft: Draft, formula: str, reference: Mapping[str, Any], numbers: pl.Series
) -> tuple[str, dict[str, Any]]:
    """Return the formula and the base levels, with the columns and clusters as they are named."""
    # In a formula, "cluster" is always the typology; any other name is the user's column.
    renamed = {old: new for old, new in draft.renamed.items() if old != "cluster"}
    formula = with_new_names(formula, renamed)
    levels = map(str, groups_of(numbers).levels)
    names = dict(zip(levels, groups_of(draft.lives["cluster"]).levels, strict=True))
    bases = {
        renamed.get(name, name): names.get(str(level), level) if name == "cluster" else level
        for name, level in reference.items()
    }
    return formula, bases


def shifts_of(
    draft: Draft, formula: str, bases: Mapping[str, Any], table: pl.DataFrame
) -> pl.DataFrame:
    """Test how far the estimates in `table` move without the deviant cases."""
    everyone = table.filter(sample="all")
    is_small = everyone["n"][0] * everyone.height <= _MOST_TO_REFIT
    options = {"reference": bases, "samples": SAMPLE, "seed": draft.seed}
    test = partial(draft.script.apply, "shifts = lives", coefficient_shifts, formula, **options)
    # The table's fits have given these warnings.
    with noting_warnings() as notes, warnings.catch_warnings(action="ignore", category=SeqWarning):
        earlier = set(notes)
        shifts: pl.DataFrame = test(draws=0)
        # The approximation is quick, but too bold where few people have a category.
        if moved_slopes(shifts).height and is_small:
            with threadpool_limits(1, "blas"):  # On small fits its threads only spin.
                shifts = test(draws=DRAWS)
        for repeated in set(notes) - earlier:
            del notes[repeated]
    return shifts


def moved_slopes(shifts: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `coefficient_shifts` on which the report says that a conclusion rests."""
    moved = shifts.filter(pl.col("p_adjusted") <= _LEVEL, sample=SAMPLE)
    return moved.sort("p_adjusted", maintain_order=True)


def _present(draft: Draft, table: pl.DataFrame, shifts: pl.DataFrame) -> None:
    changes = coefficient_changes(table)
    slopes = changes.filter(_IS_SLOPE, sample=SAMPLE)
    findings = list(filter(None, [conclusion(shifts, table), _about_changes(slopes)]))
    if not draft.lives["deviant"].any():
        findings = ["With no deviant cases, the regression is the same in every sample."]
    draft.findings.extend(findings)
    explanation = (
        "The same model is fitted on all cases, without those far from their cluster or medoid "
        "(dissimilar), without noise, and without any deviant case. A smaller sample has other "
        "estimates and wider errors whoever is left out, so each shift is set against those from "
        "leaving out as many people of each cluster at random."
    )
    section = draft.section("Do the conclusions depend on them?", explanation, " ".join(findings))
    if slopes.height:
        caption = "Coefficients with 95% intervals; filled marks are significant."
        section.add("coefficients", caption, plots.coefficients(table, per_row=3))
    caption = (
        "Each coefficient's shift without any deviant case, and the middle 95% of the shifts "
        "without random cases. The adjusted p-value allows for the number of coefficients."
    )
    shown = shifts.filter(_IS_SLOPE).select("outcome", "term", *_SHIFTS)
    section.add("coefficient_shifts", caption, shifts, shown=shown)
    caption = "The coefficients whose sign or significance changes, by sample; the file has all."
    changed = changes.filter(_IS_SLOPE, pl.col("change").is_not_null())
    section.add("coefficient_changes", caption, changes, shown=changed.select(*_KEYS, *_CHANGES))
    section.add(
        "coefficients", "All the estimates.", table, shown=table.select(*_KEYS, *_ESTIMATES)
    )


def conclusion(shifts: pl.DataFrame, table: pl.DataFrame, *, with_estimates: bool = True) -> str:
    """Say whether the estimates in `table` rest on the deviant cases."""
    slopes = coefficient_changes(table).filter(_IS_SLOPE, sample=SAMPLE)
    n_tested = shifts["p_adjusted"].count()
    if not n_tested:
        return "No coefficient can be estimated both with and without the deviant cases."
    kind = "comparable coefficient" if n_tested < slopes.height else "coefficient"
    tested = counted(n_tested, kind)
    moved = moved_slopes(shifts).join(slopes, on=_KEYS, maintain_order="left")
    if moved.is_empty():
        return (
            "There is no evidence that the regression depends on the deviant cases. Leaving them "
            f"out moves none of the {tested} further than leaving out random cases would."
        )
    several = slopes["outcome"].n_unique() > 1
    named = (
        f"{term}{f' for “{outcome}”' * several}"
        + f" (from {before:.3g} to {after:.3g})" * with_estimates
        for outcome, term, before, after in moved["outcome", "term", *_CHANGES[:2]].rows()
    )
    one = moved.height == 1
    return (
        f"Leaving out the deviant cases moves {moved.height} of the {tested} further than leaving "
        f"out random cases would: {listing(named, _MOST_NAMED, quote=False)}. The exact size of "
        f"{'this estimate' if one else 'these estimates'} rests on the deviant cases."
    )


def _about_changes(slopes: pl.DataFrame) -> str:
    """Count what changes. This describes the table, and is no test."""
    is_lost = pl.col("estimate_all").is_not_null() & pl.col("estimate").is_null()
    n_lost = slopes.filter(is_lost).height
    n_significance = slopes.filter("changes_significance").height
    n_sign = slopes.filter("changes_sign").height
    sentences = []
    if n_significance or n_sign:
        sentences.append(
            f"Without the deviant cases, {_change(n_significance)} significance (at 5%). "
            f"{_change(n_sign).capitalize()} sign. A smaller sample alone can do that."
        )
    if n_lost:
        lost = counted(n_lost, "coefficient")
        sentences.append(f"{lost} cannot be estimated without the deviant cases.")
    return " ".join(sentences)


def _change(n: int) -> str:
    return f"{n:,} coefficients change" if n > 1 else f"{'one' if n else 'no'} coefficient changes"


def about_model(
    frame: pl.DataFrame, formula: str, bases: Mapping[str, Any], table: pl.DataFrame, draws: int
) -> str:
    chosen = "".join(f"{name} = {level}; " for name, level in bases.items())
    errors = "sandwich (HC3)" if "seq_weight" in frame.columns else "model-based"
    kind = "linear" if "odds_ratio" not in table.columns else "logistic"
    kind = f"multinomial {kind}" if table["outcome"].n_unique() > 1 else kind
    n_missing = "any cases" if min_cell() else counted(table["n_missing"][0], "case")
    random = f"{draws} samples" if draws else "the normal approximation to samples"
    return (
        f"The {kind} model {formula} was fitted on all cases and without the dissimilar (a or "
        f"b), the noise and all deviant cases, with {errors} standard errors and 95% intervals "
        f"(reference levels: {chosen}{'otherwise ' if chosen else ''}the first of each "
        f"variable; {n_missing} left out for missing covariates). "
        f"The shifts without all deviant cases were tested at 5% against {random} that left out "
        "as many of each cluster at random, adjusted for the number of coefficients by "
        f"{'max-T' if draws else 'the Bonferroni rule'}."
    )
