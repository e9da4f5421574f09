"""Social sequence analysis as a polars namespace.

Importing the package adds ``.seq`` to frames and expressions. The public names are listed in
``__init__.pyi`` and load on first use, which keeps numba, dask and Altair out of the import.
"""

import lazy_loader

from polars_seq.namespace import register

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register()
