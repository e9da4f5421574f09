"""Polars's frames, under names that ``chains.pyi`` gives ``.seq`` for editors and type checkers."""

import polars as pl

SeqDataFrame = pl.DataFrame
SeqLazyFrame = pl.LazyFrame
