"""Testers that only compile against the library's headers."""
