"""Testers, their cases, and the record of a result."""
