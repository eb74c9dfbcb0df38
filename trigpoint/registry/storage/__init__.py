"""Where a registry keeps its log, its query tables and its files."""
