"""Several life domains: joint distances, their association, and how well joint results fit."""
