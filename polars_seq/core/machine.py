"""The cores and memory that this process may use: the machine's, or its container's or job's."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Return the cores that the process may run on or, if lower, its quota of processor time."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # No quota reads "max", or -1.
                quota, period = (int(n) for f in files for n in (group / f).read_text().split())
                if quota > 0:
                    cores.append(math.ceil(quota / period))
    return min(cores)


@functools.cache
def total_memory() -> int:
    """Return the machine's memory or, if lower, the cap on this process's control group."""
    import psutil

    caps = [int(psutil.virtual_memory().total)]
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # No cap reads "max".
                caps.append(int((group / name).read_text()))
    return min(caps)


def heap_limit() -> int:
    """Return the most that the process can allocate, which mapped files do not count towards."""
    return min([total_memory(), *_process_caps("RLIMIT_DATA")])


def _process_caps(*kinds: str) -> list[int]:
    """Return those of the process's own limits, as ``ulimit`` sets them, that are in force."""
    if sys.platform == "win32":
        return []
    import resource

    caps = (resource.getrlimit(getattr(resource, kind))[0] for kind in kinds)
    return [cap for cap in caps if cap != resource.RLIM_INFINITY]


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of the process's group and of all above it, whose limits apply too.

    Version 1 has a tree for each controller, and version 2 one tree, with no controller's name.
    SLURM limits the job's group, above the task's; a container may see its own group as the root.
    """
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                tree = _CGROUPS / controller if controllers else _CGROUPS
                group = Path(path.lstrip("/"))
                yield from (tree / level for level in (group, *group.parents))


def spare_capped_memory() -> None:
    """Under a cap on reserved memory, keep Arrow's own allocator from reserving 1 GB of it.

    Arrow reads this variable when it is imported.
    """
    if _process_caps("RLIMIT_DATA", "RLIMIT_AS"):
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
