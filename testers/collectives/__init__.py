"""Testers of barriers, and of collectives that move or reduce data. Start with allgather.py."""
