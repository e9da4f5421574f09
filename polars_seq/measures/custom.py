"""Measures that users add, as a function of two sequences."""

import inspect
import numbers
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.catalogue import MEASURES, Measure
from polars_seq.measures.costs.arguments import resolve_costs
from polars_seq.measures.recipes.recipe import Measured, Recipe
from polars_seq.sequences.encoding import Sequences

_BUILT_IN = frozenset([*MEASURES, "given", "joint"])
_RESERVED = frozenset(
    ["frame", "measure", "sequence", "missing", "name", "store", "overwrite", "distance", "k"]
) | {"reference", "among", "id"}
_TABLES = {"costs": "substitution_0", "indel": "indel_0"}
_N_PROBES = 12


@dataclass(frozen=True)
class _Registered:
    function: Callable[..., float]
    loop: Callable[..., None]
    parameters: list[inspect.Parameter]
    compiled: bool
    token: str
    """Tells this registration from any other, so that an edited function reuses no matrix."""


_by_token: dict[str, _Registered] = {}
_latest: dict[str, _Registered] = {}


def register_measure(
    name: str, function: Callable[..., float], *, by_period: bool = False, compiled: bool = True
) -> None:
    """Add a measure to `distance`, and so to every analysis, for the rest of the process.

    A `Study` saves the measure's name, parameters and stored matrix, but never code. To compute
    more of its distances in another process, register it there too; a function that gives other
    distances than the saved one is refused.

    Parameters
    ----------
    name
        Lower-case letters, digits and underscores. Registering a name again replaces the measure.
    function
        ``function(x, y, ...)`` returns the distance, finite and not negative, of two different
        sequences. They are arrays of each state's place in the alphabet, the missing state last,
        and always come in the same order. Further parameters are set through `distance`:
        ``costs`` arrives as a square array and ``indel`` as an array by state, both resolved as in
        `om`; any other is a number, a Boolean or text.
    by_period
        Whether it compares period with period, so that sequences must start together.
    compiled
        Whether numba compiles the function. If not, any Python will do, but is far slower.

    Examples
    --------
    >>> def last_state(x, y, penalty=1.0):
    ...     return penalty * (x[-1] != y[-1])
    >>> ps.register_measure("last_state", last_state, compiled=False)
    >>> lives = pl.DataFrame({"t1": ["a", "a"], "t2": ["a", "b"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.distance("last_state", penalty=3).seq.matrix().tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in _BUILT_IN:
        raise SeqError(
            f"A measure cannot be called {name!r}. Use lower-case letters, digits and underscores, "
            "starting with a letter, and no name of a built-in measure."
        )
    function = getattr(function, "py_func", function)
    parameters = _own_parameters(function, compiled)
    if compiled:
        # Checked indices turn a slip in the function into an error, not a wrong distance.
        function = numba.njit(nogil=True, boundscheck=True)(function)
    loop = numba.njit(nogil=True)(_loop) if compiled else _loop
    registered = _Registered(function, loop, parameters, bool(compiled), uuid.uuid4().hex)
    _by_token[registered.token] = _latest[name] = registered
    prepare = partial(_prepare, name, registered)
    first = inspect.Parameter("_sequences", inspect.Parameter.POSITIONAL_ONLY)
    prepare.__signature__ = inspect.Signature([first, *parameters])  # type: ignore[attr-defined]
    MEASURES[name] = Measure(prepare, by_period=bool(by_period))


def _own_parameters(function: Any, compiled: bool) -> list[inspect.Parameter]:
    usable = inspect.isfunction(function) if compiled else callable(function)
    parameters = list(inspect.signature(function).parameters.values()) if usable else []
    if len(parameters) < 2 or any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in parameters):
        raise SeqError(
            "A measure must be a plain function of two sequences and then its own parameters, "
            "such as def measure(x, y, penalty=1.0), without * or **."
        )
    if taken := [p.name for p in parameters[2:] if p.name in _RESERVED]:
        raise SeqError(f"The parameters {listing(taken)} belong to polars_seq. Rename them.")
    return parameters[2:]


def _prepare(name: str, registered: _Registered, sequences: Sequences, /, **given: Any) -> Measured:
    values = {parameter.name: parameter.default for parameter in registered.parameters} | given
    probes = np.linspace(0, len(sequences) - 1, min(_N_PROBES, len(sequences)), dtype=int)
    arrays = {"probe_codes": sequences.codes[probes], "probe_lengths": sequences.lengths[probes]}
    estimated = False
    if _TABLES.keys() & values.keys():
        costs = resolve_costs(sequences, values.get("costs", 2.0), values.get("indel", 1.0))
        arrays |= {"substitution_0": costs.substitution, "indel_0": costs.indel}
        estimated = costs.estimated
    plain = [[key, None if key in _TABLES else _plain(key, value)] for key, value in values.items()]
    settings = {"measure": name, "token": registered.token, "parameters": plain}
    unprobed = Recipe.of("custom", sequences, arrays, **settings)
    arrays["probe_distances"] = CustomEngine(unprobed).probe()
    return Measured(Recipe.of("custom", sequences, arrays, **settings), estimated)


def _plain(parameter: str, value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Real) and np.isfinite(float(value)):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise SeqError(f"{parameter} must be a finite number, a Boolean or text, not {value!r}.")


class CustomEngine:
    """Calls a registered function for each pair."""

    def __init__(self, recipe: Recipe) -> None:
        self._arrays = recipe.arrays
        self._name = recipe.settings["measure"]
        registered = _by_token.get(recipe.settings["token"]) or _latest.get(self._name)
        if registered is None:
            raise SeqError(
                f"The measure {self._name!r} is not registered in this process. Call "
                f"ps.register_measure({self._name!r}, ...) first, also on any dask workers."
            )
        self._function = registered.function
        self._loop = registered.loop
        saved = recipe.settings["parameters"]
        self._arguments = tuple(
            _read_only(recipe.arrays[_TABLES[key]]) if key in _TABLES else value
            for key, value in saved
        )
        if registered.token != recipe.settings["token"] and not (
            [key for key, _ in saved] == [parameter.name for parameter in registered.parameters]
            and np.allclose(self.probe(), recipe.arrays["probe_distances"], rtol=1e-6, atol=0)
        ):
            raise SeqError(
                f"The function now registered as {self._name!r} is not the one that made these "
                "distances. Register that one, or compute the distance again with overwrite=True."
            )
        per_position = 5e-9 if registered.compiled else 2e-7
        self.seconds_per_pair = per_position * (10 + recipe.arrays["codes"].shape[1])

    def probe(self) -> Floats:
        """Return the distances among a few sequences, by which the function is known again."""
        rows = np.arange(len(self._arrays["probe_lengths"]))
        return self._run("probe_", rows, rows, upper=True)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        out[:] = self._run("", rows, columns, upper)

    def _run(self, prefix: str, rows: Integers, columns: Integers, upper: bool) -> Floats:
        """Return a block of distances among the sequences whose arrays' names start so."""
        # Signed, so that the difference of two states does not wrap around.
        codes = _read_only(self._arrays[f"{prefix}codes"].view(np.int16))
        lengths = _read_only(self._arrays[f"{prefix}lengths"])
        out = np.zeros((len(rows), len(columns)))
        try:
            self._loop(self._function, self._arguments, codes, lengths, rows, columns, upper, out)
        except numba.NumbaError as error:
            raise SeqError(
                f"numba cannot compile the measure {self._name!r}, for the reason above. Keep to "
                "loops, numbers and NumPy, or register it with compiled=False."
            ) from error
        if len(wrong := out[~((out >= 0) & (out <= np.finfo(np.float32).max))]):
            raise SeqError(
                f"The measure {self._name!r} returned {wrong[0]:g}, but a distance must be from 0 "
                "to 3e38. Correct the function."
            )
        return out


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _loop(
    function: Callable[..., float],
    arguments: tuple[Any, ...],
    codes: Array,
    lengths: Integers,
    rows: Integers,
    columns: Integers,
    upper: bool,
    out: Floats,
) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            low = min(rows[i], columns[j])
            high = max(rows[i], columns[j])
            if low != high and not (upper and rows[i] == high):
                x = codes[low, : lengths[low]]
                y = codes[high, : lengths[high]]
                out[i, j] = function(x, y, *arguments)
