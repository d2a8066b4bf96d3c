"""Testers of atomic memory operations."""
