"""Groups and pairs: whether groups differ, in which states, linked lives, and alignments."""
