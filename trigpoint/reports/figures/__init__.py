"""Figures. Choosing one is quick and imports no matplotlib; only `drawing` does."""
