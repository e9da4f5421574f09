"""How kernels are compiled: without the GIL, cached on disk, and with a word to the user."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core import event

from polars_seq.core.config import settings

Function = TypeVar("Function", bound=Callable[..., Any])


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
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))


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
