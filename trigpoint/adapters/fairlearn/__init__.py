"""Fairlearn's MetricFrame, on weighted cells."""
