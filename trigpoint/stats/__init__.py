"""Tests, paired contrasts, disparities and formulas. Pure: no disk, network, clock or tool."""
