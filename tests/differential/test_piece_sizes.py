"""Every public method gives the same result when its work is cut into the smallest pieces.

Large data are worked through in blocks, bands, strips and batches, on threads and in files. With
the constants behind those made tiny, the contract's few people take the same paths. The default
suite holds the results for those people, in one piece, to naive versions and to R.
"""

import contextlib
import importlib
import pkgutil
import re

import pytest

import polars_seq as ps
from polars_seq.matrices import store
from tests.contract import people
from tests.contract.methods import ENTRIES
from tests.contract.results import differences, plain

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")]

# Constants of these names only divide work. The values are odd, so that a last piece is short.
TINY = {
    r"(?!_?MAX|_?MOST).*CELLS(_PER_TASK|_IN_A_PANEL|_WORTH_THREADS|_BETWEEN_INTERRUPTS)?": 101,
    r"_(PAIRS|PAIRINGS|KEYS)_(AT_ONCE|FOR_ONE_THREAD)|_PIECE|_BUCKET_KEYS": 101,
    r"_(ROWS|DRAWS|CANDIDATES)_AT_ONCE|_VECTORS_IN_A_BATCH|_TASK_SEQUENCES": 7,
    r"BATCH_ROWS|_(PANEL|TILE|TASK)_ROWS|_(STRIP|MIRRORED|TILE)_COLUMNS|_CHUNK|_BAND": 7,
    r"_LARGEST_SQUARE|_(COPIED|LEAST|LONGEST)_SIDE": 32,
    r"_(SMALL|CHUNK|BATCH|SUMS|MAPPED)_BYTES|_SMALL_JOB_SECONDS": 1,
    r"_MOST_ROWS_IN_MEMORY|_SMALL_CLUSTER|_FEW_(ROWS|LEAVES)": 1,
    r"_WORTH_ORDERING_SECONDS": 0,
}
# Charts and reports draw these methods' results.
METHODS = [name for name in ENTRIES if not name.startswith("plot.") and "report" not in name]


def modules():
    for found in pkgutil.walk_packages(ps.__path__, "polars_seq."):
        if not found.name.endswith("__main__"):
            yield importlib.import_module(found.name)


def compiled_names(module):
    """A kernel keeps the values that it was compiled with, in its cache too, so those must stay."""
    functions = (
        getattr(each, "py_func", getattr(each, "_defn", None)) for each in vars(module).values()
    )
    pending = [each.__code__ for each in functions if hasattr(each, "__code__")]
    while pending:
        code = pending.pop()
        yield from code.co_names
        pending += [each for each in code.co_consts if hasattr(each, "co_names")]


@pytest.fixture(scope="module")
def constants():
    return [
        (module, name, tiny)
        for module in modules()
        for name in sorted(set(vars(module)) - set(compiled_names(module)))
        for pattern, tiny in TINY.items()
        if re.fullmatch(pattern, name) and isinstance(getattr(module, name), int | float)
    ]


@contextlib.contextmanager
def in_pieces(constants, regime):
    with pytest.MonkeyPatch.context() as patch:
        for constant in constants:
            patch.setattr(*constant)
        if regime == "in a file":
            patch.setattr(store, "stays_cached", lambda n_bytes: False)
        with ps.Config(threads=3, **({"disk_limit": 1} if regime == "recomputed" else {})):
            yield


def outcomes():
    """Each method's result, from nothing kept."""
    ps.clear()
    sample = people.with_nulls().seq.weighted("copies")
    prepared = {}
    found = {}
    for name in METHODS:
        entry = ENTRIES[name]
        if entry.prepare not in prepared:
            prepared[entry.prepare] = entry.prepare(sample)
        found[name] = plain(entry.call(prepared[entry.prepare]), row_by_row=entry.row_by_row)
    return found


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("whole")), ps.Config(threads=1):
        return outcomes()


@pytest.mark.parametrize("regime", ["stored", "in a file", "recomputed"])
def test_small_pieces_change_nothing(regime, whole, constants, tmp_path):
    with contextlib.chdir(tmp_path), in_pieces(constants, regime):
        found = outcomes()
    unlike = {name: differences(found[name], whole[name])[:2] for name in METHODS}
    assert {name: where for name, where in unlike.items() if where} == {}


def test_each_pattern_names_some_constants(constants):
    names = {name for _, name, _ in constants}
    assert len(constants) >= 40
    assert [each for each in TINY if not any(re.fullmatch(each, name) for name in names)] == []
