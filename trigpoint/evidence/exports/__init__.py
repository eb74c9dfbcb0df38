"""One module per format. Each is a function of the record and the history before it: no clock, no chance."""
