"""Judges results: finds their causes, and decides what to skip and what to run again."""
