"""Testers of the routines that wait on, or test, the caller's own variables."""
