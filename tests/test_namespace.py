"""What `help`, editors and those who come from R see of ``.seq``."""

import inspect
import pickle
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jedi
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.measures.catalogue import MEASURES
from tests.support import lives

ROOT = Path(__file__).parents[1]
FRAME = lives("AB", "BB", "BA")


def help_text(item):
    return pydoc.render_doc(item, renderer=pydoc.plaintext)


@pytest.mark.parametrize(
    ("namespace", "module"),
    [(FRAME.seq, ps), (FRAME.seq.plot, ps.plots), (pl.col("seq").seq, ps.expressions)],
)
def test_help_lists_each_method_with_its_signature_and_docstring(namespace, module):
    methods = help_text(namespace).split("Methods defined here:")[1].split("-" * 70)[0]
    for name in set(dir(namespace)) - {"plot"}:
        assert f"  {name}(self" in methods
        assert getattr(module, name).__doc__.splitlines()[0] in methods


def test_a_method_is_a_bound_method():
    assert inspect.ismethod(FRAME.seq.pam)
    assert list(inspect.signature(FRAME.seq.pam).parameters)[:2] == ["k", "distance"]
    assert re.search(r"method pam in .*\n\npam\(k: ", help_text(FRAME.seq.pam))


def test_what_takes_no_frame_is_no_method():
    for name in ps.__all__:
        item = getattr(ps, name)
        takes_frame = inspect.isfunction(item) and "frame" in inspect.signature(item).parameters
        assert hasattr(FRAME.seq, name) == takes_frame, name


def test_a_method_imports_only_what_it_needs():
    script = (
        "import sys, polars as pl, polars_seq\n"
        "frame = pl.DataFrame({'w': [1]})\n"
        "dir(frame.seq), dir(frame.seq.plot), frame.seq.weighted('w')\n"
        "print({'numba', 'dask', 'altair', 'duckdb', 'statsmodels'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_functions_can_be_sent_to_other_processes():
    for function in (ps.om, ps.plots.index):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ps.datasets.careers(10).seq.om().seq.pam(4).seq.", "flag_deviant"),
        ("ps.read('a.csv').filter(a=1).seq.quality().seq.plot.", "quality"),
        ("ps.scan('a.csv').seq.om().collect().seq.pam(4, dis", "distance="),
    ],
)
def test_an_editor_completes_a_chain(typed, offered, tmp_path, monkeypatch):
    # jedi writes its cache in place, so a worker that shared it could read half a file.
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    script = jedi.Script(f"import polars_seq as ps\n{typed}", project=jedi.Project(ROOT))
    assert offered in [completion.name for completion in script.complete()]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: FRAME.seq.om(sm="TRATE"), "sm= is costs="),
        (lambda: ps.om(FRAME, sm="TRATE"), "sm= is costs="),
        (lambda: FRAME.seq.distance("ham", sm="TRATE"), "costs="),
        (lambda: FRAME.seq.distance(method="LCS"), "method= is measure="),
        (lambda: FRAME.seq.plot.distribution(group="a"), "group= is by="),
        (lambda: ps.plots.silhouettes(FRAME, group="a"), "group= is cluster="),
        (lambda: FRAME.seq.pam(2, weights="w"), r"seq\.weighted\("),
        (lambda: pl.col("seq").seq.entropy(with_missing=True), "is missing="),
    ],
)
def test_an_argument_of_r_points_to_ours(call, advice):
    with pytest.raises(ps.SeqError, match=advice) as error:
        call()
    assert isinstance(error.value, TypeError)


def test_other_mistakes_keep_their_own_errors():
    with pytest.raises(TypeError, match="unexpected keyword argument 'cost'"):
        FRAME.seq.om(cost=1)
    with pytest.raises(AttributeError, match="no attribute 'pma'"):
        FRAME.seq.pma()


def test_a_users_measure_may_have_a_parameter_named_as_in_r():
    with mock.patch.dict(MEASURES):
        ps.register_measure("ends", lambda x, y, weights=1.0: weights * (x[-1] != y[-1]))
        assert FRAME.seq.distance("ends", weights=3.0).seq.matrix().max() == 3


def test_each_function_of_r_in_the_manual_points_to_a_call_that_exists():
    tables = (ROOT / "docs" / "from-traminer.md").read_text("utf-8").split("## Not covered")[0]
    cells = " ".join(re.findall(r"^\|([^|]*)\|", tables, re.MULTILINE))
    names = set(re.findall(r"`((?:seq|diss|wc)\w+)[`(]", cells))
    assert len(names) > 60
    scope = {"df": FRAME, "pl": pl}
    for name in names - {"wcAggregateCases", "seqlegend", "seqstatl"}:  # These need no call.
        for owner in (ps, FRAME.seq, FRAME.seq.plot):
            with pytest.raises(AttributeError, match=f"For R's {name}, use ") as error:
                getattr(owner, name)
        call = re.search(r"use (.*?)\([^()]*\)(?!\.seq)", str(error.value))[1]
        assert callable(eval(call, scope))
