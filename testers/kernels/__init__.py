"""Testers of what exists only in GPU kernels, such as calls by a whole wave or workgroup."""
