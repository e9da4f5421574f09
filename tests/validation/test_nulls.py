"""The null test, the choice that rests on it, and its chart."""

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import polars_seq as ps
from benchmarks.calibration import generators
from benchmarks.calibration.generators import frame_of
from benchmarks.calibration.suites import typologies
from polars_seq.clustering.judging.evidence import sharpest_nearby
from polars_seq.core.registry import registry
from polars_seq.stats.cases import load_cases
from polars_seq.validation.nulls import choice as null_choice
from polars_seq.validation.nulls.choice import default_choice
from polars_seq.validation.nulls.max_t import exceedances
from polars_seq.validation.nulls.samples import Units, varied_sample
from polars_seq.validation.nulls.valley import valley_depth
from tests.support import lives

QUICK = {"method": "ward", "replicates": 19}


def types(n=120, k=3):
    return frame_of(work=generators.types(np.random.default_rng(1), n, k)[0])


def with_states_reversed(frame):
    states = list(frame["work"].dtype.inner.categories)[::-1]
    return frame.with_columns(
        pl.col("work").cast(pl.List(pl.String)).cast(pl.List(pl.Enum(states)))
    )


def test_the_table_has_the_silhouettes_of_the_real_partitions_and_leaves_nothing_behind():
    frame = types().seq.om()
    before = set(map(id, registry.matrices.items()))
    table = frame.seq.null_test(
        [2, 3], method=["pam", "ward"], null=["markov", "combined"], replicates=19
    )
    assert set(map(id, registry.matrices.items())) <= before
    assert " ".join(table.columns[:8]) == "null method k silhouette null_mean null_sd z p_value"
    expected = frame.seq.compare_partitions([2, 3])["silhouette"].to_list() * 2
    np.testing.assert_allclose(table["silhouette"], expected)
    np.testing.assert_allclose(table["z"] * table["null_sd"] + table["null_mean"], expected)
    r2 = frame.seq.compare_partitions([2, 3])["pseudo_r2"].to_list() * 2
    np.testing.assert_allclose(table["pseudo_r2"], r2)
    choice = table.seq.choose_k()
    assert (choice.k, choice.beats_null) == (3, True)
    assert "all 120 people by PAM and Ward into 2 and 3 clusters" in choice.explanation
    assert "costs were estimated again" in choice.explanation


def test_the_adjusted_p_value_is_exact_among_exchangeable_data_sets():
    widths = np.random.default_rng(0).normal(size=(20, 6)) * np.arange(1, 7)
    counts = [exceedances(row, np.delete(widths, i, 0)).min() for i, row in enumerate(widths)]
    assert sorted(counts) == list(range(20))


def test_one_change_is_no_types_though_identical_sequences_cluster_perfectly():
    times = np.random.default_rng(0).normal(18, 2, 300)
    table = frame_of(work=generators.one_change(times)).seq.om().seq.null_test(**QUICK)
    assert table["silhouette"].max() > 0.98
    assert table["p_plain"].min() == 0.05
    choice = table.seq.choose_k()
    assert choice.beats_null is False
    assert choice.k <= 3
    assert "no evidence of types" in choice.explanation
    assert "a summary" in choice.explanation


def two_timings():
    generator = np.random.default_rng(0)
    halves = [generators.spells(generator, 150, [0, 1, 2], at, 4) for at in [(8, 18), (20, 30)]]
    return frame_of(work=np.vstack(halves)).seq.om()


def test_two_types_that_overlap_are_found_by_the_valley_between_them():
    table = two_timings().seq.null_test(range(2, 5), **QUICK)
    assert table["p_value"].min() > 0.05
    assert table["valley"].is_null().to_list() == [False, True, True]
    choice = table.seq.choose_k()
    assert (choice.k, choice.beats_null) == (2, True)
    assert "thin out between the 2 clusters of Ward" in choice.explanation
    assert "thin out" in str(table.seq.plot.null_test().to_dict()["title"])
    harder = table.with_columns(null=pl.lit("duration"), valley_needed=20.0)
    assert pl.concat([table, harder]).seq.choose_k().beats_null is False


@pytest.mark.parametrize("simulate", [typologies.sliding_spell, typologies.uniform_change])
def test_a_continuum_has_no_valley(simulate):
    frame = frame_of(work=simulate(np.random.default_rng(0))).seq.om()
    assert frame.seq.null_test(2, **QUICK)["valley"].item() < 1


def test_the_valley_of_a_chain_is_that_of_its_simulations():
    frame = frame_of(work=generators.chain(np.random.default_rng(1), 300)).seq.om()
    depth, needed = frame.seq.null_test(2, **QUICK).select("valley", "valley_needed").row(0)
    assert 1.645 < depth < needed


def test_the_valley_agrees_with_a_count_of_points_in_the_plane():
    generator = np.random.default_rng(0)
    codes = np.arange(120) % 2
    points = generator.normal(size=(120, 2)) + np.outer(codes, [4, 0])
    copies = generator.integers(1, 4, 120).astype(float)
    frame = pl.DataFrame({"id": range(120)}).seq.with_matrix(cdist(points, points))
    cases = load_cases(frame, None)
    units = Units(cases.view.subset(cases.unit), copies, copies)
    depth = valley_depth(units, codes, step=0)
    assert valley_depth(units, codes, step=2) == 0

    points, codes = (np.repeat(each, copies.astype(int), axis=0) for each in (points, codes))
    first, second = (points[codes == code].mean(axis=0) for code in (0, 1))
    span = np.linalg.norm(second - first)
    place = (points - first) @ (second - first) / span**2
    close = np.maximum(1 - (4 * cdist(points, points) / span) ** 2, 0) - np.eye(len(points))
    near = {at: np.maximum(1 - (4 * (place - at)) ** 2, 0) for at in (0, 0.5, 1)}

    def fewer_neighbours(at, weight):
        centre, border = (np.average(close @ weight, weights=near[x] * weight) for x in (at, 0.5))
        return centre - border

    falls = []
    for at in (0, 1):
        fewer = near[at] - near[0.5]
        falls.append(fewer.sum() / np.linalg.norm(fewer))
        fall = fewer_neighbours(at, np.ones(len(points)))
        slopes = [(fewer_neighbours(at, 1 + 1e-6 * e) - fall) / 1e-6 for e in np.eye(len(points))]
        falls.append(fall / np.linalg.norm(slopes))
    assert np.argmin(falls) % 2 == 1  # The harder of the two formulas decides.
    assert depth == pytest.approx(min(falls), rel=1e-3)


def test_types_without_any_variation_are_types():
    frame = lives(*["AAAABBBBCCCC", "CCCCAAAABBBB", "BBBBCCCCAAAA"] * 20).seq.om()
    choice = frame.seq.null_test(**QUICK).seq.choose_k()
    assert (choice.k, choice.beats_null) == (3, True)


def test_noisy_types_have_no_ties_to_allow_for():
    generator = np.random.default_rng(0)
    own = np.arange(80)[:, None] % 2
    codes = np.where(
        generator.random((80, 60)) < 0.7, generators.independent(generator, 80, 60), own
    )
    table = frame_of(work=codes).seq.om().seq.null_test([2, 3], **QUICK)
    assert table["silhouette_untied"].to_list() == table["silhouette"].to_list()
    assert table.seq.choose_k().beats_null


def test_stopping_early_spares_only_hopeless_tests():
    noise = frame_of(work=generators.independent(np.random.default_rng(0), 60)).seq.om()
    stopped = noise.seq.null_test([2, 3], method="ward", stop_early=True)
    n_run = stopped["replicates"][0]
    assert 19 <= n_run < 99
    assert stopped["p_value"].min() > 0.1
    assert stopped.equals(noise.seq.null_test([2, 3], method="ward", replicates=n_run))
    assert (
        types(60)
        .seq.om()
        .seq.null_test(3, **QUICK | {"replicates": 30}, stop_early=True)["replicates"][0]
        == 30
    )


def test_a_dominant_sequence_keeps_its_share_but_does_not_fill_the_sample():
    frame = types(2000).with_columns(n=pl.when(pl.col("id") == 1).then(18_000).otherwise(1))
    cases = load_cases(frame.seq.weighted("n", kind="frequency").seq.om(), None)
    sample = varied_sample(cases, 150, 10**6, seed=0)
    assert len(sample) == 150
    assert sample.weight.max() / sample.n == pytest.approx(0.9, abs=0.03)
    assert sample.sampled
    assert sample.scale * sample.n == pytest.approx(19_999)


def test_the_order_of_the_states_changes_neither_the_sample_nor_the_test(monkeypatch):
    monkeypatch.setattr(null_choice, "_CELLS_FOR_99", 0)
    frame = types(200, 5)
    for call in (
        lambda f: f.seq.null_test(range(2, 8), sample=80, **QUICK),
        lambda f: default_choice(f, most=7).null,
    ):
        one, other = (call(f.seq.om()) for f in (frame, with_states_reversed(frame)))
        numbers = pl.selectors.numeric()
        np.testing.assert_allclose(one.select(numbers), other.select(numbers), rtol=1e-5)


@pytest.mark.parametrize("method", ["pam", "ward"])
@pytest.mark.filterwarnings("ignore:These 5 clusters are arbitrary")
def test_the_partition_tested_is_that_scored_and_made_in_any_order_of_the_states(method):
    codes = generators.chain(np.random.default_rng(0), 80, periods=8, stay=0.7)
    frames = [
        f.seq.om(costs=2)
        for f in (frame_of(work=codes), with_states_reversed(frame_of(work=codes)))
    ]
    by_alphabet = [getattr(frame.seq, method)(5)["cluster"] for frame in frames]
    assert not by_alphabet[0].equals(by_alphabet[1])  # These data are full of ties.
    for frame in frames:
        found = default_choice(frame, most=5)
        made = getattr(frame.seq, method)(5, ties=found.ties)
        assert made["cluster"].equals(by_alphabet[0])
        scored = found.criteria.filter(method=method, k=5)["silhouette"].item()
        assert made.seq.quality()["silhouette"].item() == pytest.approx(scored)
        wards = found.criteria.filter(method="ward")["silhouette"]
        np.testing.assert_allclose(found.null["silhouette"], wards)


def test_k_climbs_to_the_sharpest_partition_nearby():
    def criteria(widths, gains):
        r2 = 1 - np.exp(-np.cumsum(gains))
        columns = {"silhouette": widths, "silhouette_weighted": widths, "pseudo_r2": r2}
        return pl.DataFrame({"k": range(2, 9), **columns})

    two_peaks = criteria([0.6, 0.3, 0.4, 0.35, 0.5, 0.4, 0.3], [0.1] * 7)
    assert [sharpest_nearby(two_peaks, k) for k in range(2, 10)] == [2, 2, 6, 6, 6, 6, 6, 9]
    elbow_at_five = criteria([0.3, 0.35, 0.4, 0.45, 0.46, 0.4, 0.4], [0.2] * 4 + [0.05] * 3)
    assert sharpest_nearby(elbow_at_five, 6) == 5


def test_the_default_choice_says_what_its_tables_show():
    frame = types().seq.om()
    found = default_choice(frame, most=5)
    assert (found.choice.k, found.choice.beats_null) == (3, True)
    assert f"{found.null.filter(k=3)['silhouette'][0]:.2f}, against" in found.verdict
    assert found.criteria.equals(frame.seq.compare_partitions(range(2, 6)))
    assert found.choice.method == found.criteria.filter(k=3).seq.choose_k().method
    assert "99 data sets" in found.tested

    asked = default_choice(frame, k=7, method="average", most=5)
    assert (asked.choice.k, asked.choice.method) == (7, "average")
    assert "You asked for 7 clusters" in asked.about_k
    assert default_choice(lives("AB", "BA", "AB").seq.om()) is None


def test_a_given_matrix_is_refused_and_the_default_choice_says_so():
    frame = types(40)
    frame = frame.seq.with_matrix(frame.seq.om().seq.matrix())
    with pytest.raises(ps.SeqError, match="with_matrix"):
        frame.seq.null_test()
    found = default_choice(frame, most=5)
    assert found.choice.beats_null is None
    assert found.verdict.startswith("Whether there are types was not tested.")


def table_of(silhouette, null_mean, p_value, null="markov", method="ward"):
    columns = {"silhouette": silhouette, "null_mean": null_mean, "p_value": p_value}
    ks = range(2, 2 + len(silhouette))
    return pl.DataFrame({"null": null, "method": method, "k": ks, "null_sd": 0.02, **columns})


def test_the_choice_is_the_peak_with_the_widest_lead_under_every_null():
    table = table_of([0.6, 0.4, 0.5, 0.49, 0.3], [0.5, 0.3, 0.35, 0.3, 0.3], [0.01] * 4 + [1.0])
    assert table.seq.choose_k().k == 4
    assert table.seq.choose_k().ranking.row(0) == ("ward", 4, 0.15)
    near = table.with_columns(pl.col("null_mean").replace(0.5, 0.453)).seq.choose_k()
    assert "widest with 4 clusters, but 2 clusters lead by nearly as much" in near.explanation
    better = table.with_columns(pl.col("silhouette", "null_mean") + 0.01, method=pl.lit("pam"))
    assert pl.concat([table, better]).seq.choose_k().method == "pam"
    harder = table.with_columns(null=pl.lit("duration"), p_value=0.3)
    assert pl.concat([table, harder]).seq.choose_k().beats_null is False


def test_two_close_types_beside_a_distant_one_are_found_by_the_elbow():
    table = table_of([0.63, 0.6, 0.54, 0.44], [0.34, 0.38, 0.39, 0.37], [0.01] * 4)
    assert table.seq.choose_k().k == 2
    table = table.with_columns(pseudo_r2=1 - np.exp(-np.cumsum([0.59, 0.33, 0.12, 0.11])))
    choice = table.seq.choose_k()
    assert (choice.k, choice.ranking["k"][0]) == (3, 3)
    assert "width of 0.60, against 0.38" in choice.explanation
    assert "favours about 2 clusters" in choice.explanation
    assert table.filter(pl.col("k") != 3).seq.choose_k().k == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k must"),
        ({"k": 500}, "500"),
        ({"null": "uniform"}, "markov"),
        ({"replicates": 1}, "replicates"),
        ({"method": "clara"}, "ward"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ps.SeqError, match=message):
        types(30).seq.om().seq.null_test(**options)


def test_too_many_people_are_refused_at_once_unless_sampled():
    frame = types(30).with_columns(n=10**9).seq.weighted("n", kind="frequency").seq.om()
    with pytest.raises(ps.SeqError, match="sample="):
        frame.seq.null_test()
    assert frame.seq.null_test(3, sample=40, **QUICK).select("n", "sampled").row(0) == (800, True)


def test_the_chart_fills_the_points_that_beat_the_null():
    table = types().seq.om().seq.null_test(range(2, 12), **QUICK)
    chart = table.seq.plot.null_test().to_dict()
    (rows,) = chart["datasets"].values()
    assert [row["beats"] for row in rows] == (table["p_value"] <= 0.05).to_list()
    assert [row["silhouette"] for row in rows] == pytest.approx(table["silhouette"].to_list())
    with pytest.raises(ps.SeqError, match="null_test"):
        types().seq.plot.null_test()
