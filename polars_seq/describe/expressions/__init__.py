"""Indicators of each sequence, as polars expressions.

``pl.col("work").seq.entropy()`` is ``entropy(pl.col("work"))``, which type checkers can follow.

Most take `missing`: ``"skip"`` deletes missing cells first, so that A, missing, A is one spell of
two periods; ``"state"`` adds the missing state, named by None, to the alphabet. A person without
data gives null.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
