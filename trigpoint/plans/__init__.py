"""Plan files: reading, checking and writing them."""
