"""The steps of a window, a file for each. `flows.window` calls them in order."""
