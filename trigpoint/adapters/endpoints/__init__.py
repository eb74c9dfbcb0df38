"""What the language-model tools share: targets, judges, keys, and the one client that calls them."""
