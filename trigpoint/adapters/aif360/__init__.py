"""AIF360's dataset and classification metrics, on weighted cells."""
