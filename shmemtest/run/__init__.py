"""Launching, supervising and checking."""
