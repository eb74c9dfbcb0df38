"""Simulated models and windows, shared by the benchmarks of the gate."""
