"""A package's public names: listed in its ``__init__.pyi``, and imported on first use."""

import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import lazy_loader

from polars_seq.core.collector import pause_collector, resume_collector
from polars_seq.core.interface.traminer_names import no_attribute, refusing_r_arguments

# What they write or name is read by others, like the charts.
_FOR_READERS = ("write_table", "name_clusters")


def lazy_exports(
    package: str, file: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return a package's ``__getattr__``, ``__dir__`` and ``__all__``."""
    load, list_names, names = lazy_loader.attach_stub(package, file)

    def attribute(name: str) -> Any:
        module = sys.modules[package]
        if name not in names:
            raise no_attribute(module, f"Module {package!r}", name)
        pause_collector()
        try:
            item = load(name)
        finally:
            resume_collector()
        if inspect.isfunction(item) and (package == "polars_seq.plots" or name in _FOR_READERS):
            item = importlib.import_module("polars_seq.disclosure.gate").guarded(item)
        if inspect.isfunction(item) and "frame" in inspect.signature(item).parameters:
            item = refusing_r_arguments(item, package)
        setattr(module, name, item)
        return item

    return attribute, list_names, names
