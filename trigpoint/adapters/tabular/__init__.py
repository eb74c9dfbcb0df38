"""What the fairlearn and aif360 adapters share: from a table of predictions to fairness measurements."""
