"""Testers of remote memory access (RMA): puts and gets."""
