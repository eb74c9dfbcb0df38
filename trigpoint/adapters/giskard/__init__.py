"""giskard: generated attacks on a language-model application, frozen at the baseline and replayed."""
