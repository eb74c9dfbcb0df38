"""Users' files as checked tables, fingerprints and weighted cells."""
