"""Event patterns: finding the frequent ones, and those that tell groups apart."""
