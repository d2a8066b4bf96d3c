"""Testers of what shows only in a long run: counters that wrap, tables that fill, and leaks."""
