"""Every public method is compared with R on invented data, or has a reason why it is not."""

import functools
import re
from pathlib import Path

import polars as pl
import pytest

from tests.support import FIXTURES

TESTS = Path(__file__).parents[1]

# Each fixture, and the methods whose results a test compares with it.
COMPARED = {
    "alignment": "alignment",
    "describe": """
        state_distribution entropy_over_time mean_time transition_rates indicators weighted
        expr.length expr.n_observed expr.n_spells expr.n_transitions expr.transition_share
        expr.n_visited expr.visited_share expr.recurrence expr.mean_duration expr.duration_sd
        expr.entropy expr.n_subsequences expr.volatility expr.complexity expr.turbulence
        expr.share_in expr.spell_share expr.integration expr.badness expr.degradation
        expr.insecurity expr.precarity
    """,
    "deviance": "flag_deviant representatives relative_frequency mds mds_eigenvalues",
    "deviant_cases": """
        deviance_summary deviance_sweep explain_deviant refine deviance_memberships
        regression_sensitivity coefficient_changes coefficient_shifts
    """,
    "discrepancy": "discrepancy center_distances discrepancy_over_time tree",
    "distances": "costs indels distance matrix",
    "domains": """
        domain_pca state_association mantel_difference joint_partitions dispersion joint_mds
        joint_analysis
    """,
    "groups": """
        group_discrepancy homogeneity tree_nodes frequent_patterns discriminant_patterns
        has_pattern compare_groups typical_states linked_lives linked_lives_test
    """,
    "hierarchy": "linkage linkage_tree with_matrix",
    "imputing": "impute",
    "joint": "om joint mantel cronbach joint_fit",
    "markov": "markov_mixture hmm",
    "outcomes": "predicted_probabilities marginal_effects fit_statistics survival",
    "pam": "pam",
    "regression": "regression",
    "resampling": "null_test stability consensus rarcat",
    "reshaping": """
        from_wide to_wide from_long to_long from_text to_text from_lists from_spells to_spells
        from_events recode window coarsen missing_summary modal_states frequent_sequences crosstab
        summary_table expr.durations expr.time_in expr.first_occurrence expr.last_occurrence
        expr.contains expr.starts_with expr.ends_with expr.spell_states expr.longest_spell
        expr.spells
    """,
    "soft": "fanny",
    "survey": "multinomial",
    "typologies": """
        distance_to export_distances nearest_neighbors clara quality silhouettes ward ward_tree
        compare_partitions medoids assign remaining_association agreement cluster_association
        representativeness medoid_memberships fuzzy_clara soft_quality seriate
    """,
}
# Charts are left out too: their tests compare what they draw with these methods' tables.
NOT_COMPARED = {
    "They only relabel, or put rows side by side, and compute nothing": """
        rename time_axis join_domains stack_cohorts merge_clusters reorder_clusters
    """,
    "They write or show what other methods found": """
        write write_table preview cluster_report describe_report deviant_report joint_report
    """,
    "They are rules of our own, which R does not have": """
        choose_k name_clusters arbitrariness expected_deviance robustness robustness_summary
        per_person
    """,
}


@functools.cache
def sources():
    return {
        ".".join(path.relative_to(TESTS.parent).with_suffix("").parts): path.read_text("utf-8")
        for path in TESTS.rglob("*.py")
        if path != Path(__file__)
    }


def code_that_reads(fixture):
    """The modules that name the fixture's file, and those that import one of them."""
    readers = [name for name, code in sources().items() if f'"{fixture}.json"' in code]
    return "".join(
        code
        for name, code in sources().items()
        if name in readers or any(f"from {reader} import" in code for reader in readers)
    )


def test_every_public_method_is_listed_once():
    public = [name for name in dir(pl.DataFrame().seq) if name != "plot"]
    public += [f"expr.{name}" for name in dir(pl.col("a").seq)]
    listed = " ".join([*COMPARED.values(), *NOT_COMPARED.values()]).split()
    assert sorted(set(public) ^ set(listed)) == []
    assert len(listed) == len(public)


@pytest.mark.parametrize("fixture", COMPARED)
def test_the_tests_of_a_fixture_use_its_methods(fixture):
    code = code_that_reads(fixture)
    names = COMPARED[fixture].replace("expr.", "").split()
    assert [name for name in names if not re.search(rf'[."]{name}\b', code)] == []


def test_every_fixture_is_beside_its_script():
    scripts = {path.stem for path in FIXTURES.glob("*.R")}
    results = {path.stem for path in FIXTURES.glob("*.json") if not path.stem.startswith("study_")}
    assert results == scripts == {*COMPARED, "people"}
