"""Image classifiers under a named threat model, measured with robustbench and its AutoAttack."""
