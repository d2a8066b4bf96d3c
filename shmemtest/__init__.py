"""Checks and times SHMEM libraries. The public Python API is `shmemtest.api`."""

__version__ = "1.1.0"
