"""Testers of the routines that move tiles, or blocks of tensors. Start with tile_broadcast.py."""
