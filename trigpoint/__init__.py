"""Fairness and robustness baselines for deployed models, kept as signed evidence."""

from trigpoint.version import __version__

__all__ = ["__version__"]
