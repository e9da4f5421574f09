import _thread
import collections
import itertools
import threading
import time

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.queries.sql_text import macros
from tests.study.processes import names_in
from tests.support import lives


@pytest.fixture
def ragged():
    """Unequal lengths and starts, missing states, a person without data, and a zero weight."""
    axis = pl.Enum(["jan", "feb", "mar", "apr", "may"])
    return lives(
        *["BBA.A", "AAB", None, "..CC", "B", "", "BBA.A"],
        states="CBAD",
        ID=list("pqrstuv"),
        seq_start=pl.Series(["jan", "mar", None, "feb", "may", "jan", "jan"], dtype=axis),
        cluster=[1, 1, 1, 2, None, 2, 2],
        w=[2.0, 1, 5, 3, 0, 1, 2],
    )


def test_a_frame_comes_back_with_its_types_and_handles(careers):
    for frame in (careers, careers.lazy()):
        found = ps.sql("select * from careers where region = 'south' order by id", careers=frame)
        assert_frame_equal(found, careers.filter(region="south"))
    assert found.seq.matrix().shape == (found.height,) * 2
    first = ps.sql("select work[1] as s, sum(id) as total from c group by s order by s", c=careers)
    assert first.schema == {"s": careers.schema["work"].inner, "total": pl.Int64}
    assert first["s"][0] == "school"


def test_durations_and_half_floats_pass_through():
    frame = pl.DataFrame({"gap": pl.Series([86_400_000_007, None, -1]).cast(pl.Duration("us"))})
    frame = frame.with_columns(half=pl.Series([1, 2, 3], dtype=pl.Float16))
    found = ps.sql("from t order by half desc", t=frame)
    assert found.rows() == frame.reverse().rows()


def test_awkward_names_and_labels_stay_text():
    states = ["o'neil", '"); drop table t; --', "东京", "", "a\\b"]
    frame = pl.DataFrame(
        {'a.b[0] "x"': pl.Series([states, states[:2]], dtype=pl.List(pl.Enum(states)))}
    )
    frame = frame.with_columns(position=pl.Series([7, 8])).seq.om(costs=2, name="o'm")
    assert_frame_equal(ps.sql('from "my ""t"""', **{'my "t"': frame}), frame)
    query = """select max("o'm"), max(row_a), max(a_position) from "my ""t""_pairs" """
    assert ps.sql(query, **{'my "t"': frame}).row(0) == (3.0, 1, 8)


@pytest.mark.parametrize("store", [True, False])
def test_distances_agree_with_the_matrix(restart, store):
    frame = ps.datasets.careers(70, periods=10).with_columns(
        pl.when(pl.col("id") != 4).then("work")
    )
    with pytest.warns(ps.SeqWarning, match="no data"):
        frame = (
            frame.seq.om(store=store)
            .sample(90, with_replacement=True, seed=1)
            .vstack(frame.filter(id=4).with_columns(work_om=pl.lit(None, pl.String)))
        )
    numbered = frame.with_row_index("i")
    for query in (
        "select work_om from t_pairs order by row_a, row_b",
        "select seq_distance(a.work_om, b.work_om) from t a, t b order by a.i, b.i",
    ):
        found = ps.sql(query, t=numbered.lazy()).to_series()
        assert found.null_count() > 0
        np.testing.assert_array_equal(found.to_numpy().reshape(91, 91), frame.seq.matrix())


def test_seq_distance_reads_many_chunks_and_refuses_a_late_stranger(careers):
    query = "select sum(seq_distance(a.work_om, {})) from t a, t b"
    total = ps.sql(query.format("b.work_om"), t=careers).item()
    assert total == pytest.approx(careers.seq.matrix().sum())
    both = careers.seq.om(costs=2, name="other")
    for stranger in ("b.other", "b.work_om || '000'", "b.work_om || 'x'", "'17'"):
        late = f"if(a.id = 150 and b.id = 150, {stranger}, b.work_om)"
        with pytest.raises(ps.SeqError, match="two handles of one distance column"):
            ps.sql(query.format(late), t=both)


def test_filters_on_people_come_before_any_distance(careers, monkeypatch):
    from polars_seq.matrices.matrix import Matrix

    asked, pairs = [], Matrix.pairs
    monkeypatch.setattr(Matrix, "pairs", lambda m, a, b: asked.append(len(a)) or pairs(m, a, b))
    ps.sql("select avg(work_om) from t_pairs where a_id = 3 and b_region = 'south'", t=careers)
    assert sum(asked) == careers.filter(region="south").height


@pytest.mark.parametrize(
    "query", ["select max(work_om) from t_pairs", "select seq_distance(work_om, work_om) from t"]
)
def test_stale_handles_are_refused_only_when_used(careers, restart, query):
    edited = careers.with_columns(pl.col("work").list.reverse())
    assert ps.sql("select count(work_om) from t", t=edited).item() == 150
    with pytest.raises(ps.SeqError, match="stale"):
        ps.sql(query, t=edited)
    restart()
    with pytest.raises(ps.SeqError, match="process that has ended"):
        ps.sql(query, t=careers)


def test_bad_queries_name_their_cause(careers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for query, frames, message in [
        ("from careers", {}, "as a keyword"),
        ("selec 1", {}, "syntax"),
        (careers, {}, "SQL text"),
        ("from t", {"t": {"a": [1]}}, "polars DataFrame"),
        ("from t", {"t": careers, "T": careers}, "cannot tell the tables"),
        ("select id from t", {"t": careers.with_columns(ID=0)}, "cannot tell the columns"),
        ("from t", {"t": pl.DataFrame({"o": [object()]})}, "cannot read the type"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            ps.sql(query, **frames)
    setting = "select current_setting('autoinstall_known_extensions')"
    assert ps.sql(setting).item() is False
    assert names_in(tmp_path) == []


def test_ctrl_c_stops_a_query(careers):
    query = "select sum(work_om * range) from t_pairs, range(1e12::bigint)"
    ps.sql("select max(work_om) from t_pairs", t=careers)
    timer = threading.Timer(0.4, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        ps.sql(query, t=careers)
    timer.join()
    time.sleep(0.1)
    assert "polars_seq_sql" not in [thread.name for thread in threading.enumerate()]


def people_of(frame, kind):
    """Each row with its periods and weight, for the naive versions below."""
    labels = frame.schema["seq_start"].categories.to_list()
    for row in frame.iter_rows(named=True):
        weight = {None: 1, "frequency": row["w"], "sampling": row["w"] / frame["w"].mean()}[kind]
        if row["seq"] is not None:
            yield row, labels[labels.index(row["seq_start"]) :], weight


def with_shares(counts, group):
    totals = collections.Counter()
    for key, count in counts.items():
        totals[key[group]] += count
    return {key: pytest.approx((c, c / totals[key[group]])) for key, c in counts.items() if c}


@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
def test_the_counting_macros(ragged, kind):
    cells, steps, times, sizes = (collections.Counter() for _ in range(4))
    for row, periods, weight in people_of(ragged, kind):
        sizes[row["cluster"]] += weight
        for t, state in enumerate(row["seq"]):
            if state is not None:
                cells[periods[t], state] += weight
                times[row["cluster"], state] += weight * (row["cluster"] is not None)
                if t >= 2 and row["seq"][t - 2] is not None:
                    steps[row["seq"][t - 2], state] += weight
    t = ragged.seq.weighted("w", kind=kind) if kind else ragged

    found = ps.sql("from seq_state_distribution('t', 'seq')", t=t)
    assert {row[1:3]: row[3:] for row in found.rows()} == with_shares(cells, 0)
    assert found.filter(period="mar")["state"].to_list() == ["A"]
    found = ps.sql("from seq_transitions(t, 'seq', lag := 2)", t=t)
    assert {row[:2]: row[2:] for row in found.rows()} == with_shares(steps, 0)
    found = ps.sql("from seq_cluster_profiles('t', 'seq')", t=t).rows()
    assert {(g, s): (mean * n, share) for g, n, s, mean, share in found} == with_shares(times, 0)
    assert {g: n for g, n, *_ in found} == pytest.approx({g: sizes[g] for g in (1, 2)})


def test_the_spells_macro(ragged):
    expected = []
    for row, periods, _ in people_of(ragged, None):
        t = 0
        for spell, (state, run) in enumerate(itertools.groupby(row["seq"]), 1):
            n = len(list(run))
            expected.append((row["ID"], spell, state, periods[t], periods[t + n - 1], n))
            t += n
    query = "from seq_spells('t', 'seq') order by id, spell"
    assert ps.sql(query, t=ragged).rows() == expected


@pytest.mark.parametrize("macro", ["seq_spells", "seq_state_distribution"])
def test_macros_number_no_periods_without_an_axis(ragged, macro):
    with pytest.raises(ps.SeqError, match="no time axis"):
        ps.sql(f"from {macro}('t', 'seq')", t=ragged.drop("seq_start"))


def test_macros_do_not_take_copies_for_people():
    people = ps.datasets.careers(30, periods=6).with_columns(cluster=pl.col("id") % 2)
    frames = [frame.seq.om(costs=2) for frame in (people, people.seq.impute(3))]
    for macro in ("seq_state_distribution", "seq_transitions", "seq_cluster_profiles"):
        assert_frame_equal(*(ps.sql(f"from {macro}('t', 'work')", t=each) for each in frames))
    query = "from seq_nearest_neighbors('t_pairs', 'work_om', k := 2)"
    once, thrice = (ps.sql(query, t=each) for each in frames)
    assert_frame_equal(thrice, pl.concat([once] * 3))
    query = "select sum(_seq_weight) from seq_weighted('t')"
    assert ps.sql(query, t=frames[1].filter(seq_imputation=2)).item() == 30
    with pytest.raises(ps.SeqError, match="left some imputations without a row"):
        ps.sql(query, t=frames[1].filter(pl.col("id") < pl.col("seq_imputation")))


def test_the_deviant_and_neighbor_macros(careers):
    flagged = careers.seq.pam(3).seq.flag_deviant(prefix="x_")
    found = ps.sql("from seq_deviant_cases('t', prefix := 'x_')", t=flagged)
    assert_frame_equal(found.select(flagged.columns).sort("id"), flagged.filter("x_deviant"))
    assert (found["deviant_kind"] == "outlier").equals(found["x_noise"])
    ranks = pl.col("x_medoid_distance").rank("min", descending=True).over("cluster")
    assert found["deviant_rank"].to_list() == found.select(ranks).to_series().to_list()

    square = careers.seq.matrix() + np.diag([np.inf] * 150)
    nearest = np.argsort(square, axis=1, kind="stable")[:, :3]
    found = ps.sql("from seq_nearest_neighbors('t_pairs', 'work_om', k := 3)", t=careers)
    np.testing.assert_array_equal(found["neighbor"], nearest.ravel() + 1)
    np.testing.assert_array_equal(found["distance"], np.sort(square)[:, :3].ravel())


def test_a_plain_client_gets_the_same_answers(careers, study, restart, tmp_path):
    study.save("o'neil", careers.seq.pam(3).seq.flag_deviant())
    pairs = careers.seq.export_distances(tmp_path / "pairs.parquet")
    restart()
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as client:
        client.execute("SET file_search_path = ?", [str(study.path)])
        client.execute((study.path / "views.sql").read_text(encoding="utf-8"))
        client.read_parquet(str(pairs)).create_view("o'neil_pairs")
        table = """'"o''neil"'"""
        for macro in macros().keys() - {"seq_periods"}:  # That one is of a column.
            arguments = {
                "seq_weighted": table,
                "seq_deviant_cases": table,
                "seq_nearest_neighbors": """'"o''neil_pairs"', 'work_om'""",
            }.get(macro, f"{table}, 'work'")
            query = f"from {macro}({arguments}) order by all"
            assert client.sql(query).fetchall() == study.sql(query).rows() != []


def test_a_study_is_queried_beside_other_frames(careers, study):
    study.save("careers", careers)
    study.save("other", careers.head(1))
    chosen = pl.DataFrame({"id": [1, 2]})
    assert (
        study.sql("select count(*) from Careers join chosen using (id)", chosen=chosen).item() == 2
    )
    assert {"careers", "other"} <= set(study.sql("show tables")["name"])


def test_exported_distances(ragged, tmp_path):
    with pytest.warns(ps.SeqWarning, match="no data"):
        frame = ragged.seq.weighted("w").seq.om(missing="state")
    path, square = tmp_path / "o'neil.parquet", frame.seq.matrix()
    found = pl.read_parquet(frame.seq.export_distances(path))
    assert sorted(found.rows()) == [
        (i, j, frame["ID"][i], frame["ID"][j], square[i, j])
        for i, j in np.argwhere(square >= 0).tolist()
    ]
    with pytest.raises(ps.SeqError, match="overwrite=True"):
        frame.seq.export_distances(path)
    frame.lazy().seq.export_distances(path, columns="seq_weight", max_distance=3, overwrite=True)
    assert pl.read_parquet(path).height == np.count_nonzero(square <= 3)
    assert names_in(tmp_path) == [path.name]
    with pytest.raises(ps.SeqError, match="cannot be written"):
        frame.seq.export_distances(tmp_path / "absent" / "pairs.parquet")


def test_an_export_keeps_the_pairs_that_are_exactly_at_its_limit(tmp_path):
    people = pl.DataFrame({"id": [1, 2]}).seq.with_matrix([[0, 0.3], [0.3, 0]])
    path = people.seq.export_distances(tmp_path / "pairs.parquet", max_distance=0.3)
    assert pl.read_parquet(path).height == 4
