"""How kernels are compiled: without the GIL, cached on disk, and with a word to the user."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core import event

from polars_seq.core.collector import pause_collector, resume_collector
from polars_seq.core.config import settings

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function of arrays and numbers on its first call.

    It may use the functions and constants of other files, as `from module import name`.
    """
    return _compiled(function)


def kernel_reordering(function: Function) -> Function:
    """Like `kernel`, but let sums be reordered, so that they can use vector instructions.

    The order is fixed for a given machine and loop length, so threads and blocks of rows still
    change nothing; another processor may differ in the last bits.
    """
    return _compiled(function, fastmath={"reassoc", "nsz"})


def kernel_fusing(function: Function) -> Function:
    """Like `kernel`, but let a product and its addition be one instruction, which rounds once."""
    return _compiled(function, fastmath={"contract"})


def kernel_part(function: Function) -> Function:
    """Like `kernel`, for a function that a kernel calls in one place, and is compiled within it.

    As a kernel of its own, it would be compiled alone and then again in each caller.
    """
    return _compiled(function, inline="always")


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for kernels that emits its own LLVM instructions: numba's, with types."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


def _compiled(function: Function, **extra: Any) -> Function:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **extra}
    # numba notices edits only to the kernel's own file, but keeps a cache for each qualified name.
    # After an edit it also writes the index first, so another process could load the old code.
    made_of = numba.__version__ + _code_of(function.__module__)
    function.__qualname__ += "_" + hashlib.sha256(made_of.encode()).hexdigest()[:8]
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))


@functools.cache
def _code_of(module: str) -> str:
    """Return a module's text, and what its kernels take from other files: values, and more text."""
    try:
        text = inspect.getsource(sys.modules[module])
    except (KeyError, OSError, TypeError):  # Without a file, nothing is cached.
        return ""
    statements = ast.parse(text).body
    used = {
        node.id
        for function in statements
        if isinstance(function, ast.FunctionDef) and function.decorator_list
        for line in function.body
        for node in ast.walk(line)
        if isinstance(node, ast.Name)
    }
    package = module.partition(".")[0]
    borrowed = {}
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(package):
            source = sys.modules[str(statement.module)]
            for name in (
                each.name for each in statement.names if (each.asname or each.name) in used
            ):
                if isinstance(value := getattr(source, name), int | float | str | tuple):
                    borrowed[name] = repr(value)
                else:
                    borrowed[source.__name__] = _code_of(source.__name__)
    return text + "".join(borrowed.values())


@contextmanager
def on_first_compile(action: Callable[[], object]) -> Iterator[None]:
    """Within the block, act when one of our kernels is first found missing from its cache."""
    with event.install_listener("numba:compile", _FirstCompile(action)):
        yield


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("polars_seq.")


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, action: Callable[[], object]) -> None:
        self._actions = [action]

    def on_start(self, compilation: Any) -> None:
        has_cache = compilation.data["dispatcher"].stats.cache_path is not None
        if self._actions and has_cache and _is_ours(compilation):
            self._actions.pop()()

    def on_end(self, compilation: Any) -> None:
        pass


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel is not in the cache."""

    shown = False
    has_compiled = False

    def on_start(self, compilation: Any) -> None:
        self.has_compiled = True
        if _is_ours(compilation) and not self.shown and settings().progress is not False:
            self.shown = True
            print(
                "polars_seq: compiling kernels on first use; later runs reuse them.",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        pass


class _CollectorPause(event.Listener):  # type: ignore[misc]
    """numba holds its compiler's lock both to compile a kernel and to load one from the cache."""

    def on_start(self, locking: Any) -> None:
        pause_collector()

    def on_end(self, locking: Any) -> None:
        resume_collector(made_garbage=_notice.has_compiled)


_notice = _CompileNotice()
event.register("numba:compile", _notice)
event.register("numba:compiler_lock", _CollectorPause())
