"""Bundles: one model's evidence in an archive that proves itself."""
