"""Testers of distributed locks."""
