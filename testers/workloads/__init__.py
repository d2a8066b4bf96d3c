"""Testers that do what applications do. Each file is also an example to learn from."""
