"""Files, SQL and saved studies."""
