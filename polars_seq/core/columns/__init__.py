"""The columns that we add to a frame, and how they are known again."""
