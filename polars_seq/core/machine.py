"""The process and its machine: forks, and the memory that containers and job schedulers allow."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def after_fork(reset: Callable[[], None]) -> Callable[[], None]:
    """Run a function in each forked child, which inherits locks but not their threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset


@functools.cache
def total_memory() -> int:
    """Return the machine's memory or, if lower, the cap on this process's control group."""
    import psutil

    files = [_CGROUPS / "memory" / "memory.limit_in_bytes"]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            files += [_CGROUPS / level / "memory.max" for level in (group, *group.parents)]
    caps = [int(psutil.virtual_memory().total)]
    for file in files:
        with contextlib.suppress(OSError, ValueError):  # An absent cap reads "max".
            caps.append(int(file.read_text()))
    return min(caps)


def heap_limit() -> int:
    """Return the most that the process can allocate, which mapped files do not count towards."""
    if sys.platform == "win32":
        return total_memory()
    import resource

    cap = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return total_memory() if cap == resource.RLIM_INFINITY else min(cap, total_memory())
