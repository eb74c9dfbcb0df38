"""The adapter interface, the locked environments, the worker runner, and one folder per tool."""
