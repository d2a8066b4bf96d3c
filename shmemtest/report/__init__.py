"""Reads, merges, compares and renders reports. `view.py` decides what a rendered report says."""
