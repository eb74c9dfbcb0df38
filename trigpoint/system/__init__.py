"""Processes, folders, identity and files: what Trigpoint asks of the operating system."""
