"""Testers of calls that the host queues on a GPU stream."""
