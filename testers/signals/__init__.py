"""Testers of signals, and of puts that carry one."""
