"""The error rates of our conclusions, on simulated data where the truth is known."""
