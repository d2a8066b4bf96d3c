"""Testers of symmetric memory: the heap, static variables, and pointers to another PE's objects."""
