"""Handles, the memory-mapped store, and the block interface that analyses read."""
