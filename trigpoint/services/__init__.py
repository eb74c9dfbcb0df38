"""What the commands do, other than running a window."""
