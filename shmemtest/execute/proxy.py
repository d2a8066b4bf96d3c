"""A proxy: the small process that a local launcher starts in place of a worker.

The worker itself is forked, and so need import nothing. It takes over the environment, descriptors
and limits that the launcher gave its proxy, and each of the two ends with the other.
This file runs as a script, with the standard library alone.
"""

import fcntl
import os
import resource
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MOST_DESCRIPTORS = 253  # that one message can carry
_LIMITS = [number for name, number in vars(resource).items() if name.startswith("RLIMIT_")]


@contextmanager
def _address(folder: str) -> Iterator[str]:
    """The path of the socket in a folder, through /proc, since such a path must be short."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/proxies"
    finally:
        os.close(descriptor)


def command(folder: str) -> list[str]:
    return [sys.executable, "-P", "-S", __file__, folder]


def listener(folder: str) -> socket.socket:
    """Listens for proxies. The folder must be private: a proxy sets a runner's environment."""
    with _address(folder) as address:
        return socket.create_server(address, family=socket.AF_UNIX)


def take_over(proxies: socket.socket, supervisor: int) -> socket.socket:
    """Waits for a proxy, in a forked worker. Returns the connection to it."""
    proxy = None
    proxies.settimeout(0.1)
    while not proxy:
        with suppress(TimeoutError):
            proxy = proxies.accept()[0]
        if os.getppid() != supervisor:
            raise ConnectionResetError
    proxies.close()
    message, descriptors, _, _ = socket.recv_fds(proxy, 4096, _MOST_DESCRIPTORS)
    numbers = list(map(int, message.split()))
    pid = proxy.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)  # its first field
    with open(f"/proc/{pid}/environ", "rb") as file:
        variables = (each.partition(b"=") for each in file.read().split(b"\0"))
    os.environ.clear()
    os.environb.update({name: value for name, _, value in variables if name})
    os.chdir(f"/proc/{pid}/cwd")
    os.sched_setaffinity(0, os.sched_getaffinity(pid))
    for limit in _LIMITS:
        with suppress(ValueError):  # a hard limit cannot be raised
            resource.setrlimit(limit, resource.prlimit(pid, limit))
    for descriptor in _open_descriptors():  # the user's shell may have passed on more
        os.set_inheritable(descriptor, False)
    return socket.socket(fileno=_renumber(descriptors, numbers, proxy.detach()))


def _renumber(descriptors: list[int], numbers: list[int], other: int) -> int:
    """Gives descriptors the numbers that they had in the proxy, which PMI_FD and the like name.

    `other` is moved out of their way, and its new number is returned.
    """
    aside = []
    for descriptor in (other, *descriptors):
        aside.append(fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1))
        os.close(descriptor)
    for descriptor, number in zip(aside[1:], numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return aside[0]


def _open_descriptors() -> list[int]:
    own = "/proc/self/fd"  # it also lists the descriptor that lists it
    return [int(name) for name in os.listdir(own) if os.path.lexists(f"{own}/{name}")]


def _stand_in(folder: str) -> int:
    """Hands this proxy's descriptors to a worker, and waits for that worker's exit code."""
    inherited = _open_descriptors()
    worker = socket.socket(socket.AF_UNIX)
    with _address(folder) as address:
        worker.connect(address)
    socket.send_fds(worker, [" ".join(map(str, inherited)).encode()], inherited)
    return ord(worker.recv(1) or b"\1")


if __name__ == "__main__":
    try:
        sys.exit(_stand_in(sys.argv[1]))
    except OSError as _error:
        sys.exit(f"shmemtest: no worker on this host ({_error}); set --listen")
