"""Fuzzing: random legal programs, and cases of the other testers with random axis values."""
