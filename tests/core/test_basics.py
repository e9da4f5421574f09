"""The namespace, settings, weights and the simulated careers."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.core import jit
from polars_seq.core.config import settings
from polars_seq.core.groups import groups_of
from tests.study.processes import run
from tests.support import lives


def test_the_import_loads_no_heavy_library():
    heavy = "{'numba', 'dask', 'altair', 'duckdb', 'statsmodels', 'scipy', 'pyarrow', 'numpy'}"
    script = f"import sys, polars_seq; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_namespace_exposes_the_functions():
    frame = lives("AB", "BB")
    assert frame.seq.om().equals(frame.pipe(ps.om))
    assert frame.seq.om.__doc__ == ps.om.__doc__
    assert {"om", "plot"} <= set(dir(frame.seq))
    assert not hasattr(frame.seq, "read")
    with pytest.raises(ps.SeqError, match="polars DataFrame or LazyFrame, not dict"):
        ps.om({"a": [1]})


def test_settings_nest_and_are_restored():
    before = settings()
    with (
        ps.Config(memory_limit="1.5 GB", threads=3),
        ps.Config(memory_limit="2MiB", scheduler="threads"),
    ):
        assert (settings().memory_limit, settings().threads) == (2 * 2**20, 3)
    assert settings() == before


@pytest.mark.parametrize(
    "bad", [{"threads": 0}, {"memory_limit": "lots"}, {"disk_limit": -1}, {"scheduler": "gpu"}]
)
def test_bad_settings(bad):
    with pytest.raises(ps.SeqError, match=next(iter(bad))):
        ps.Config(**bad)


def test_bad_weights_are_named_by_id():
    frame = lives("A", "B", "A", id=["p1", "p2", "p3"], w=[1, -1, None])
    with pytest.raises(ps.SeqError, match=r"'w'.*'p2' \(-1\).*'p3' \(None\)"):
        frame.seq.weighted("w")
    with pytest.raises(ps.SeqError, match=r"'seq_weight'.*row 1"):
        frame.drop("id").rename({"w": "seq_weight"}).seq.om()
    with pytest.raises(ps.SeqError, match="must be numbers"):
        frame.seq.weighted("seq")
    with pytest.raises(ps.SeqError, match="weight 0"):
        frame.with_columns(w=0).seq.weighted("w").seq.om()


def test_weights_are_replaced_only_on_request():
    frame = lives("AA", "AB", w=[1, 2]).drop("seq_start").seq.weighted("w").seq.om()
    with pytest.raises(ps.SeqError, match="already weighted"):
        frame.seq.weighted("w", kind="frequency")
    assert frame.seq.weighted("w", kind="frequency", overwrite=True).columns == [
        "seq",
        "w",
        "seq_count",
    ]
    with pytest.raises(ps.SeqError, match="both"):
        frame.with_columns(seq_count=1.0).seq.pam(1)


def test_the_unit_of_sampling_weights_never_matters():
    careers = ps.datasets.careers(200, periods=30)
    one, other = (
        careers.with_columns(w=(pl.col("siblings") + 0.3) * unit)
        .seq.weighted("w")
        .seq.om()
        .seq.pam(5)
        for unit in (1, 1234.5)
    )
    np.testing.assert_allclose(one.seq.matrix(), other.seq.matrix(), rtol=1e-6)
    assert one["cluster"].equals(other["cluster"])


@pytest.mark.parametrize("states", [2, 10, 30])
def test_careers_have_the_asked_shape(states):
    careers = ps.datasets.careers(500, periods=50, states=states, seed=1)
    assert careers["work"].list.len().unique().to_list() == [50]
    assert careers["work"].explode().n_unique() == states
    assert careers.equals(ps.datasets.careers(500, periods=50, states=states, seed=1))


def test_careers_look_like_lives():
    careers = ps.datasets.careers(3000)
    spells = careers["work"].list.eval(pl.element().rle_id().max() + 1).explode()
    assert 5 < spells.mean() < 7
    assert (careers["work"].list.first() == "school").mean() > 0.99
    in_school = pl.col("work").list.count_matches("school").mean()
    secondary, tertiary = careers.group_by("education").agg(in_school).sort("education")["work"]
    assert tertiary > 1.5 * secondary


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([1], "name of a column"),
        (pl.col("absent"), "does not fit"),
        (pl.selectors.float(), "No column was selected"),
        (["a", "a"], "given twice"),
    ],
)
def test_badly_chosen_columns(columns, message):
    with pytest.raises(ps.SeqError, match=message):
        pl.DataFrame({"a": ["x"]}).seq.from_wide(columns)


def test_a_column_that_is_left_out_must_be_the_only_one():
    with pytest.raises(ps.SeqError, match="no distance column"):
        lives("AB").seq.pam(1)
    with pytest.raises(ps.SeqError, match="several sequence columns: 'seq', 'other'"):
        lives("AB").with_columns(other="seq").seq.om()


def test_groups_are_plain_values_and_nan_is_none():
    assert groups_of(pl.Series([2.0, np.nan, 1.0])).codes.tolist() == [1, -1, 0]
    with pytest.raises(ps.SeqError, match="cannot name groups"):
        groups_of(pl.Series([[1]]))


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.Float32, pl.String, pl.Date, pl.Duration, pl.Decimal(9, 2)], ids=str
)
def test_groups_of_any_type_are_coded_in_order_with_or_without_values(dtype):
    column = pl.Series([30, None, 4, 0, 30]).cast(dtype)
    groups = groups_of(column)
    assert groups.codes.tolist() == [2, -1, 1, 0, 2]
    assert groups.levels.equals(column.gather([3, 2, 0]))
    assert groups_of(column.clear(2)).codes.tolist() == [-1, -1]
    assert groups_of(pl.Series([None, None])).codes.tolist() == [-1, -1]


def test_a_kernel_compiles_without_a_cache_and_says_so_once(capsys):
    notice, space = jit._CompileNotice(), {"__name__": "polars_seq.example"}
    exec("def double(x): return 2 * x", space)  # It has no file, so it cannot be cached.
    double = jit.kernel(space["double"])
    with ps.Config(progress=True):
        for _ in range(2):
            notice.on_start(SimpleNamespace(data={"dispatcher": double}))
    assert capsys.readouterr().err.count("compiling kernels") == 1
    assert double(4) == 8


@pytest.mark.parametrize("is_enabled", [True, False])
def test_loading_code_leaves_the_collector_as_it_was(is_enabled):
    code = f"""
        import gc
        gc.enable() if {is_enabled} else gc.disable()
        ps.datasets.careers(20, periods=6).seq.om().seq.pam(2)
        print(gc.isenabled(), gc.get_freeze_count(), len(gc.get_objects()))
    """
    enabled, n_frozen, n_tracked = run(code).split()
    assert enabled == str(is_enabled)
    assert int(n_frozen) < int(n_tracked) / 10  # Python 3.12 freezes a few objects of its own.
