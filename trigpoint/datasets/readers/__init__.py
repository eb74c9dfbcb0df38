"""One reader for each format of table, and how a table's header is found."""
