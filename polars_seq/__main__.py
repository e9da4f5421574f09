"""``python -m polars_seq`` is the command ``polars-seq``."""

from polars_seq.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
