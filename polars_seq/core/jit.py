"""How kernels are compiled: without the GIL, cached on disk, and with a word to the user."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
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


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for kernels that emits its own LLVM instructions: numba's, with types."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


def _compiled(function: Function, **extra: Any) -> Function:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **extra}
    # numba notices edits only to the kernel's own file, but keeps a cache for each qualified name.
    if borrowed := _borrowed_code(function.__module__):
        function.__qualname__ += "_" + hashlib.sha256(borrowed.encode()).hexdigest()[:8]
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))


@functools.cache
def _borrowed_code(module: str) -> str:
    """Return what a module's kernels take from other files: constants' values, and source text."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError):  # Without a file, nothing is cached.
        return ""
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
                elif source.__name__ not in borrowed:
                    text = inspect.getsource(source)
                    borrowed[source.__name__] = text + _borrowed_code(source.__name__)
    return "".join(borrowed.values())


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel is not in the cache."""

    shown = False
    has_compiled = False

    def on_start(self, compilation: Any) -> None:
        self.has_compiled = True
        ours = str(compilation.data["dispatcher"].py_func.__module__).startswith("polars_seq.")
        if ours and not self.shown and settings().progress is not False:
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
