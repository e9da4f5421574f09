"""Typologies: PAM, hierarchical clustering, and their quality."""
