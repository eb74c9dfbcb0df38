"""Locked environments, and running a worker script in one."""
