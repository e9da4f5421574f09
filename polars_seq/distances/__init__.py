"""The methods that add distances to a frame, or read them from it."""
