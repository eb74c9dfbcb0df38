"""Verification of a registry, and the checks that it shares with a bundle."""
