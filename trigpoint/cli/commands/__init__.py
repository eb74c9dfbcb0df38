"""One module per command. Each has `register(app)`, and imports anything heavy inside the command."""
