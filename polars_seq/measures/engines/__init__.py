"""Engines, which compute any block of a recipe's matrix."""
