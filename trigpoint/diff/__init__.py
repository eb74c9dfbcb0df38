"""Two records side by side: whether they can be compared, what moved, and why. Pure."""
