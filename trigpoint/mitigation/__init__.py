"""Methods that trade accuracy for fairness, and the choice among their candidates."""
