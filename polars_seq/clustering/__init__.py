"""Typologies: PAM, hierarchical clustering, their quality, and seriation."""
