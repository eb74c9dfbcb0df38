"""Standards packs, the evidence matrix and the export formats."""
