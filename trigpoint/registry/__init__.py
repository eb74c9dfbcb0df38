"""The signed, append-only log, its artifacts and its query tables."""
