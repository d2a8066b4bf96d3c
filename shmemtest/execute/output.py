"""What the library and the launcher print. Only its start and its end are ever stored."""

import os
from contextlib import suppress

_KEPT = 2000  # bytes at each end
_READ = 1 << 20


class Output:
    """The pipe to which a launch prints."""

    def __init__(self) -> None:
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self.forget()

    def fileno(self) -> int:
        return self._reader

    def forget(self) -> None:
        self._head, self._tail, self._size = b"", b"", 0

    def take(self) -> None:
        """Reads what is in the pipe now, without waiting for more."""
        with suppress(BlockingIOError):
            data = os.read(self._reader, _READ)
            space, self._size = _KEPT - len(self._head), self._size + len(data)
            self._head += data[:space]
            self._tail = (self._tail + data[space:])[-_KEPT:]

    def text(self) -> str:
        self.take()
        gap = b"\n[...]\n" if self._size > 2 * _KEPT else b""
        return (self._head + gap + self._tail).decode(errors="replace").strip()

    def close(self) -> None:
        os.close(self._reader)
        os.close(self.writer)
