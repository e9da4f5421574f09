"""Type names shared by the whole package."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

AnyFrame: TypeAlias = pl.DataFrame | pl.LazyFrame
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Columns: TypeAlias = str | Sequence[str] | pl.Expr

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Block: TypeAlias = NDArray[np.float32]
