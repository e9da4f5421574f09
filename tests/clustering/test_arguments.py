"""Arguments that stand for one column, in the analyses of clusters."""

import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps


@pytest.fixture(scope="module")
def flagged():
    careers = ps.datasets.careers(80, periods=24).seq.om().seq.pam(2).seq.flag_deviant()
    return careers.seq.distance("lcs")


ON_CLUSTERS = {
    "medoids": {},
    "silhouettes": {},
    "flag_deviant": {"prefix": "other_"},
    "deviance_sweep": {},
    "explain_deviant": {},
    "refine": {"k": 2},
    "name_clusters": {},
}
ON_DISTANCES = {
    **ON_CLUSTERS,
    **{name: {"k": 2, "name": "other"} for name in ("pam", "clara", "ward", "linkage")},
    **{name: {} for name in ("ward_tree", "mds", "mds_eigenvalues", "seriate", "stability")},
    **{name: {} for name in ("representatives", "relative_frequency")},
}


@pytest.mark.parametrize("method", ON_DISTANCES)
def test_a_second_distance_is_refused_and_not_ignored(flagged, method):
    with pytest.raises(ps.SeqError, match="several distance columns: 'work_om', 'work_lcs'"):
        getattr(ps, method)(flagged, distance=["work_om", "work_lcs"], **ON_DISTANCES[method])
    with pytest.raises(ps.SeqError, match="No column was selected"):
        getattr(ps, method)(flagged, distance=[], **ON_DISTANCES[method])


@pytest.mark.parametrize("method", ON_CLUSTERS)
def test_the_cluster_is_a_name_a_list_or_a_selector_of_one(flagged, method):
    def call(cluster):
        return getattr(ps, method)(
            flagged, cluster=cluster, distance=["work_om"], **ON_CLUSTERS[method]
        )

    assert call(["cluster"]).equals(call("cluster"))
    assert call(cs.by_name("cluster")).equals(call("cluster"))
    with pytest.raises(ps.SeqError, match="cluster must be one column"):
        call(["cluster", "region"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.deviance_summary(["cluster", "region"]), "cluster must be one"),
        (lambda f: f.seq.relative_frequency(sort=["id", "region"]), "sort must be one"),
        (lambda f: f.seq.multinomial("cluster ~ region", errors_by=["id", "cohort"]), "errors_by"),
        (lambda f: f.seq.regression("siblings ~ region", cluster="clutser"), "mean 'cluster'"),
        (lambda f: f.seq.discrepancy("region", squared="no"), "squared='no'"),
        (lambda f: f.seq.group_discrepancy(squared="no"), "squared='no'"),
        (lambda f: f.seq.tree("region", squared="no"), "squared='no'"),
        (lambda f: f.seq.marginal_effects("cluster ~ region", sensitivity="no"), "sensitivity"),
        (lambda f: f.seq.mds(name=None), "name must be"),
        (lambda f: f.seq.mds(201), "above the limit"),
        (lambda f: f.seq.flag_deviant(prefix=1), "prefix must be text"),
        (lambda f: f.seq.flag_deviant("noise", overwrite=True), "their own input"),
        (lambda f: f.cast({"noise": pl.Int8}).seq.deviance_summary(), "a flag is Boolean"),
        (lambda f: f.with_columns(n=1).seq.representatives(by="n"), "its own column 'n'"),
        (lambda f: f.seq.multinomial("cluster ~ ."), r"available to use\. Use column names"),
    ],
)
def test_bad_arguments_are_named(flagged, call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(flagged.drop("work_lcs"))
