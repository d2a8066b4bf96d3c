"""Testers of communication contexts, their sessions, and the host threads that use them."""
