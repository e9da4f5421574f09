"""The recurrences of the distances, and all explicit vector code."""
