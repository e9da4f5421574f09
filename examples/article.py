"""An article's results section on work and family careers: its text, figures and tables.

    python examples/article.py results
    python examples/article.py results --pairfam activity.csv family.csv --width 85mm --grey

Without files it simulates people. The pairfam files are those of Raab and Struffolino's textbook,
Sequence Analysis (2022), with a column for each month from age 18 to 40.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

import polars_seq as ps

WORK = (
    "Education", "Military or civil service", "Part-time", "Full-time", "Self-employed",
    "Parental leave", "Marginal job", "Unemployed",
)  # fmt: skip
FAMILY = (
    "Single", "Single, children", "Living apart", "Living apart, children", "Cohabiting",
    "Cohabiting, children", "Married", "Married, 1 child", "Married, 2+ children",
)  # fmt: skip
FAMILY_COLORS = {
    FAMILY[:2]: "greys",
    FAMILY[2:4]: "oranges",
    FAMILY[4:6]: "greens",
    FAMILY[6:]: "blues",
}
MONTHS = 264
LABELS = {
    "sex": "Sex",
    "cohort": "Cohort",
    "education": "Education",
    "region": "Region",
    "siblings": "Siblings",
    "months_married": "Months married",
    "work_changes": "Changes of activity",
}


def pairfam(activity, family):
    def domain(path, name, states):
        codes = [str(code + 1) for code in range(len(states))]
        lives = ps.read(path).seq.from_wide(cs.matches(r"^\d+$"), name=name, states=codes)
        return lives.seq.recode(dict(zip(codes, states, strict=True)))

    def labelled(column, *labels):
        # Negative values are codes for no answer, and become null.
        return pl.col(column).replace_strict([0, 1], labels, default=None).cast(pl.Enum(labels))

    families = domain(family, "family", FAMILY).select("id", "family", "family_start")
    lives = domain(activity, "work", WORK).seq.join_domains(families)
    return lives.seq.weighted("weight40").with_columns(
        sex=labelled("sex", "Men", "Women"),
        education=labelled("highschool", "No Abitur", "Abitur"),
        region=labelled("east", "West", "East"),
        siblings=pl.when(pl.col("biosib") >= 0).then("biosib"),
    )


def simulated(n):
    """Careers, and families that begin later after long studies and sooner for those at home."""
    careers = ps.datasets.careers(n, periods=MONTHS, states=8)
    generator = np.random.default_rng(0)
    paces = {"late start": 1.5, "inactive": 0.5, "part-time": 0.7}
    pace = careers["career_type"].cast(pl.String).replace_strict(paces, default=1.0).to_numpy()
    path = pl.Series([FAMILY[stage] for stage in (0, 2, 4, 6, 7, 8)], dtype=pl.Enum(FAMILY))
    changes = (generator.gamma(1.2, 40, (n, len(path) - 1)) * pace[:, None]).cumsum(axis=1)
    stages = (np.arange(MONTHS) >= changes[:, :, None]).sum(axis=1)
    return careers.with_columns(family=path.gather(stages.ravel()).reshape((n, -1)).arr.to_list())


def analysed(lives, k):
    lives = lives.seq.time_axis(start=18, per_unit=12, title="Age")
    lives = lives.seq.om(["work", "family"], costs="constant", indel=1)
    lives = lives.seq.joint(["work_om", "family_om"]).seq.pam(k, distance="joint")
    return lives.seq.name_clusters([f"Type {number + 1}" for number in range(k)]).with_columns(
        months_married=pl.col("family").seq.time_in(FAMILY[6:]),
        work_changes=pl.col("work").seq.n_transitions(),
    )


def write_tables(lives, formulas, folder):
    def write(name, table, title, **options):
        for suffix in (".docx", ".tex", ".html"):
            path = folder / f"{name}{suffix}"
            ps.write_table(table, path, title=title, labels=LABELS, overwrite=True, **options)

    described = [name for name in LABELS if name in lives.columns]
    summary = lives.seq.summary_table(described, by="cluster")
    write("table-1", summary, "The sample, by type of career")
    write(
        "table-2",
        {name: lives.seq.multinomial(formula) for name, formula in formulas.items()},
        "Multinomial logits of the type of career",
        fit={name: lives.seq.fit_statistics(formula) for name, formula in formulas.items()},
    )
    effects = lives.seq.marginal_effects(formulas["Model 2"])
    write("table-3", effects, "Average marginal effects in Model 2")
    return effects


def write_figures(lives, formula, effects, folder, options):
    grey = "grey" if options.grey else None
    colors = grey or {"family": FAMILY_COLORS}
    per_row = 2 if options.width == "85mm" else None
    predicted = lives.seq.predicted_probabilities(formula, by="education")
    figures = {
        "The states at each age, with their entropy.": lives.seq.plot.distribution(
            ["work", "family"], entropy=True, colors=colors
        ),
        "Work and family careers, by type.": lives.seq.plot.joint_index(colors=colors),
        "Average marginal effects, with 95% intervals.": effects.seq.plot.coefficients(
            title="Average marginal effects",
            labels=LABELS,
            colors=grey,
            per_row=per_row,
        ),
        "Predicted probabilities by education.": predicted.seq.plot.predicted_probabilities(
            labels=LABELS, colors=grey, per_row=per_row
        ),
    }
    for number, chart in enumerate(figures.values(), start=1):
        for suffix in (".pdf", ".png"):
            path = folder / f"figure-{number}{suffix}"
            chart.save(path, width=options.width, dpi=options.dpi, font_size=8)
    return list(figures)


def text_of(lives, effects, captions):
    summary = lives.seq.summary_table("cluster").filter(statistic="share")
    shares = ", ".join(f"{name} {share:.0%}" for name, share in summary["level", "value"].rows())
    largest = effects.drop_nulls("estimate").sort(pl.col("estimate").abs()).row(-1, named=True)
    paragraphs = [
        "# Results",
        f"We follow {lives.height:,} people from age 18 to 40 (Figure 1). Optimal matching of both "
        "domains at once, with constant costs, and partitioning around medoids sort them into "
        f"{summary.height} types of career (Figure 2). Their shares are: {shares}. Table 1 "
        "describes their members.",
        "Table 2 relates the types to people's background, and Table 3 and Figures 3 and 4 give "
        f"Model 2 as probabilities. The largest effect is that of `{largest['term']}` on "
        f"{largest['outcome']}: {100 * largest['estimate']:+.0f} percentage points (95% interval "
        f"{100 * largest['conf_low']:+.0f} to {100 * largest['conf_high']:+.0f}).",
        *(
            f"![Figure {number}](figure-{number}.png)\n\nFigure {number}. {caption}"
            for number, caption in enumerate(captions, start=1)
        ),
    ]
    return "\n\n".join(paragraphs) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("article"))
    parser.add_argument("--pairfam", nargs=2, type=Path, metavar=("ACTIVITY", "FAMILY"))
    parser.add_argument("--people", type=int, default=1000, help="how many to simulate")
    parser.add_argument("--k", type=int, default=4, help="the number of types")
    parser.add_argument("--width", default="170mm", choices=["170mm", "85mm"])
    parser.add_argument("--dpi", type=int, default=600)
    parser.add_argument("--grey", action="store_true", help="for printing without colour")
    options = parser.parse_args()

    lives = pairfam(*options.pairfam) if options.pairfam else simulated(options.people)
    lives = analysed(lives, options.k)
    first = "cluster ~ sex + region" if options.pairfam else "cluster ~ cohort + region"
    formulas = {"Model 1": first, "Model 2": f"{first} + education + siblings"}
    options.folder.mkdir(parents=True, exist_ok=True)
    effects = write_tables(lives, formulas, options.folder)
    captions = write_figures(lives, formulas["Model 2"], effects, options.folder, options)
    text = text_of(lives, effects, captions)
    (options.folder / "results.md").write_text(text, encoding="utf-8")
    print(f"The section is in {options.folder}.")


if __name__ == "__main__":
    main()
