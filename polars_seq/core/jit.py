"""How kernels are compiled: without the GIL, cached on disk, and with a word to the user."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from polars_seq.core.config import settings

Function = TypeVar("Function", bound=Callable[..., Any])
# `_QuickCache` builds on numba's internals, so it serves only the versions it was checked against.
_QUICK_CACHE_VERSIONS = {(0, 68)}


def kernel(function: Function) -> Function:
    """Compile a function of arrays and numbers on its first call.

    numba notices edits only to the file of the kernel itself, so keep its callees in that file.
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
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))
    if numba.version_info.short in _QUICK_CACHE_VERSIONS and compiled is not function:
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler, as numba's own cache does.

    That import is a third of a small job. Kernels need only numba's memory runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel is not in the cache."""

    shown = False

    def on_start(self, compilation: Any) -> None:
        ours = str(compilation.data["dispatcher"].py_func.__module__).startswith("polars_seq.")
        if ours and not self.shown and settings().progress is not False:
            self.shown = True
            print(
                "polars_seq: compiling kernels on first use; later runs reuse them.",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
