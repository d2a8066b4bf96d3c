"""Generates, compiles and caches the runner: the native program that calls a real library."""
