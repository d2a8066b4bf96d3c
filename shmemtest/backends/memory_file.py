"""Memory that processes share through a file descriptor."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1


def memory_file(name: str) -> int:
    """The descriptor of a new, empty file in memory. A program that we start does not inherit it.

    Unlike a file in /dev/shm, it is never left behind, and a container's small /dev/shm does not
    limit it. We call the C library because some builds of Python, such as conda-forge's, have no
    `os.memfd_create`.
    """
    descriptor: int = _LIBC.memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
