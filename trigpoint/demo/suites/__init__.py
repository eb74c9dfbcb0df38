"""One module per demo suite, with `run(tour)`. Files whose names start with `worker` are its training scripts."""
