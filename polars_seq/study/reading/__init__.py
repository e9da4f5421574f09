"""Users' files and tables, as polars frames."""
