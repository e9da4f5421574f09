"""Social sequence analysis as a polars namespace.

Importing the package adds ``.seq`` to frames and expressions. The public names are listed in
``__init__.pyi`` and load on first use, which keeps numba, dask and Altair out of the import.
"""

import importlib

from polars_seq.core.interface.exports import lazy_exports
from polars_seq.core.machine import spare_capped_memory
from polars_seq.namespace import register

_load, __dir__, __all__ = lazy_exports(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("polars-sequence-analysis")
    if name == "expressions":  # The loader finds only the package's own submodules.
        return importlib.import_module("polars_seq.describe.expressions")
    return _load(name)


spare_capped_memory()
register()
