"""deepeval: unit-test-style metrics on the answers of a language-model application."""
