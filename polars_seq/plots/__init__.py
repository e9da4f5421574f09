"""Charts: a tidy frame of what to draw, then its Altair chart."""

from polars_seq.core.interface.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
