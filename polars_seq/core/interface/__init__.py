"""How the package shows itself: its names, to editors, in notebooks and to users of R."""
