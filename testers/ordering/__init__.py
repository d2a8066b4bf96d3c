"""Testers of the routines that order and complete one-sided calls, such as fence and quiet."""
