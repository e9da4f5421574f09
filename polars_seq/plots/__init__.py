"""Charts: a tidy frame of what to draw, then its Altair chart."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
