"""Multiple imputation of gaps, and the way back to a row for each person."""
