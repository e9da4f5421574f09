"""Effects pooled over typologies of resampled people (RARCAT)."""
