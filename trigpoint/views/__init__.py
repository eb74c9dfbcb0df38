"""The read-only answers that commands, pages and exports share."""
